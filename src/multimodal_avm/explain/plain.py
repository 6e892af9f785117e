"""A table's cell as data that JSON can hold and a page may show."""

from typing import Any

import numpy as np
import pandas as pd

Cell = float | bool | str | None


def plain(cell: Any) -> Any:
    if pd.isna(cell):
        return None
    if isinstance(cell, pd.Timestamp):
        return f"{cell:%Y-%m-%d}"
    return cell.item() if isinstance(cell, np.generic) else cell
