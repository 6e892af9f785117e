"""A language's rules, loaded from its file in `languages/`. docs/text.md describes the format."""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from typing import Any, Generic, NamedTuple, TypeVar

from multimodal_avm.text.cleaning import fold
from multimodal_avm.text.mentions import Value, typed_value
from multimodal_avm.text.tokens import COMMA, COUNT, START, STOP, Tokens, tokenize

Label = TypeVar("Label", bound=Hashable)

WORD, WORD_OR_COMMA = "~", "~~"

# For each position, and one past the last, the keys that start there and how many tokens each covers.
Edges = Sequence[Sequence[tuple[str, int]]]

_GAP = re.compile(r"(~~?)([1-9])")


NTH = "@nth"
IGNORE = "ignore"
CONFIDENCE = {"stated": 0.9, "implied": 0.7}

_WORDS_TO_IDENTIFY = 60
_LEAST_KNOWN_SHARE = 0.3
_REMEMBERED_WORDS = 2**16


class _State(Generic[Label]):
    __slots__ = ("following", "labels")

    def __init__(self) -> None:
        self.following: dict[str, list[_State[Label]]] = {}
        self.labels: list[Label] = []

    def lead(self, key: str, state: "_State[Label]") -> None:
        self.following.setdefault(key, []).append(state)


def split_phrases(listed: str) -> list[str]:
    return [phrase.strip() for phrase in re.split("[;\n]", listed) if phrase.strip()]


class Phrases(Generic[Label]):
    """`keys_of` turns one alternative of an element into the keys of its tokens, as `a/c` is three."""

    def __init__(self, keys_of: Callable[[str], list[str]]) -> None:
        self._keys_of = keys_of
        self._root: _State[Label] = _State()
        self._reached: dict[tuple[str, ...], list[_State[Label]]] = {}

    def add(self, phrase: str, label: Label) -> None:
        states = [self._root]
        elements = phrase.split()
        for done, element in enumerate(elements, 1):
            # Phrases that open alike share their states, so that matching tries that opening once.
            opening = tuple(elements[:done])
            if opening not in self._reached:
                self._reached[opening] = self._step(states, element)
            states = self._reached[opening]
        for state in states:
            state.labels.append(label)

    def _step(self, states: list[_State[Label]], element: str) -> list[_State[Label]]:
        if gap := _GAP.fullmatch(element):
            last = states
            for _ in range(int(gap[2])):
                last = self._extend(last, [[gap[1]]])
                states = states + last
            return states
        extended = self._extend(states, [self._keys_of(option) for option in element.rstrip("?").split("|")])
        return states + extended if element.endswith("?") else extended

    @staticmethod
    def _extend(states: list[_State[Label]], options: list[list[str]]) -> list[_State[Label]]:
        reached: _State[Label] = _State()
        for first, *rest in options:
            target = reached
            for key in reversed(rest):
                between: _State[Label] = _State()
                between.lead(key, target)
                target = between
            for state in states:
                state.lead(first, target)
        return [reached]

    def opens(self, key: str) -> bool:
        return key in self._root.following

    def find(self, edges: Edges, starts: Sequence[int]) -> Iterator[tuple[int, int, Label]]:
        """Every match that begins at one of `starts`."""
        for start in starts:
            waiting = [(self._root, start)]
            seen = set()
            while waiting:
                state, position = waiting.pop()
                following = state.following
                for key, length in edges[position]:
                    for target in following.get(key, ()):
                        if (step := (target, position + length)) not in seen:
                            seen.add(step)
                            waiting.append(step)
                            for label in target.labels:
                                yield start, position + length, label


class Rule(NamedTuple):
    field: str
    value: Value | None  # None for a phrase that only looks like a statement
    confidence: float
    order: int  # in the file: of two rules that match the same words, the earlier wins
    scale: float | None = None  # if given, the fact is the phrase's number times this, plus `value`


class Word(NamedTuple):
    edges: tuple[tuple[str, int], ...]
    keys: frozenset[str]
    number: float | None
    opens_term: bool
    opens_rule: bool


class Language:
    def __init__(self, name: str, data: dict[str, Any]) -> None:
        self.name, self.data = name, data
        self._letters = str.maketrans(data.get("letters", {}))
        self._spelling = [(re.compile(pattern), spelled) for pattern, spelled in data.get("spelling", ())]
        self._script = re.compile(f"[{data['script']}]") if "script" in data else None
        self.word = lru_cache(_REMEMBERED_WORDS)(self._word)

    @property
    def has_rules(self) -> bool:
        return "stated" in self.data

    def spell(self, word: str) -> str:
        """One spelling for all the ways to write a folded word, such as Greek and Greeklish."""
        if not self._spelling or word[0] == "@":
            return word
        word = word.translate(self._letters)
        for pattern, spelled in self._spelling:
            word = pattern.sub(spelled, word)
        return word

    def knows(self, word: str) -> bool:
        if self._script and self._script.match(word):
            return True
        words, stems = self._common
        return (word := self.spell(word)) in words or word.startswith(stems)

    @cached_property
    def _common(self) -> tuple[set[str], tuple[str, ...]]:
        words = {self.spell(word) for word in fold(self.data.get("common", "")).split()}
        return words, tuple(word[:-1] for word in words if word.endswith("*"))

    @cached_property
    def grammar(self) -> "Grammar":
        return Grammar(self)

    def _word(self, word: str) -> Word:
        grammar = self.grammar
        keys = [word] if word[0] == "@" else grammar.keys_matching(self.spell(word))
        number = next((grammar.numbers[key] for key in keys if key in grammar.numbers), None)
        for key in keys:  # grows as it goes, as a word of one term can belong to another
            keys += [term for term in grammar.terms_of.get(key, ()) if term not in keys]
        keys += [] if word in (START, STOP) else [WORD_OR_COMMA] if word == COMMA else [WORD, WORD_OR_COMMA]
        opens = (any(map(phrases.opens, keys)) for phrases in (grammar.terms, grammar.rules))
        return Word(tuple((key, 1) for key in keys), frozenset(keys), number, *opens)


