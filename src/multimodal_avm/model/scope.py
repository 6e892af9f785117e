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
from multimodal_avm.frames import distinct_cells
from multimodal_avm.model.cleaning import flags_for
from multimodal_avm.model.index import YEAR

STATUSES = ("valued", "review", "refused", "rejected")
REFUSED = STATUSES.index("refused")
NOT_HOMES = ("land", "commercial", "garage")
REVIEW_KM, REFUSE_KM = 1, 15  # at the least; further where the training homes are themselves far apart
REFUSE_SIZE = 2.5  # times beyond the smallest or largest training home
MAX_PLACES = 200_000


class Objection(NamedTuple):
    status: Literal["review", "refused", "rejected"]
    rows: np.ndarray
    reasons: str | list[str]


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
        yield from self._sizes(reading.facts.columns["area_m2"], homes)
        if OFF_THE_MAP in inputs.table:
            yield _where_said("review", inputs.table[OFF_THE_MAP])
        if len(self.places):
            km = np.where(np.isnan(homes.vagueness), 0, self._map.query(homes.place)[0])
            far = km > max(REFUSE_KM, 4 * self.spacing_km)
            for status, rows in (("refused", far), ("review", ~far & (km > max(REVIEW_KM, self.spacing_km)))):
                yield _where(status, rows, [f"{away:,.0f} km from the nearest training home" for away in km[rows]])
        yield _where("review", homes.day > self.last_day + YEAR, "dated over a year after the last training home")
        yield _where("review", homes.day < self.first_day - YEAR, "dated over a year before the first training home")

    def _other_market(self, reading: Reading) -> Iterator[Objection]:
        listings, facts = reading.listings, reading.facts.columns
        for name, ours, word in (("deal", self.deal, "for"), ("currency", self.currency, "in")):
            if ours and name in listings:
                said = listings[name].array
                rows = np.flatnonzero(~said.isna() & (said != ours))
                reasons = [f"the ad is {word} {theirs}; the model is {word} {ours}" for theirs in said.take(rows)]
                yield Objection("refused", rows, reasons)
        codes, kinds = distinct_cells(facts["property_type"])
        for kind in (kind for kind in NOT_HOMES if kind in kinds):
            rows = codes == kinds.index(kind)
            is_sure = np.isin(np.arange(len(rows)), _with_stated_type(reading)) & (kind not in self.kinds)
            yield _where("refused", rows & is_sure, f"not a home: {kind}")
            yield _where("review", rows & ~is_sure, f"may not be a home: {kind}")
        for flag, meaning in flags_for(self.deal).items():
            yield _where("review", facts[flag].to_numpy(bool, na_value=False), meaning)

    def _sizes(self, stated: np.ndarray, homes: Features) -> Iterator[Objection]:
        if not self.areas:
            return
        least, low, high, greatest = self.areas
        area = np.where(homes.odd_area, np.nan, stated)
        beyond = (area < least / REFUSE_SIZE) | (area > greatest * REFUSE_SIZE)
        outside = f"is outside the model's range, {low:.0f} to {high:.0f} m²"
        for status, rows, fault in (
            ("review", homes.odd_area, "is too small for the rest of the ad, and was not used"),
            ("refused", beyond, outside),
            ("review", ~beyond & ((area < low) | (area > high)), outside),
        ):
            yield _where(status, rows, [f"area_m2: {said:g} m² {fault}" for said in stated[rows]])


def _with_stated_type(reading: Reading) -> pd.Series:
    """Prose names the shop downstairs too, so only the portal's field or an appraiser is reason enough to refuse."""
    claims = reading.facts.evidence
    is_stated = claims["chosen"] & (claims["field"] == "property_type") & claims["origin"].isin(("field", "appraiser"))
    return claims["row"][is_stated]


def _unread(reading: Reading) -> Iterator[Objection]:
    yield _where_said("rejected", reading.listings[schema.REJECTED])
    yield _where_said("review", reading.listings[schema.DOUBTS])
    refusals, skipped = reading.prose.refusals, reading.album.skipped
    yield Objection("rejected", np.array(list(refusals), int), list(refusals.values()))
    if len(skipped):
        skipped = skipped.groupby("row").head(3)
        causes = "skipped the photo " + skipped["path"] + ": " + skipped["cause"]
        yield Objection("review", skipped["row"].to_numpy(), causes.tolist())
    firsts = {row: area for row, area, _ in reversed(reading.facts.other_areas)}
    reasons = [f"area_m2: the prose says {area:g} m²" for area in firsts.values()]
    yield Objection("review", np.array(list(firsts), int), reasons)


def _where(status: str, rows: np.ndarray, reasons: str | list[str]) -> Objection:
    return Objection(status, np.flatnonzero(rows), reasons)  # type: ignore[arg-type]


def _where_said(status: str, reasons: pd.Series) -> Objection:
    said = np.array(reasons.tolist(), object)
    return _where(status, said != "", said[said != ""].tolist())


def verdicts(objections: list[Objection], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's gravest status, as its position in STATUSES, and every reason for that status."""
    objections = [objection for objection in objections if len(objection.rows)]
    gravity, reasons = np.zeros(count, int), np.full(count, "", object)
    for status, rows, _ in objections:
        gravity[rows] = np.maximum(gravity[rows], STATUSES.index(status))
    for status, rows, why in objections:
        for row, reason in zip(rows, [why] * len(rows) if isinstance(why, str) else why, strict=True):
            if gravity[row] == STATUSES.index(status):
                reasons[row] += f"; {reason}" if reasons[row] else reason
    return gravity, reasons
