"""What is known of energy classes before any market's labels: age decides most, and improvements the rest.

Scores are in steps of a seven-class scale, from G at 0 to A at 6. docs/energy.md lists the same numbers.
"""

import numpy as np

from multimodal_avm.frames import Column, Columns, distinct_cells

# Thermal rules came to most of Europe in the late 1970s, and tightened from 2002, 2010 and 2020.
SCORE_BY_YEAR = {1950: 1.2, 1975: 1.5, 1985: 2.2, 1995: 2.7, 2005: 3.2, 2012: 4.2, 2021: 5.4}
UNKNOWN_AGE, NEW_BUILD = 2.4, 5.0
STEPS: dict[str, dict[str | bool, float]] = {
    "renovation": {"full": 0.7, "partial": 0.3, "none": -0.2},
    "condition": {"good": 0.1, "needs_work": -0.7},
    "insulation": {True: 0.6, False: -0.4},
    "heating": {"none": -0.7},
    "heating_fuel": {"heat_pump": 0.8, "gas": 0.2, "electric": -0.2, "oil": -0.4},
    "cooling": {True: 0.1},
    "glazing": {"single": -0.5, "double": 0.3, "triple": 0.8},
    "windows": {"wood": -0.2, "pvc": 0.2, "aluminium": 0.2},
}
PHOTO_STEPS = {"photo_modern_frames": 0.6, "photo_renovation": 0.6}  # from the worst that photos can show to the best
SPREAD = 0.7  # the scale of the logistic error, in steps
# The lowest score of each class but the last, by its rank on either national scale.
CLASS_FLOORS = {1: 5.5, 2: 4.5, 4: 3.5, 5: 2.5, 6: 1.5, 7: 0.5}


def prior_scores(homes: Columns) -> np.ndarray:
    """`homes` has the facts and the photos' summary. NaN where nothing speaks to a home's energy use."""
    year = np.asarray(homes["year_built"], float)
    base = np.interp(year, list(SCORE_BY_YEAR), list(SCORE_BY_YEAR.values()))
    if (undated := np.isnan(year)).any():
        base[undated & np.asarray(homes["condition"] == "new")] = NEW_BUILD
    steps, told = np.zeros(len(year)), ~np.isnan(base)
    for name in (*STEPS, *PHOTO_STEPS):
        if name in homes and not (column := homes[name]).isna().all():
            step = _steps(name, column)
            told |= ~np.isnan(step)
            steps += np.nan_to_num(step)
    base = np.nan_to_num(base, nan=UNKNOWN_AGE)
    # A recent building already has what these improvements add.
    return np.where(told, base + steps * np.minimum(1, (6.5 - base) / 4), np.nan)


def _steps(name: str, column: Column) -> np.ndarray:
    if name in PHOTO_STEPS:
        return PHOTO_STEPS[name] * (column.to_numpy(float) - 0.5)
    codes, values = distinct_cells(column)
    return np.array([*(STEPS[name].get(value, np.nan) for value in values), np.nan])[codes]
