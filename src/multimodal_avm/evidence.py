"""The evidence table: every claim about a listing, with where it came from."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import pandas as pd

Origin = Literal["field", "rule", "ner", "photo", "proxy", "appraiser"]


class Claim(NamedTuple):
    """One row of the evidence table."""

    row: int  # the listing's position in its table, as ids can repeat
    field: str
    value: float | bool | str
    confidence: float
    origin: Origin
    column: str | None = None  # the cell that `start` and `end` point into
    start: int | None = None
    end: int | None = None
    words: str | None = None
    photo: str | None = None


_DTYPES = {
    "row": "int64",
    "field": "str",
    "value": "object",
    "confidence": "float64",
    "origin": "str",
    "column": "str",
    "start": "Int64",
    "end": "Int64",
    "words": "str",
    "photo": "str",
}


def evidence_table(claims: Iterable[Claim] = ()) -> pd.DataFrame:
    return pd.DataFrame(list(claims), columns=Claim._fields, dtype=object).astype(_DTYPES)
