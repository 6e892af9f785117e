"""A language's rules, from its `rules.toml`, and the telling of one language from another."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, FiniteFloat

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.languages import Table, added, added_path, tables, validated
from multimodal_avm.text.cleaning import fold
from multimodal_avm.text.mentions import Value, typed_value
from multimodal_avm.text.rules.phrases import WORD, WORD_OR_COMMA, Phrases, split_phrases
from multimodal_avm.text.tokens import AREA, COMMA, COUNT, NUMBER, START, STOP, YEAR, Tokens, tokenize

NTH = "@nth"
IGNORE = "ignore"
CONFIDENCE = {"stated": 0.9, "implied": 0.7}

_WORDS_TO_IDENTIFY = (60, 300)  # an ad may open with slogans and sums, which no rules know
_LEAST_KNOWN_SHARE = 0.3
_REMEMBERED_WORDS = 2**16
# Of languages that know as many of an ad's words, one with rules wins, then the earlier here, then any other.
_TIES = ("el", "en", "es", "fr", "pt", "it", "ca", "ro", "de", "nl", "sv", "pl", "tr", "ru")


class RulesFile(BaseModel, extra="forbid"):
    """docs/extending.md says what each part is for."""

    common: str = ""
    script: str = ""
    letters: dict[str, str] = {}
    spelling: list[tuple[re.Pattern[str], str]] = []
    whole_words: str = ""
    nouns_follow_areas: bool = False
    greek_energy_scale: bool = False
    columns: dict[str, str] = {}
    numbers: dict[FiniteFloat, str] = {}
    ordinals: dict[FiniteFloat, str] = {}
    terms: dict[str, str] = {}
    stated: dict[str, dict[str, str]] = {}  # phrases, by fact and value
    implied: dict[str, dict[str, str]] = {}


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
    def __init__(self, name: str, data: Table) -> None:
        self.name, self.path = name, added_path(name, "rules")  # only an extension's file can be at fault
        self.rules = validated(data, RulesFile, self.path)
        # Without rules, its words only keep an ad in it from being read by another's.
        self.has_rules = bool(self.rules.stated)
        self.fact_phrases = _fact_phrases(name)
        self.whole_words = set(self.rules.whole_words.split())
        with _naming(self.path, "letters"):
            self._letters = str.maketrans(self.rules.letters)
        with _naming(self.path, "script"):
            self._script = re.compile(f"[{self.rules.script}]") if self.rules.script else None
        self.word = lru_cache(_REMEMBERED_WORDS)(self._word)

    @property
    def has_phrases(self) -> bool:
        return self.has_rules or bool(self.fact_phrases)

    def spell(self, word: str) -> str:
        """One spelling for all the ways to write a folded word, such as Greek and Greeklish."""
        if not self.rules.spelling or word[0] == "@":
            return word
        word = word.translate(self._letters)
        for pattern, spelled in self.rules.spelling:
            word = pattern.sub(spelled, word)
        return word

    def knows(self, word: str) -> bool:
        if self._script and self._script.match(word):
            return True
        words, stems = self._common
        return (word := self.spell(word)) in words or word.startswith(stems)

    @cached_property
    def _common(self) -> tuple[set[str], tuple[str, ...]]:
        words = {self.spell(word) for word in fold(self.rules.common).split()}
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
        self._known_terms = {NUMBER, YEAR, COUNT, AREA, NTH, *(f"@{name}" for name in language.rules.terms)}
        self._words: set[str] = set()
        self._stems: dict[str, list[str]] = {}  # by their first two letters
        self.numbers: dict[str, float] = {}
        self.terms_of: dict[str, list[str]] = {}  # for the terms' phrases of one word
        self.terms: Phrases[str] = Phrases(self._keys)
        self.rules: Phrases[Rule] = Phrases(self._keys)
        for table, term in (("numbers", COUNT), ("ordinals", NTH)):
            for number, words in getattr(language.rules, table).items():
                with _naming(language.path, f"{table}.{number:g}"):
                    self._add_number(number, words, term)
        for name, listed in language.rules.terms.items():
            with _naming(language.path, f"terms.{name}"):
                for phrase in split_phrases(listed):
                    self._add_term(f"@{name}", phrase)
        for table, confidence in CONFIDENCE.items():
            for field, phrases in getattr(language.rules, table).items():
                with _naming(language.path, f"{table}.{field}"):
                    self._add_rules(field, phrases, confidence)
        for field, phrases in language.fact_phrases.items():
            with _naming(schema.ADDED_FACTS_FILE, f"{field}.words.{language.name}.phrases"):
                self._add_rules(field, phrases, CONFIDENCE["stated"])

    def keys_matching(self, word: str) -> list[str]:
        stems = sorted({f"{stem}*" for stem in self._stems.get(word[:2], ()) if word.startswith(stem)})
        return [word, *stems] if word in self._words else stems

    def _add_number(self, number: float, words: str, term: str) -> None:
        for key, *more in map(self._keys, words.split()):
            if more:
                raise ValueError("each way to say a number must be one word")
            self.numbers[key] = number
            self.terms_of.setdefault(key, []).append(term)

    def _add_rules(self, field: str, phrases: dict[str, str], confidence: float) -> None:
        for order, (value, listed) in enumerate(phrases.items()):
            for phrase in split_phrases(listed):
                self.rules.add(phrase, _rule(field, value, confidence, order))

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
        if option.startswith("@"):
            if option not in self._known_terms:
                raise ValueError(f"`{option}` is not among the language's terms")
            return [option]
        stem = option.rstrip("*")
        words = [fold(stem)] if stem.isalpha() or len(stem) == 1 else tokenize(stem).words[1:]
        if not (keys := [self._spell(word) for word in words]):
            raise ValueError(f"`{option}` is no word" if option else "an alternative is empty")
        if stem != option:
            self._stems.setdefault(keys[-1][:2], []).append(keys[-1])
            keys[-1] += "*"
        self._words.update(keys)
        return keys


def _rule(field: str, written: str, confidence: float, order: int) -> Rule:
    if (fact := schema.DEFINITIONS.get(field)) is None:
        raise ValueError(f"no such fact; the facts are {', '.join(schema.FACTS)}")
    if written == IGNORE:
        return Rule(field, None, confidence, order)
    if fact.type == "number":
        if number := re.fullmatch(r"number(?:\*([0-9.]+))?(-[0-9]+)?", written):
            return Rule(field, float(number[2] or 0), confidence, order, scale=float(number[1] or 1))
        if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", written):
            raise ValueError(f"`{written}` is none of number, {IGNORE} or a figure")
    elif fact.written_values and written not in fact.written_values:
        raise ValueError(f"`{written}` is none of {', '.join(fact.written_values)}, {IGNORE}")
    return Rule(field, typed_value(field, written), confidence, order)


@contextmanager
def _naming(path: Path, key: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, re.error) as error:
        raise InputError(f"{path}: `{key}`: {error}") from error


def _fact_phrases(code: str) -> dict[str, dict[str, str]]:
    """Those in the facts' own entries, by fact and value."""
    words = {field: fact.words[code] for field, fact in schema.DEFINITIONS.items() if code in fact.words}
    return {field: said.phrases for field, said in words.items() if said.phrases}


