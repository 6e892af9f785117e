"""The SHAP location score (Stang, Krämer, Cajias and Schäfers, 2023): what its place adds to a home's value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.explain.groups import group_of
from multimodal_avm.space.plane import Plane

OVERALL = "location"
NEIGHBOURS = 5
MAX_METRES = 2000


def category_of(column: str) -> str | None:
    """None for a column that does not describe the place. A view belongs to the home, and a series to the date."""
    if column.startswith("space_"):
        category = column.split("_")[1]
        return {"series": None, OVERALL: "other"}.get(category, category)
    if column in (*schema.PLACE, "place"):
        return "place"
    is_location = group_of(column) == "location"
    return "other" if is_location and not column.startswith(("view", "orientation")) else None


def full_score(homes: pd.DataFrame) -> float:
    """The log effect that scores 1: two deviations of the training homes' log price per m².

    Scaling by the scored homes' own extremes would make one home's score depend on the others.
    """
    per_m2 = homes["price"] / homes["area_m2"]
    return max(2 * float(np.log(per_m2 if per_m2.count() > 1 else homes["price"]).std()), 0.01)


@dataclass
class LocationScores:
    """Of a set of known homes, each measured against the model's average place."""

    degrees: np.ndarray  # longitude and latitude
    logs: pd.DataFrame  # homes by categories; NaN for a home with no value
    values: np.ndarray
    full: float

    @classmethod
    def of(cls, effects: pd.DataFrame, values: np.ndarray, degrees: np.ndarray, full: float) -> "LocationScores":
        """`effects` holds each column's additive effect on each home's log value."""
        categories = {column: category for column in effects if (category := category_of(column))}
        if not categories:
            raise InputError("this model knows nothing of location: train it on ads with coordinates or districts")
        if np.isnan(values).all():
            raise InputError("none of these ads gets a value, so none has a location score")
        logs = effects[list(categories)].T.groupby(categories).sum().T.reset_index(drop=True)
        logs[np.isnan(values)] = np.nan
        return cls(degrees, logs, values, full)

    def homes(self) -> pd.DataFrame:
        return self._table(self.degrees, self.logs, self.values)

    def at(self, degrees: np.ndarray) -> pd.DataFrame:
        """For new places, from the nearest known homes. Money is for a home of their mean value."""
        known = np.flatnonzero(~np.isnan(self.degrees.sum(axis=1) + self.values))
        if not len(known):
            raise InputError("none of the known homes has coordinates, so new places can't be scored from them")
        plane = Plane.round(self.degrees[known])
        places = np.nan_to_num(plane.metres(degrees), nan=1e9)
        ranks = list(range(1, min(NEIGHBOURS, len(known)) + 1))
        metres, nearest = KDTree(plane.metres(self.degrees[known])).query(places, ranks)
        is_near = metres <= MAX_METRES
        with np.errstate(invalid="ignore"):
            weights = is_near / is_near.sum(axis=1, keepdims=True)
        logs = np.einsum("pn,pnc->pc", weights, self.logs.to_numpy()[known[nearest]])
        values = (weights * self.values[known[nearest]]).sum(axis=1)
        table = self._table(degrees, pd.DataFrame(logs, columns=self.logs.columns), values)
        return table.assign(reason=np.where(is_near[:, 0], "", f"no known home within {MAX_METRES / 1000:g} km"))

    def _table(self, degrees: np.ndarray, logs: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
        total = logs.to_numpy().sum(axis=1)
        # Effects multiply, so each category gets the share of the money that it has of the logs.
        money_a_log = values * np.divide(-np.expm1(-total), total, out=np.ones(len(total)), where=total != 0)
        table = {"lat": degrees[:, 1], "lon": degrees[:, 0], f"{OVERALL}_percent": 100 * np.expm1(total)}
        for name, column in {OVERALL: total, **{name: logs[name].to_numpy() for name in logs}}.items():
            table |= {f"{name}_score": (column / self.full).clip(-1, 1), f"{name}_money": column * money_a_log}
        return pd.DataFrame(table)