class Grammar:
    """A language's phrases, ready to match."""

    def __init__(self, language: Language) -> None:
        self._spell = language.spell
        self._keys = cache(self._keys_of)
        self._words: set[str] = set()
        self._stems: dict[str, list[str]] = {}  # by their first two letters
        self.numbers: dict[str, float] = {}
        self.terms_of: dict[str, list[str]] = {}  # for the terms' phrases of one word
        self.terms: Phrases[str] = Phrases(self._keys)
        self.rules: Phrases[Rule] = Phrases(self._keys)
        for table, term in (("numbers", COUNT), ("ordinals", NTH)):
            for number, words in language.data.get(table, {}).items():
                for [key] in map(self._keys, words.split()):
                    self.numbers[key] = float(number)
                    self.terms_of.setdefault(key, []).append(term)
        for name, listed in language.data.get("terms", {}).items():
            for phrase in split_phrases(listed):
                self._add_term(f"@{name}", phrase)
        for table, confidence in CONFIDENCE.items():
            for field, values in language.data.get(table, {}).items():
                for order, (value, listed) in enumerate(values.items()):
                    for phrase in split_phrases(listed):
                        self.rules.add(phrase, _rule(field, value, confidence, order))

    def keys_matching(self, word: str) -> list[str]:
        stems = sorted({f"{stem}*" for stem in self._stems.get(word[:2], ()) if word.startswith(stem)})
        return [word, *stems] if word in self._words else stems

    def _add_term(self, term: str, phrase: str) -> None:
        if " " in phrase:
            self.terms.add(phrase, term)
            return
        for option in phrase.split("|"):
            if len(keys := self._keys(option)) == 1:
                self.terms_of.setdefault(keys[0], []).append(term)
            else:
                self.terms.add(option, term)

    def _keys_of(self, option: str) -> list[str]:
        if option[0] == "@":
            return [option]
        stem = option.rstrip("*")
        words = [fold(stem)] if stem.isalpha() or len(stem) == 1 else tokenize(stem).words[1:]
        keys = [self._spell(word) for word in words]
        if stem != option:
            self._stems.setdefault(keys[-1][:2], []).append(keys[-1])
            keys[-1] += "*"
        self._words.update(keys)
        return keys


def _rule(field: str, written: str, confidence: float, order: int) -> Rule:
    if written == IGNORE:
        return Rule(field, None, confidence, order)
    if number := re.fullmatch(r"number(?:\*([0-9.]+))?(-[0-9]+)?", written):
        return Rule(field, float(number[2] or 0), confidence, order, scale=float(number[1] or 1))
    return Rule(field, typed_value(field, written), confidence, order)


@cache
def languages() -> dict[str, Language]:
    """Those with a file of rules, and those in `other.toml`, which are listed so that they are not taken for these."""
    found: dict[str, Language] = {}
    for path in sorted(files("multimodal_avm.text").joinpath("languages").iterdir(), key=str):
        if path.name.endswith(".toml"):
            data = tomllib.loads(path.read_text(encoding="utf-8"))
            if path.name == "other.toml":
                found |= {name: Language(name, words) for name, words in data.items()}
            else:
                found[path.name.removesuffix(".toml")] = Language(path.name.removesuffix(".toml"), data)
    return dict(sorted(found.items(), key=lambda entry: not entry[1].has_rules))


UNKNOWN = Language("unknown", {})


@lru_cache(_REMEMBERED_WORDS)
def _knowing(word: str) -> tuple[str, ...]:
    return tuple(name for name, language in languages().items() if language.knows(word))


def identify(tokens: Tokens) -> Language:
    """The language that knows most of the text's first words, if it knows enough of them."""
    words = [word for word in tokens.words[: 2 * _WORDS_TO_IDENTIFY] if word.isalpha()][:_WORDS_TO_IDENTIFY]
    votes = Counter(name for word in words for name in _knowing(word))
    best = max(languages(), key=votes.__getitem__)
    return languages()[best] if votes[best] >= max(_LEAST_KNOWN_SHARE * len(words), 1) else UNKNOWN
