"""Addresses, split into what names the street and what names the door."""

import re
import unicodedata

import numpy as np
import pandas as pd

from multimodal_avm.frames import distinct_cells, picked
from multimodal_avm.link.hashing import text_values

LONGEST = 200
_UNIT = r"(?:apt|apartment|flat|unit|suite|appartement|appt|apartamento|piso|διαμερισμα|кв|квартира)"
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th|o|οσ|ου)\b")
# Short enough not to be a postcode. `12 b` and `12b` are one door, which may be `12`.
_DOOR = re.compile(r"\b(\d{1,4})([^\W\d]{0,2}(?: [^\W\d])?)\b")
_NAMED = re.compile(r"[^\W\d]{4}")


class _Plainer(dict[int, str]):
    """A table for `str.translate` that works out each character when it is first met."""

    def __missing__(self, code: int) -> str:
        letter = chr(code).lower().replace("ς", "σ")
        is_kept = unicodedata.category(chr(code))[0] in "LNM" or letter in ",+"
        self[code] = "" if 0x300 <= code <= 0x36F else letter if is_kept else " "
        return self[code]


_PLAINER = _Plainer()


def plain(text: str) -> str:
    """Lower case with no accents, and single spaces in place of all punctuation but commas."""
    return " ".join(unicodedata.normalize("NFKD", text).translate(_PLAINER).split()).strip(" ,")


def read_addresses(addresses: pd.Series) -> tuple[pd.Series, dict[str, np.ndarray]]:
    """The addresses' words, and their `address`, `street` and `door` fields. A door is a set of numbers, as bits."""
    codes, distinct = distinct_cells(addresses)
    tidy = [plain(address[:LONGEST]) for address in distinct]
    parts = [_street_and_door(address) for address in tidy]
    words = [" ".join(address.replace(",", " ").split()) for address in tidy]
    fields = {
        "address": text_values(words),
        "street": text_values([street for street, _ in parts]),
        "door": np.array([door or np.nan for _, door in parts], np.float64),
    }
    by_row = {name: np.append(values, np.nan)[codes] for name, values in fields.items()}
    return pd.Series(picked([*words, ""], codes % (len(words) + 1))), by_row


def _street_and_door(address: str) -> tuple[str, int]:
    street, door = "", 0
    for part in address.split(","):
        name = re.sub(rf"\b{_UNIT}\b", "", part)
        if street and name == part and _NAMED.search(part):
            break  # the town, whose numbers are postal districts
        for number, letters in _DOOR.findall(_ORDINAL.sub("", part)):
            # Neighbouring numbers and letters never share a bit.
            door |= 1 << int(number) % 41 | (1 << 41 + ord(letters[-1]) % 11 if letters else 0)
        if not street and _NAMED.search(name):
            street = " ".join(_DOOR.sub("", name).split())
    return street, door
