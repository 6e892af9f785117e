"""Reads the column in which an appraiser's word travels with the listing table."""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError


def carried(listings: pd.DataFrame) -> dict[int, dict[str, Any]]:
    """What is said of each row that anything is said of."""
    if schema.CORRECTED not in listings:
        return {}
    cells = listings[schema.CORRECTED]
    rows = np.flatnonzero(cells.notna())
    return {row: _said(row, cell) for row, cell in zip(rows.tolist(), cells.iloc[rows].tolist(), strict=True)}


def _said(row: int, cell: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(said := json.loads(cell), dict):
            return said
    raise InputError(f"row {row + 1}: the column `{schema.CORRECTED}` is reserved for corrections; rename yours")
