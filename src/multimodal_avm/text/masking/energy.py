"""Finds statements of the energy class. They are read, then hidden from the encoder and the energy proxy."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from multimodal_avm.schema import GREEK_ENERGY_SCALE, LATIN_ENERGY_SCALE
from multimodal_avm.text.cleaning import fold
from multimodal_avm.text.masking.words import LETTER, START, Pattern

_SIGN = rf"(?: ?\+{{1,4}}(?! ?[0-9a-z]{{2}})|\+{{1,4}}|(?<=b)-(?!{LETTER})|(?<=a)[1-4](?![0-9]))"
_GRADE = f"(?P<grade>[a-hzαβγδεζηавс]{_SIGN}?)"
_FIGURE = (
    r"[0-9]{1,4}(?:[.,][0-9]{1,2})? ?(?:kw ?h? ?(?:ep|ef)?(?= ?/|(?<=h)|(?<=p))"
    r"|kg ?(?:e[pq])?\.? ?(?:<short_of> )?co[2²?]?)"
    r"(?:[ /.]{1,3}(?:m[2²]|<per_year*>)\b){0,4}"
)
_GAP = r"(?:[ :=/(\"“”«»'-]{1,5}|: ?\n|\. ?: ?)"
_CUE = Pattern(rf"{START}(?:(?P<strong><energy>)|(?P<gas><emissions>)|(?P<weak><weak_energy>)|(?P<excess><excessive>))")
_CLASS_AFTER = Pattern(
    rf"\.??(?:,?{_GAP}(?:<energy_link>|{_FIGURE}\)?)){{0,4}}?{_GAP}{_GRADE}(?:(?=<run_on_cue*>)|(?!{LETTER}|'{LETTER}))"
    rf"(?! <not_class>)[\"”»']?(?: ?/ ?[a-g]\b(?!'))?(?: ?\( ?(?:{_FIGURE}|[0-9]{{1,3}}) ?\)| ?(?:{_FIGURE})"
    rf"| ?[0-9]{{1,3}}(?= ?(?:[/,;.\n-]|<after_score*>|\Z)(?![0-9])))?(?: <class_by> <energy>)?"
)
_CLASS_BEFORE = Pattern(rf"(?<![\w'/.])(?:<weak_energy> (?:<class_as> )?)?{_GRADE}['\"]?[ -](?:<class_in> )?\Z")
_APPLIANCE = Pattern(rf"{START}<appliance>[^.,;\n]{{0,30}}\Z")
_HAS_FIGURE = re.compile("kw|kg")
_FIGURES = Pattern(rf"(?<![0-9]){_FIGURE}")
_ENDS_PHRASE = re.compile(r" ?(?:[.,;)\n]|\Z)")

_GREEK_OF = dict(zip("abcdefgzh", "ΑΒΓΔΕΖΗΖΗ", strict=True))
_CYRILLIC_LOOKS = str.maketrans("авс", "abc")


class Statement(NamedTuple):
    start: int
    end: int
    grade: str | None  # as written, or None for what only gives the class away, such as kWh or the emission class


def energy_statements(text: str, folded: str) -> Iterator[Statement]:
    done = 0
    for cue in _CUE.compiled.finditer(folded):
        if cue["excess"]:
            yield Statement(*cue.span(), None)
        elif cue.start() >= done and (found := _class_beside(text, folded, cue, done)):
            of_appliance = cue["weak"] and _APPLIANCE.before(folded, cue.start())
            start, done = min(cue.start(), found.start()), max(cue.end(), found.end())
            yield Statement(start, done, None if cue["gas"] or of_appliance else text[slice(*found.span("grade"))])
    if _HAS_FIGURE.search(folded):
        yield from (Statement(*figure.span(), None) for figure in _FIGURES.compiled.finditer(folded))


def _class_beside(text: str, folded: str, cue: re.Match[str], floor: int) -> re.Match[str] | None:
    after = _CLASS_AFTER.at(folded, cue.end())
    if after and not _is_grade(text, after):  # as in `the energy rating is a B`
        after = _CLASS_AFTER.at(folded, after.end("grade"))
    if after and _is_grade(text, after):
        return after
    before = _CLASS_BEFORE.before(folded, cue.start(), min(20, cue.start() - floor))
    if before and not cue["gas"] and text[before.start("grade")].isupper():
        # Alone, these are articles: `Η ενεργειακή κλάση`, `A classe energética`.
        is_article = before["grade"] in "aeη" and before.start() == before.start("grade")
        return None if is_article else before
    return None


def _is_grade(text: str, found: re.Match[str]) -> bool:
    start, end = found.span("grade")
    if text[start] in "àÀéÉèÈήΉ":
        return False
    return text[start].isupper() or found["grade"] not in "aeηавс" or bool(_ENDS_PHRASE.match(text, end))


def energy_class(grade: str, greek: bool = False) -> str | None:
    """A grade as written, on its national scale. In Greek ads, Latin letters stand for Greek ones."""
    written = re.fullmatch(r"([a-hzα-η])[1-4]?(\+*|-)", fold(grade).replace(" ", "").translate(_CYRILLIC_LOOKS))
    if written is None:
        return None
    letter, sign = written[1], written[2][:1]
    if greek or letter in "zh" or letter + sign == "b+":
        letter = _GREEK_OF.get(letter, letter)
    scales = (*GREEK_ENERGY_SCALE, *LATIN_ENERGY_SCALE)
    return next((name for name in (letter.upper() + sign, letter.upper()) if name in scales), None)
