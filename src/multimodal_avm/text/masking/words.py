"""The word lists of every language's `masking.toml`, as parts of regular expressions over folded text.

All languages apply at once, as masking must work where there are no rules. In a list, `*` ends a stem, `_` is an
optional space, dot or hyphen, and `~` is a space.
"""

import re
from functools import cache, cached_property
from itertools import groupby

from multimodal_avm import languages
from multimodal_avm.errors import InputError
from multimodal_avm.text.cleaning import fold

# The letters of the scripts that put spaces between words.
LETTER = "[a-zß-ӿ]"
START = f"(?<!{LETTER})"
END = f"(?:(?!{LETTER})|(?<!{LETTER}))"
_LIST = re.compile(r"(?<!\?P)<([a-z_,]+)(\*?)>")


@cache
def _lists() -> list[dict[str, str]]:
    known = {name for lists in languages.shipped("masking").values() for name in lists}
    for code, lists in languages.added("masking").items():
        path = languages.added_path(code, "masking")
        for name, listed in languages.validated(lists, dict[str, str], path).items():
            if name not in known:
                raise InputError(f"{path}: unknown key `{name}`; the lists are {', '.join(sorted(known))}")
            if empty := [entry for entry in listed.split() if not entry.strip("*_~")]:
                raise InputError(f"{path}: `{name}`: `{empty[0]}` is no word")
    return list(languages.tables("masking").values())


def entries(*names: str) -> list[str]:
    return [entry for lists in _lists() for name in names for entry in fold(lists.get(name, "")).split()]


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
    return f"(?:{'|'.join(groups)})".replace("_", "[ .-]{0,2}").replace(r"\~", " ")


def _listed(lists: re.Match[str]) -> str:
    return f"(?:{any_of(*lists[1].split(','))}{'' if lists[2] else END})"


class Pattern:
    """A regular expression in which `<name>` is a word of that list, or `<a,b>` of either. Compiled on first use.

    `<name*>` may run on into the next word.
    """

    def __init__(self, template: str) -> None:
        self.template = template

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(_LIST.sub(_listed, self.template))

    def at(self, folded: str, position: int) -> re.Match[str] | None:
        return self.compiled.match(folded, position)

    def before(self, folded: str, position: int, reach: int = 60) -> re.Match[str] | None:
        """Search the text just before a position; the template ends in `\\Z` to touch it."""
        return self.compiled.search(folded, max(position - reach, 0), position)
