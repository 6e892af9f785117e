"""A table's cell as data that JSON can hold and a page may show."""

from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.text.masking.contacts import redact

Cell = float | bool | str | None


def plain(cell: Any) -> Any:
    if pd.isna(cell) is True:
        return None
    if isinstance(cell, pd.Timestamp):
        return f"{cell:%Y-%m-%d}"
    return cell.item() if isinstance(cell, np.generic) else cell


def shown_cell(column: str, cell: Any) -> Cell:
    """A fact's value, without contacts. The model holds yes and no as numbers."""
    if isinstance(cell, str):
        return redact(cell)
    return bool(cell) if column in (*schema.BOOLEAN_FACTS, *schema.FLAGS) and pd.notna(cell) else plain(cell)
