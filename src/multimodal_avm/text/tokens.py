"""Cuts masked text into words and numbers, for the rules and the head alike. `85τ.μ.,3ος` is four tokens."""

import re
from dataclasses import dataclass

from multimodal_avm.text.cleaning import fold
from multimodal_avm.text.masking.words import Pattern

START, STOP, COMMA = "^", ".", ","
# These stand in for what was written, which `Tokens.values` then holds.
NUMBER, YEAR, COUNT, AREA = "@number", "@year", "@count", "@area"

SQUARE_FOOT = 0.09290304

_TOKEN = Pattern(
    r"(?P<word>[^\W\d_²³]++)"
    r"|(?P<number>(?<![^\W\d])[0-9]{1,3}(?: [0-9]{3})(?= ?[mτsμ](?:[2².q]|μ))|(?:19|20)[0-9]{2}(?=,[0-9]+[^\W\dmτ])"
    r"|[0-9]++(?:[.,][0-9]++|'[0-9]{3})*+)"
    r"(?P<unit>[ -]?(?:(?P<metres><square_metres>)(?![0-9])|<square_feet>)(?:\.(?=[ ,.]))?)?"
    r"|(?P<degree>\.?°)|(?P<stop>[.!?;|•·*]|(?<!:)\n)|(?P<comma>,|(?<!\w)-(?![0-9])|-(?!\w))|[:/+%#]|(?<!\w)-"
)
_PUNCTUATION = {"degree": "°", "stop": STOP, "comma": COMMA}
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:([ .,'])[0-9]{3})(?:\1[0-9]{3})*(?:(?!\1)[.,]([0-9]+))?")
_DECIMAL = re.compile(r"[0-9]{1,9}(?:[.,][0-9]{1,9})?")


@dataclass(frozen=True, slots=True)
class Tokens:
    words: list[str]  # folded; the first is START
    starts: list[int]
    ends: list[int]
    values: dict[int, float]  # by position, for numbers; areas are in square metres


def tokenize(text: str) -> Tokens:
    words, starts, ends, values = [START], [0], [0], {}
    for token in _TOKEN.compiled.finditer(fold(text)):
        kind, word = token.lastgroup, token[0]
        start, end = token.span()
        if kind in ("number", "unit") and (value := parse_number(token["number"])) is not None:
            word = AREA if kind == "unit" else _kind_of_number(value, token["number"])
            values[len(words)] = round(value * SQUARE_FOOT, 1) if kind == "unit" and not token["metres"] else value
        elif kind in _PUNCTUATION:
            word = _PUNCTUATION[kind]
        words.append(word)
        starts.append(start)
        ends.append(end)
        # The dot of `τ.μ.` ends the sentence too, if a capital follows.
        if kind == "unit" and text[end - 1] == "." and text[end + 1 : end + 3].istitle():
            words.append(STOP)
            starts.append(end - 1)
            ends.append(end)
    return Tokens(words, starts, ends, values)


def parse_number(written: str) -> float | None:
    """A separator before exactly three digits parts thousands; any other starts the decimals."""
    if len(written) > 18:
        return None
    if grouped := _THOUSANDS.fullmatch(written):
        return float(written.replace(grouped[1], "").replace(",", "."))
    return float(written.replace(",", ".")) if _DECIMAL.fullmatch(written) else None


def _kind_of_number(value: float, written: str) -> str:
    if not value.is_integer() or (value < 1000 and not written.isdigit()):
        return NUMBER
    return YEAR if 1500 <= value < 2040 else COUNT if value < 200 else NUMBER
