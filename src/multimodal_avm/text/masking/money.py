"""Finds every amount of money, in digits or in words, in any language, from the text alone.

A number is money if a currency, a multiplier or a price word says so. A bare number of 100 or more is taken for money
too, unless it is shown to be something else: a measure, a year or a date.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, lru_cache

from multimodal_avm.text.cleaning import Span
from multimodal_avm.text.masking.words import LETTER, START, Pattern, any_of, entries

SIGN = "[$¢-¥֏؋৳฿៛₠-⃀﷼]"

# Digits with the separators that amounts have. Spaces may part several numbers, which `_numbers` tells apart.
_CHAIN = re.compile(r"[0-9]++(?:[ .,'_][0-9]++)*+")
_ATOM = re.compile(r"[^ ]+")
_NEXT_THOUSAND = re.compile(r"[0-9]{3}(?:[.,][0-9]+)?")
_SMALL = re.compile(r"[0-9]{1,2}(?:[.,][0-9]{1,2})?(?:,[0-9]{1,2})*")
_YEAR = re.compile(r"1\.?[89][0-9]{2}|2\.?0[0-3][0-9]")
_TOO_LARGE_TO_MEASURE = re.compile(r"[0-9]{2,}[ .,']?[0-9]{3}|[0-9](?:[ .,'][0-9]{3}){2}")
_DATE = re.compile(r"[0-3]?[0-9]\.[01]?[0-9]\.(?:19|20)?[0-9]{2}")
# `1978,3ος` is two numbers.
_YEAR_IN_LIST = re.compile(r"(?:19|20)[0-9]{2}(?=,[0-9])")

# A sign that touches the next number but not this one belongs to the next.
_CURRENCY = f"(?:<currency>|(?<! ){SIGN}|{SIGN}(?![0-9]))"
_MONEY_AFTER = Pattern(
    rf"(?:[ -]?<multiplier>(?:\.?(?: <of*>)? ?(?:{_CURRENCY}|<currency_after>))?"
    rf"|(?:[.,]-{{1,2}})?(?: ?<weak_multiplier>)? ?{_CURRENCY}| ?<currency_after>(?![0-9])|(?<=[0-9]{{3}})[.,]-{{1,2}}"
    rf"|(?<=[0-9]{{3}})[eε](?!{LETTER}|[0-9])|(?<=[0-9]{{2}})к(?!{LETTER}))(?:{SIGN}| <currency>)?"
)
_TERMS_AFTER = Pattern(r" ?(?:[eε] ?)?(?:<terms>|<per> ?<period>)")
# `between 1890 and 2556 €`
_RANGE_WORD = Pattern(rf"{START}<range_opening> \Z")
_OPENS_RANGE = Pattern(rf" <range_link> [0-9][0-9 .,]{{0,16}}{_CURRENCY}")
_WEAK_MULTIPLIER = Pattern(r" ?<weak_multiplier>(?![²2])")
_CURRENCY_BEFORE = Pattern(rf"(?:{START}<currency>\.?(?: ?{SIGN})?|{SIGN}) ?\Z")
_PRICE_BEFORE = Pattern(rf"{START}<price>(?:[ :=/(~'-]{{1,3}}<price_link,price>){{0,4}}[ :=(~.-]{{0,3}}\n?\Z")
_PRICE_NEAR = Pattern(rf"{START}<price>[^0-9.,;!\n]{{0,40}}\Z")
_YEAR_LINK = Pattern(rf"{START}<year_link>[ :]{{0,3}}(?:<short_of> )?\Z")
_AREA_BEFORE = Pattern(rf"{START}<area>(?: <area_link>){{0,3}}[ :-]{{0,3}}\Z")
_AREA_AFTER = Pattern(r"[ -]?<square_metres,square_feet>")
_MEASURE_AFTER = Pattern(r"[ -]?<measure>")
_COUNT_AFTER = Pattern(r"[ -]?<count>")
_RANGE_BEFORE = re.compile(r"(?<![\w.,])[0-9]{1,2}(?:[.,][0-9]{1,2})?[-/]\Z")

# Amounts in words.
_WORD = re.compile(f"{LETTER}+")
_LONGEST_NUMBER = 50
_CURRENCY_AFTER = Pattern(rf"(?: <of*>)? ?(?:<currency>|{SIGN}(?! ?[0-9]))")
_HAN, _HAN_LARGE, _HAN_MYRIAD, _HAN_CURRENCY = (
    f"[{re.escape(''.join(entries(f'han_{name}')))}]" for name in ("numeral", "large", "myriad", "currency")
)
_HAN_AMOUNT = re.compile(f"{_HAN}(?<!{_HAN}.){_HAN}*+(?:{_HAN_CURRENCY}|(?<=.{_HAN_LARGE})|(?<={_HAN_MYRIAD}.))")


def amounts(text: str, folded: str) -> Iterator[Span]:
    done = 0
    for chain in _CHAIN.finditer(folded):
        if chain.start() < done:
            continue
        start, end = chain.span()
        atoms = [atom.span() for atom in _ATOM.finditer(folded, start, end)]
        if len(atoms) > 1 and _stands_alone(folded, *atoms[0], floor=done):
            del atoms[0]
        if after := _money_after(folded, end):
            # All of `3 250 000 €` goes: what is left must not depend on how many digits the amount has.
            spans = [(_with_prefix(folded, atoms[0][0], done), after)]
        else:
            spans = list(_bare_amounts(text, folded, _numbers(folded, atoms), done))
        yield from spans
        done = spans[-1][1] if spans else done


def is_called_money(folded: str, start: int, end: int) -> bool:
    """Whether the words around a number say that it is an amount."""
    return bool(_money_after(folded, end) or _CURRENCY_BEFORE.before(folded, start, 12) or follows_price(folded, start))


def follows_price(folded: str, start: int) -> bool:
    return bool(_PRICE_BEFORE.before(folded, start))


def is_measure(folded: str, end: int) -> bool:
    return bool(_AREA_AFTER.at(folded, end) or _MEASURE_AFTER.at(folded, end))


def _money_after(folded: str, end: int) -> int | None:
    after = None if _AREA_AFTER.at(folded, end) else _MONEY_AFTER.at(folded, end)
    return after.end() if after else None


def _stands_alone(folded: str, start: int, end: int, floor: int) -> bool:
    """The 3 of `T3 250 000 €` and the year of `built 1995 250 000 €` are not part of the amount."""
    if _CURRENCY_BEFORE.before(folded, start, min(12, start - floor)):
        return False
    if end - start == 1:
        return folded[start - 1 : start].isalpha() and not follows_price(folded, start)
    return end - start == 4 and folded[end + 1] != "0" and _is_year(folded, start, end)


def _numbers(folded: str, atoms: list[Span]) -> list[Span]:
    groups: list[list[Span]] = []
    for atom in atoms:
        last = folded[slice(*groups[-1][-1])] if groups else ""
        if last.isdigit() and _NEXT_THOUSAND.fullmatch(folded, *atom) and (len(last) <= 3 or folded[atom[0]] == "0"):
            groups[-1].append(atom)
        else:
            groups.append([atom])
    final = groups[-1]
    # In `250 000 120 m²` the last three digits are the area.
    joined_to_amount = len(final) > 2 or (len(final) == 2 and is_called_money(folded, final[0][0], final[0][1]))
    if joined_to_amount and folded[final[-1][0]] != "0" and is_measure(folded, final[-1][1]):
        groups.append([final.pop()])
    return [(group[0][0], group[-1][1]) for group in groups]


def _bare_amounts(text: str, folded: str, numbers: list[Span], floor: int) -> Iterator[Span]:
    for start, end in numbers:
        weak = _WEAK_MULTIPLIER.at(folded, end)
        multiplied = weak.end() if weak else end
        if _has_currency_before(folded, start, end, floor):
            yield _with_prefix(folded, start, floor), multiplied
        elif weak and _is_millions(text, folded, start, end):
            yield start, multiplied
        elif _is_bare_amount(folded, start, end):
            yield start, end


def _has_currency_before(folded: str, start: int, end: int, floor: int) -> bool:
    currency = _CURRENCY_BEFORE.before(folded, start, min(12, start - floor))
    if currency is None or _AREA_AFTER.at(folded, end):
        return False
    return not (end - start == 1 and currency[0].endswith(" ") and _COUNT_AFTER.at(folded, end))  # `евро 2-комнатная`


def _is_millions(text: str, folded: str, start: int, end: int) -> bool:
    """`1.2M` and `price 1.2m`, but not `2.80m` or `200M from the beach`."""
    if not _SMALL.fullmatch(folded, start, end) or _AREA_AFTER.at(folded, end):
        return False
    if follows_price(folded, start):
        return folded[end : end + 2].strip()[0] != "к" or end - start > 1  # `аренда 2к` has two rooms
    return text[end] in "ML" and not text[max(start - 3, 0) : start].isupper() and not text[end + 1 : end + 4].isupper()


def _is_bare_amount(folded: str, start: int, end: int) -> bool:
    if _AREA_AFTER.at(folded, end) or _DATE.fullmatch(folded, start, end):
        return False
    if _MEASURE_AFTER.at(folded, end):  # but `85000 м. Сокол` is a rent and a metro station
        return bool(_TOO_LARGE_TO_MEASURE.match(folded, start, end))
    if _SMALL.fullmatch(folded, start, end):
        return bool(_TERMS_AFTER.at(folded, end) or (not _COUNT_AFTER.at(folded, end) and follows_price(folded, start)))
    if year := _YEAR.fullmatch(folded, start, end) or _YEAR_IN_LIST.match(folded, start, end):
        return not _is_year(folded, *year.span())
    return end - start > 6 or not folded[start : start + 3].isdigit() or not _is_area(folded, start, end)


def _is_area(folded: str, start: int, end: int) -> bool:
    whole = re.split("[.,]", folded[start:end])
    return len(whole[0]) == 3 and len(whole[-1]) + (len(whole) > 1) <= 3 and bool(_AREA_BEFORE.before(folded, start))


def _is_year(folded: str, start: int, end: int) -> bool:
    if not _YEAR.fullmatch(folded, start, end) or _TERMS_AFTER.at(folded, end):
        return False
    if _YEAR_LINK.before(folded, start, 24):
        return True
    if _OPENS_RANGE.at(folded, end) and _RANGE_WORD.before(folded, start, 12):
        return False
    return end - start == 4 and not (follows_price(folded, start) or _PRICE_NEAR.before(folded, start))


def _with_prefix(folded: str, start: int, floor: int) -> int:
    """Where an amount starts, with its currency or the `85-` of `85-90k`."""
    if lower := _RANGE_BEFORE.search(folded, max(start - 7, floor), start):
        start = lower.start()
    currency = _CURRENCY_BEFORE.before(folded, start, min(12, start - floor))
    return currency.start() if currency else start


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
    whole = f"(?:{any_of('numeral', 'large_numeral')}{any_of('numeral_infix')}?){{1,7}}"
    return re.compile(whole), re.compile(any_of("large_numeral"))


@lru_cache(maxsize=2**16)
def _size(word: str) -> _Size:
    whole, large = _parts()
    if len(word) > _LONGEST_NUMBER or not whole.fullmatch(word):
        return _Size.NO_NUMBER
    return _Size.LARGE if large.search(word) else _Size.SMALL
