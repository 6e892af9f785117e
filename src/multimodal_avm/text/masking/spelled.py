"""Finds amounts of money that are written out in words."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, lru_cache

from multimodal_avm.text.masking.money import SIGN, follows_price, is_measure
from multimodal_avm.text.masking.words import LETTER, Pattern, any_of, entries
from multimodal_avm.text.traced import Span

_WORD = re.compile(f"{LETTER}+")
_LONGEST_NUMBER = 50
_CURRENCY_AFTER = Pattern(rf"(?: d[ei']| of)? ?(?:<currency>|{SIGN}(?! ?[0-9]))")
_HAN = "〇零一二两兩三四五六七八九十百千万萬亿億"
_HAN_AMOUNT = re.compile(f"[{_HAN}](?<![{_HAN}].)[{_HAN}]*+(?:[元块円]|(?<=.[百千万萬亿億])|(?<=[万萬].))")


class _Size(IntEnum):
    NO_NUMBER = 0
    SMALL = 1
    LARGE = 2


def spelled_amounts(folded: str) -> Iterator[Span]:
    if not folded.isascii():
        yield from (amount.span() for amount in _HAN_AMOUNT.finditer(folded))
    for run in _runs(folded):
        start, end = run[0].start(), run[-1].end()
        size = max(_size(word[0]) for word in run)
        if currency := _CURRENCY_AFTER.at(folded, end):
            yield start, currency.end()
        elif size == _Size.LARGE and not is_measure(folded, end):
            several_parts = len(run) > 1 or end - start > 9
            if several_parts or follows_price(folded, start):
                yield start, end


def _runs(folded: str) -> Iterator[list[re.Match[str]]]:
    run: list[re.Match[str]] = []
    for word in _WORD.finditer(folded):
        if _size(word[0]):
            if run and folded[run[-1].end() : word.start()].strip(" -") not in _links():
                yield run
                run = []
            run.append(word)
    if run:
        yield run


@cache
def _links() -> frozenset[str]:
    return frozenset(["", *entries("numeral_link")])


@cache
def _parts() -> tuple[re.Pattern[str], re.Pattern[str]]:
    whole = f"(?:{any_of('numeral', 'large_numeral')}(?:und)?){{1,7}}"
    return re.compile(whole), re.compile(any_of("large_numeral"))


@lru_cache(maxsize=2**16)
def _size(word: str) -> _Size:
    whole, large = _parts()
    if len(word) > _LONGEST_NUMBER or not whole.fullmatch(word):
        return _Size.NO_NUMBER
    return _Size.LARGE if large.search(word) else _Size.SMALL
