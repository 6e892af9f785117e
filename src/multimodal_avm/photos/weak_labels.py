"""What an ad's own facts suggest about its photos. A label belongs to the ad: any one photo may disagree."""

import numpy as np
import pandas as pd

# For each cue, the facts that speak to it, and the answer from 0 to 1 that each value suggests.
SUGGESTED: dict[str, dict[str, dict[str, float]]] = {
    "renovation": {
        "renovation": {"full": 0.9, "partial": 0.4, "none": 0.1},
        "condition": {"new": 1, "good": 0.6, "needs_work": 0, "unfinished": 0},
    },
    "damage": {"renovation": {"full": 0}, "condition": {"new": 0, "good": 0, "needs_work": 0.6, "unfinished": 0.6}},
    "modern_frames": {
        "windows": {"wood": 0, "pvc": 1, "aluminium": 1},
        "glazing": {"single": 0, "double": 1, "triple": 1},
    },
    "aluminium": {"windows": {"pvc": 0, "aluminium": 1}},
    "double_glazing": {"glazing": {"single": 0, "double": 1, "triple": 1}},
}
RECENT_YEARS = 8


def weak_labels(facts: pd.DataFrame) -> pd.DataFrame:
    """One row an ad and one column a cue; NaN where the ad says nothing."""
    labels = {}
    for cue, fields in SUGGESTED.items():
        votes = facts.reindex(columns=list(fields)).apply(lambda fact: fact.map(fields[fact.name])).astype(float)  # noqa: B023
        if cue == "renovation":
            renewed = facts.reindex(columns=["year_built", "renovation_year"]).astype(float).max(axis=1)
            # Recent beside the other ads, as the table may be years old; one mistyped year must not decide.
            votes["recent"] = np.where(renewed >= renewed.quantile(0.98) - RECENT_YEARS, 0.9, np.nan)
        labels[cue] = votes.mean(axis=1)
    return pd.DataFrame(labels)
