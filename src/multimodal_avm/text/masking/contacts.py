"""Finds phone numbers, emails, web addresses and people's names, and removes them from text that is stored or shown."""

import re
from collections.abc import Iterator

from multimodal_avm.text.cleaning import Span, Traced, clean, fold, merged
from multimodal_avm.text.masking.money import is_called_money, is_measure
from multimodal_avm.text.masking.words import START, Pattern

REMOVED = "[removed]"

_AT = r"(?: ?@ ?| ?[\[({](?:<at_sign>|@)[\])}] ?)"
_DOT = r"(?:\.| ?[\[({](?:<dot>|\.)[\])}] ?| <bare_dot> )"
_HAS_ADDRESS = Pattern(r"@|[\[({]<at_sign>|://|www\.|\.me/| <bare_dot> ")
_ADDRESS = Pattern(
    rf"(?<![\w.+%-])[\w.+%-]{{1,64}}+(?:{_AT}|(?= <bare_at> [\w-]{{1,63}} <bare_dot> ) <bare_at> )[\w-]{{1,63}}+"
    rf"(?:{_DOT}[\w-]{{1,63}}+){{0,4}}{_DOT}[^\W\d]{{2,24}}"
    r"|(?:https?://|www\.|\b(?:wa|t|m)\.me/)[^\s<>\"']*[^\s<>\"'.,;)]"
    r"|(?<![\w@])@[a-z][\w.]{2,30}\w"
)
_DIGITS = re.compile(r"(?:\(?\+ ?|\()?[0-9]++(?:(?:[ ./-]|\) ?-?| ?\(| - )[0-9]++)*+")
_GROUP = re.compile("[0-9]+")
_YEAR = "(?:19|20)[0-9]{2}"
# Dates, years in a row, decimals such as coordinates, round amounts and their ranges, and references.
_OTHER_NUMBERS = re.compile(
    rf"(?<![0-9./-])[0-3]?[0-9][./-][01]?[0-9][./-]{_YEAR}(?![0-9])|^\(?{_YEAR}(?![0-9])"
    r"|^\(?[1-9][0-9]{0,2}\.[0-9]{5,}$|^\(?[1-9].*000$|^\(?[1-9][0-9]{0,2}\.[0-9]{3} ?-|^[1-9].*/"
)
_PHONE_BEFORE = Pattern(rf"{START}<phone>[^0-9\n]{{0,16}}\n?\Z")
_PHONE_DIGITS, _CALLED_PHONE_DIGITS = 9, 7

_BEFORE_NAME = Pattern(
    rf"{START}(?:<contact>(?:[ :,-]{{1,3}}<contact_link,contact>){{0,4}}[ :,-]{{1,3}}"
    r"(?:<honorific,initial_honorific>\.? )?|<honorific>(?:\. ?| )|(?<![0-9.'/])(?<![0-9.] )<initial_honorific>\. )"
)
_ROLE = Pattern(r"[,(-] ?(?:<before_role> )?<role>|(?<= )<employer>")
_NOT_NAME = Pattern("<not_name,phone,contact,contact_link,price>")
_NAME_WORD = Pattern(r"(?:<name_particle> )?([^\W\d_]{1,30}+(?:['-][^\W\d_]{1,30}+){0,2})(?![0-9])")
_LAST_WORD = re.compile(r"(?<![\w'-])[^\W\d_]++(?:['-][^\W\d_]++)* ?\Z")
_LEADS_TO_CONTACT = Pattern(rf"[ :,(-]{{0,3}}(?:{START}(?:<phone>|<reached_at*>)[ .:]{{0,3}}){{0,2}}\Z")
_FOLLOWS_CONTACT = re.compile(r"[ ,(-]{1,3}")
_NAME_WORDS = 3


def contacts(text: str, folded: str) -> list[Span]:
    addresses = _ADDRESS.compiled.finditer(folded) if _HAS_ADDRESS.compiled.search(folded) else ()
    reachable = [*(address.span() for address in addresses), *_phones(folded)]
    return [*reachable, *(name for name in _names(text, folded, reachable) if name[0] < name[1])]


