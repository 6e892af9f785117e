"""Steps that a person can picture, such as 10% more area, as changes in a hedonic model's regressors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from multimodal_avm.bench.rivals.design import Design
from multimodal_avm.bench.rivals.table import AREA
from multimodal_avm.text.masking.contacts import redact

QUARTILES = (25, 50, 75)


def contrasts_of(design: Design, used: np.ndarray, homes: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """Each step's `column` and `change`, and what it does to the `used` regressors of a home of median numbers."""
    steps = list(_steps(design, homes))
    usual = homes.iloc[[0] * (2 * len(steps))].reset_index(drop=True)
    usual[design.scaled.columns] = homes[design.scaled.columns].median().to_numpy()
    for row, (name, _, before, after) in enumerate(steps):
        usual.loc[[2 * row, 2 * row + 1], name] = [before, after]
    regressors = design.matrix(usual)[:, used] if steps else np.zeros((0, len(used)))
    contrasts = regressors[1::2] - regressors[::2]
    # A column that the zones or other columns already hold has no effect of its own.
    felt = contrasts.any(axis=1)
    names = pd.DataFrame([step[:2] for step in steps], columns=["column", "change"])
    return names[felt].reset_index(drop=True), contrasts[felt]


def _steps(design: Design, homes: pd.DataFrame) -> Iterator[tuple[str, str, Any, Any]]:
    """Each column, a change in it in words, and its values before and after."""
    for column, name in enumerate(design.scaled.columns):
        stated = homes[name].dropna()
        if stated.nunique() == 2:
            low, high = stated.min(), stated.max()
            yield name, "yes against no" if (low, high) == (0, 1) else f"{high:g} against {low:g}", low, high
            continue
        is_logged = name == AREA or not np.isnan(design.scaled.scaler.shifts[column])
        is_whole = bool((stated % 0.25 == 0).all())
        step = 10 if name == "year_built" else 1 if is_whole and stated.std() < 5 else float(f"{stated.std():.1g}")
        for at in np.unique(np.percentile(stated, QUARTILES if column in design.knots else [50], method="lower")):
            if is_logged and at > 0 and (name == AREA or step != 1):
                yield name, f"10% more than {at:.4g}", at, 1.1 * at
            elif at + step <= stated.max():
                yield name, f"{at + step:.4g} against {at:.4g}", at, at + step
            else:
                yield name, f"{at:.4g} against {max(at - step, stated.min()):.4g}", max(at - step, stated.min()), at
    for name, (base, *others) in design.dummies.levels.items():
        yield from ((name, redact(f"{level} against {base}"), base, level) for level in others)
