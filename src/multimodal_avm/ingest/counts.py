"""Counts of rooms, and years, with the words that portals put round them: `3 Bed`, `T2`, `studio`, `c. 1930`."""

import math
import re

_STUDIO = re.compile(r"\b(?:e?studio|στουντιο|γκαρσονιερα|студия|monolocale)\b")
_NUMBER_WORDS = (
    "one un une uno una um uma ενα",
    "two deux dos dois duas δυο",
    "three trois tres τρια",
    "four quatre cuatro quatro τεσσερα",
    "five cinq cinco πεντε",
    "six seis εξι",
)
_SPELLED = {word: float(number) for number, words in enumerate(_NUMBER_WORDS, 1) for word in words.split()}
# `2+1` adds a room that is not a full one; a year may come as a whole date.
_ONE_COUNT = re.compile(r"[^\d#]*#(?:\+\d)?(?![o]\b)\D*")
_ONE_YEAR = re.compile(r"[^\d#]*#(?:-\d\d-\d\d(?:t[\d:]+)?|\D*)")


def count_of(name: str, number: float, words: str) -> float:
    if "year" in name:
        return number if _ONE_YEAR.fullmatch(words) else math.nan
    if not math.isnan(number):
        return number if _ONE_COUNT.fullmatch(words) else math.nan
    if _STUDIO.search(words):
        return {"bedrooms": 0.0, "rooms": 1.0}.get(name, math.nan)
    return _SPELLED.get(words.partition(" ")[0], math.nan)
