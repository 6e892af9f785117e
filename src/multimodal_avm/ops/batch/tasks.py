"""Cuts ads into tasks of like cost."""

import numpy as np
import pandas as pd

from multimodal_avm import schema

# In plain rows. A task is what a kill can lose, and what a worker holds at a time.
MOST_WORK, LEAST_WORK = 25_000, 500
ITEM_WORK = 25  # a text or a photo


def work_of(listings: pd.DataFrame) -> np.ndarray:
    items = listings.filter(schema.PROSE).notna().any(axis=1).to_numpy(int)
    if "photos" in listings:
        items = items + np.fromiter(map(len, listings["photos"].tolist()), int, len(listings))
    return 1 + ITEM_WORK * items


def in_tasks(work: np.ndarray, workers: int) -> list[np.ndarray]:
    """The positions in each task. There is one for every worker, unless they would be tiny."""
    total = int(work.sum())
    count = max(-(-total // MOST_WORK), min(workers, total // LEAST_WORK), 1)
    starts = np.searchsorted(work.cumsum() - work, total * np.arange(1, count) / count)
    return [rows for rows in np.split(np.arange(len(work)), starts) if len(rows)]
