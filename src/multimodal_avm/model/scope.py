"""Which ads a model can't value honestly (`refused`), and which a person should look at (`review`)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from multimodal_avm import schema
from multimodal_avm.facts.reading import Reading
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.describer import MIN_ADS
from multimodal_avm.features.inputs import OFF_THE_MAP, Inputs
from multimodal_avm.model.cleaning import flags_for
from multimodal_avm.model.index import YEAR

STATUSES = ("valued", "review", "refused", "rejected")
NOT_HOMES = ("land", "commercial", "garage")
REVIEW_KM, REFUSE_KM = 1, 15  # at the least; further where the training homes are themselves far apart
REFUSE_SIZE = 2.5  # times beyond the smallest or largest training home
MAX_PLACES = 200_000


class Objection(NamedTuple):
    status: Literal["review", "refused", "rejected"]
    rows: np.ndarray
    reasons: str | pd.Series | list[str]


@dataclass
class Scope:
    deal: str | None
    currency: str | None
    areas: list[float]  # the least, the usual range and the greatest; empty without areas
    spacing_km: float  # nearly every training home has another within this
    places: np.ndarray  # one point for each 250 m square that holds a home
    kinds: list[str]  # of NOT_HOMES, those that training knew
    first_day: float
    last_day: float

    @classmethod
    def of(cls, homes: Features, table: pd.DataFrame, deal: str | None, currency: str | None) -> "Scope":
        areas = np.exp(np.quantile(homes.log_area, [0, 0.001, 0.999, 1])).tolist() if homes.log_area.any() else []
        places = np.unique((homes.place[~np.isnan(homes.vagueness)] * 4).round() / 4, axis=0)
        places = places[:: len(places) // MAX_PLACES + 1]
        spacing = np.quantile(cKDTree(places).query(places, [2])[0], 0.99) if len(places) > 1 else 0
        known = [kind for kind in NOT_HOMES if (table["property_type"] == kind).sum() >= MIN_ADS]
        days = pd.Series(homes.day)
        return cls(deal, currency, areas, float(spacing), places, known, float(days.min()), float(days.max()))

    @cached_property
    def _map(self) -> cKDTree:
        return cKDTree(self.places)

    def objections(self, reading: Reading, inputs: Inputs, homes: Features) -> Iterator[Objection]:
        yield from _unread(reading)
        yield from self._other_market(reading)
        yield from self._sizes(reading.facts.table["area_m2"], homes)
        if OFF_THE_MAP in inputs.table:
            reasons = inputs.table[OFF_THE_MAP]
            yield _where("review", reasons != "", reasons[reasons != ""])
        if len(self.places):
            km = np.where(np.isnan(homes.vagueness), 0, self._map.query(homes.place)[0])
            far = km > max(REFUSE_KM, 4 * self.spacing_km)
            for status, rows in (("refused", far), ("review", ~far & (km > max(REVIEW_KM, self.spacing_km)))):
                yield _where(status, rows, [f"{away:,.0f} km from the nearest training home" for away in km[rows]])
        yield _where("review", homes.day > self.last_day + YEAR, "dated over a year after the last training home")
        yield _where("review", homes.day < self.first_day - YEAR, "dated over a year before the first training home")

    def _other_market(self, reading: Reading) -> Iterator[Objection]:
        listings, facts = reading.listings, reading.facts.table
        for name, ours, word in (("deal", self.deal, "for"), ("currency", self.currency, "in")):
            if ours and name in listings:
                other = listings[name].notna() & (listings[name] != ours)
                yield _where(
                    "refused", other, f"the ad is {word} " + listings[name][other] + f"; the model is {word} {ours}"
                )
        claims = reading.facts.evidence
        stated = claims["row"][claims["chosen"] & (claims["field"] == "property_type") & (claims["origin"] == "field")]
        for kind in NOT_HOMES:
            rows = (facts["property_type"] == kind).to_numpy()
            # Prose names the shop downstairs too, so only the portal's own field is reason enough to refuse.
            is_sure = np.isin(np.arange(len(rows)), stated) & (kind not in self.kinds)
            yield _where("refused", rows & is_sure, f"not a home: {kind}")
            yield _where("review", rows & ~is_sure, f"may not be a home: {kind}")
        for flag, meaning in flags_for(self.deal).items():
            yield _where("review", facts[flag].fillna(False), meaning)

    def _sizes(self, stated: pd.Series, homes: Features) -> Iterator[Objection]:
        if not self.areas:
            return
        least, low, high, greatest = self.areas
        said = stated.map("area_m2: {:g} m²".format, na_action="ignore").astype("str")
        yield _where(
            "review", homes.odd_area, said[homes.odd_area] + " is too small for the rest of the ad, and was not used"
        )
        area = stated.where(~homes.odd_area)
        beyond = (area < least / REFUSE_SIZE) | (area > greatest * REFUSE_SIZE)
        for status, rows in (("refused", beyond), ("review", ~beyond & ((area < low) | (area > high)))):
            yield _where(status, rows, said[rows] + f" is outside the model's range, {low:.0f} to {high:.0f} m²")


def _unread(reading: Reading) -> Iterator[Objection]:
    for status, column in (("rejected", schema.REJECTED), ("review", schema.DOUBTS)):
        causes = reading.listings[column]
        yield _where(status, causes != "", causes[causes != ""])
    refusals, skipped, conflicts = reading.prose.refusals, reading.album.skipped, reading.facts.conflicts
    yield Objection("rejected", np.array(list(refusals), int), list(refusals.values()))
    skipped = skipped.groupby("row").head(3)
    yield Objection(
        "review", skipped["row"].to_numpy(), "skipped the photo " + skipped["path"] + ": " + skipped["cause"]
    )
    areas = conflicts[conflicts["field"] == "area_m2"].drop_duplicates("row")
    yield Objection(
        "review", areas["row"].to_numpy(), [f"area_m2: the prose says {area:g} m²" for area in areas["value"]]
    )


def _where(status: str, rows: np.ndarray | pd.Series, reasons: str | pd.Series | list[str]) -> Objection:
    return Objection(status, np.flatnonzero(rows), reasons)  # type: ignore[arg-type]


def verdicts(objections: list[Objection], count: int) -> pd.DataFrame:
    """Each row's gravest status, with every reason for that status."""
    gravity, reasons = np.zeros(count, int), np.full(count, "", object)
    for status, rows, _ in objections:
        gravity[rows] = np.maximum(gravity[rows], STATUSES.index(status))
    for status, rows, why in objections:
        for row, reason in zip(rows, [why] * len(rows) if isinstance(why, str) else why, strict=True):
            if gravity[row] == STATUSES.index(status):
                reasons[row] += f"; {reason}" if reasons[row] else reason
    return pd.DataFrame({"status": np.array(STATUSES)[gravity], "reason": reasons}, dtype="str")