def _phones(folded: str) -> Iterator[Span]:
    for chain in _DIGITS.finditer(folded):
        start, end = chain.span()
        if end - start < _CALLED_PHONE_DIGITS:
            continue
        groups = list(_GROUP.finditer(folded, start, end))
        if len(groups[0][0]) == 1 and folded[start - 1 : start].isalpha() and len(groups) > 1:  # the 2 of m2
            start = groups.pop(0).end() + 1
        if (is_measure(folded, end) or is_called_money(folded, end, end)) and not (groups := _before_quantity(groups)):
            continue
        end = groups[-1].end()
        if _is_phone(folded, start, end, sum(len(group[0]) for group in groups)):
            yield start, end


def _before_quantity(groups: list[re.Match[str]]) -> list[re.Match[str]]:
    """Drop the area or amount that ends a run of digits."""
    last = len(groups) - 1
    while last and (len(groups[last][0]) == 3 or groups[last].string[groups[last].start() - 1] == "."):
        if groups[last].string[groups[last].start() - 1] not in ". " or len(groups[last - 1][0]) > 3:
            break
        if groups[last][0] != "000" and sum(len(group[0]) for group in groups[:last]) >= _PHONE_DIGITS:
            break
        last -= 1
    return groups[:last]


def _is_phone(folded: str, start: int, end: int, digits: int) -> bool:
    number = folded[start:end]
    if digits < _CALLED_PHONE_DIGITS or is_called_money(folded, start, start):
        return False
    other = _OTHER_NUMBERS.search(number[:40])
    if _PHONE_BEFORE.before(folded, start, 32):
        return digits >= _PHONE_DIGITS or not other
    in_pairs = digits == 8 and number.count(" ") == 3
    return (digits >= _PHONE_DIGITS or in_pairs) and not other


def _names(text: str, folded: str, reachable: list[Span]) -> Iterator[Span]:
    for cue in _BEFORE_NAME.compiled.finditer(folded):
        if text[cue.start()] != "Κ" or cue.end() - cue.start() > 3:  # `Κ. Παλαμά` is a street
            yield _name_from(text, folded, cue.end())
    for role in _ROLE.compiled.finditer(folded):
        start, end = _name_up_to(text, folded, role.start())
        if " " in text[start:end]:
            yield start, end
    for start, end in reachable:
        if lead := _LEADS_TO_CONTACT.before(folded, start, 30):
            yield _name_up_to(text, folded, lead.start())
        if gap := _FOLLOWS_CONTACT.match(folded, end):
            name = _name_from(text, folded, gap.end())
            if folded[name[1] : name[1] + 1] in ".,)\n<":
                yield name


def _is_name(text: str, folded: str, start: int) -> bool:
    return text[start].isupper() and not _NOT_NAME.at(folded, start)


def _name_from(text: str, folded: str, start: int) -> Span:
    end = position = start
    for _ in range(_NAME_WORDS):
        word = _NAME_WORD.at(text, position)
        if not word or not _is_name(text, folded, word.start(1) if position > start else start):
            break
        end = word.end()
        gap = ". " if len(word[1]) == 1 else " "
        if not text.startswith(gap, end):
            break
        position = end + len(gap)
    return start, end


def _name_up_to(text: str, folded: str, end: int) -> Span:
    start = end = end - (text[end - 1 : end] == " ")
    for _ in range(_NAME_WORDS):
        word = _LAST_WORD.search(text, max(start - 32, 0), start)
        if not word or not _is_name(text, folded, word.start()):
            break
        start = word.start()
    return start, end


def redact(text: str) -> str:
    """Replace phone numbers, emails, web addresses and contact names, and keep all else as it is."""
    return Traced(text).edited((start, end, REMOVED) for start, end in private_spans(text)).text


def private_spans(text: str) -> list[Span]:
    """What `redact` replaces, in order."""
    plain = clean(text)
    spans = [plain.original_span(*span) for span in contacts(plain.text, fold(plain.text))]
    if "<" in text:  # a link's target is inside its tag
        spans += contacts(text, fold(text))
    return merged(spans, text, across=" ")
