"""The word lists of `words.toml`, as parts of regular expressions over folded text."""

import re
import tomllib
from functools import cache, cached_property
from importlib.resources import files
from itertools import groupby

from multimodal_avm.text.cleaning import fold

# The letters of the scripts that put spaces between words.
LETTER = "[a-zß-ӿ]"
START = f"(?<!{LETTER})"
END = f"(?:(?!{LETTER})|(?<!{LETTER}))"
_LIST = re.compile(r"(?<!\?P)<([a-z_,]+)>")


@cache
def _lists() -> dict[str, str]:
    return tomllib.loads(files(__package__).joinpath("words.toml").read_text(encoding="utf-8"))


def entries(*names: str) -> list[str]:
    return [entry for name in names for entry in fold(_lists()[name]).split()]


def any_of(*names: str) -> str:
    """Matches one entry of these lists, the longest first."""
    listed = set(entries(*names))
    stems = {entry[:-1] for entry in listed if entry.endswith("*")}
    words = {entry for entry in listed if not entry.endswith("*")}
    return f"(?:{_either(stems)}{LETTER}{{0,20}}+|{_either(words)})" if stems else _either(words)


def _either(words: set[str]) -> str:
    # Grouping by first letter lets the engine pass over most entries at once.
    ordered = sorted(words, key=lambda word: (word[0], -len(word), word))
    groups = (
        f"{re.escape(first)}(?:{'|'.join(re.escape(word[1:]) for word in group)})"
        for first, group in groupby(ordered, key=lambda word: word[0])
    )
    return f"(?:{'|'.join(groups)})".replace("_", "[ .-]{0,2}")


class Pattern:
    """A regular expression in which `<name>` is a word of that list, or `<a,b>` of either. Compiled on first use."""

    def __init__(self, template: str) -> None:
        self.template = template

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(_LIST.sub(lambda names: f"(?:{any_of(*names[1].split(','))}{END})", self.template))

    def at(self, folded: str, position: int) -> re.Match[str] | None:
        return self.compiled.match(folded, position)

    def before(self, folded: str, position: int, reach: int = 60) -> re.Match[str] | None:
        """Search the text just before a position; the template ends in `\\Z` to touch it."""
        return self.compiled.search(folded, max(position - reach, 0), position)