@cache
def languages() -> dict[str, Language]:
    """Every language that an ad can be found to be in."""
    found = tables("rules")
    for code in {code for fact in schema.DEFINITIONS.values() for code in fact.words} - found.keys():
        if fields := list(_fact_phrases(code)):
            raise InputError(
                f"{schema.ADDED_FACTS_FILE}: `{fields[0]}.words.{code}.phrases`: no ad can be found to be in this "
                f"language; list its `common` words in {added_path(code, 'rules')}"
            )
    known = [Language(code, found[code]) for code in dict.fromkeys((*_TIES, *found))]
    for language in known:
        # So that a wrong phrase is refused now, and not at the first ad in its language.
        if language.fact_phrases or language.name in added("rules"):
            _ = language.grammar
    return {language.name: language for language in sorted(known, key=lambda language: not language.has_rules)}


UNKNOWN = Language("unknown", {})


@lru_cache(_REMEMBERED_WORDS)
def _knowing(word: str) -> tuple[str, ...]:
    return tuple(name for name, language in languages().items() if language.knows(word))


def identify(tokens: Tokens) -> Language:
    """The language that knows most of the text's first words, if it knows enough of them."""
    for count in _WORDS_TO_IDENTIFY:
        words = [word for word in tokens.words[: 2 * count] if word.isalpha()][:count]
        votes = Counter(name for word in words for name in _knowing(word))
        best = max(languages(), key=votes.__getitem__)
        if votes[best] >= max(_LEAST_KNOWN_SHARE * len(words), 1):
            return languages()[best]
    return UNKNOWN
