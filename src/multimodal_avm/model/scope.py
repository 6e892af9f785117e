"""Which ads a model can't value honestly (`refused`), and which a person should look at (`review`)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from multimodal_avm import schema
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.features.featurizer import MIN_ADS, Features
from multimodal_avm.features.inputs import OFF_THE_MAP, VAGUENESS, Inputs
from multimodal_avm.frames import distinct_cells
from multimodal_avm.model.flags import flags_for
from multimodal_avm.model.index import YEAR
from multimodal_avm.reasons import Reason, because, unpacked

STATUSES = ("valued", "review", "refused", "rejected")
REFUSED = STATUSES.index("refused")
NOT_HOMES = ("land", "commercial", "garage")
REVIEW_KM, REFUSE_KM = 1, 15  # at the least; further where the training homes are themselves far apart
REFUSE_SIZE = 2.5  # times beyond the smallest or largest training home
MAX_PLACES = 200_000
NAMED_PHOTOS = 3  # of an ad's skipped ones


class Objection(NamedTuple):
    status: str  # one of STATUSES
    rows: np.ndarray
    reasons: Reason | list[Reason]  # one for all the rows, or one for each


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
    def fit(cls, homes: Features, table: pd.DataFrame, deal: str | None, currency: str | None) -> "Scope":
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
            is_off, is_unplaced = (
                (inputs.table[OFF_THE_MAP] != "").to_numpy(),
                inputs.table[VAGUENESS].isna().to_numpy(),
            )
            yield _where("review", is_off & is_unplaced, because("unplaced"))
            yield _where("review", is_off & ~is_unplaced, because("off_the_map"))
        if len(self.places):
            km = np.where(np.isnan(homes.vagueness), 0, self._map.query(homes.place)[0])
            far = km > max(REFUSE_KM, 4 * self.spacing_km)
            for status, rows in (("refused", far), ("review", ~far & (km > max(REVIEW_KM, self.spacing_km)))):
                yield _where(status, rows, [because("far_away", km=round(away)) for away in km[rows]])
        yield _where("review", homes.day > self.last_day + YEAR, because("too_late", "date"))
        yield _where("review", homes.day < self.first_day - YEAR, because("too_early", "date"))

    def _other_market(self, reading: Reading) -> Iterator[Objection]:
        listings, facts = reading.listings, reading.facts.columns
        for name, ours in (("deal", self.deal), ("currency", self.currency)):
            if ours and name in listings:
                said = listings[name].array
                rows = np.flatnonzero(~said.isna() & (said != ours))
                reasons = [Reason(f"other_{name}", name, {name: one, f"model_{name}": ours}) for one in said.take(rows)]
                yield Objection("refused", rows, reasons)
        codes, kinds = distinct_cells(facts["property_type"])
        for kind in (kind for kind in NOT_HOMES if kind in kinds):
            rows = codes == kinds.index(kind)
            is_sure = np.isin(np.arange(len(rows)), _with_stated_type(reading)) & (kind not in self.kinds)
            yield _where("refused", rows & is_sure, because("not_a_home", "property_type", kind=kind))
            yield _where("review", rows & ~is_sure, because("maybe_not_a_home", "property_type", kind=kind))
        for flag, meaning in flags_for(self.deal).items():
            yield _where("review", facts[flag].to_numpy(bool, na_value=False), because("flag", flag, meaning=meaning))

    def _sizes(self, stated: np.ndarray, homes: Features) -> Iterator[Objection]:
        if not self.areas:
            return
        least, low, high, greatest = self.areas
        area = np.where(homes.odd_area, np.nan, stated)
        beyond = (area < least / REFUSE_SIZE) | (area > greatest * REFUSE_SIZE)
        outside = partial(because, "area_out_of_range", low=round(low), high=round(high))
        for status, rows, fault in (
            ("review", homes.odd_area, partial(because, "area_too_small")),
            ("refused", beyond, outside),
            ("review", ~beyond & ((area < low) | (area > high)), outside),
        ):
            yield _where(status, rows, [fault("area_m2", area=said) for said in stated[rows].tolist()])


def _with_stated_type(reading: Reading) -> pd.Series:
    """Prose names the shop downstairs too, so only the portal's field or an appraiser is reason enough to refuse."""
    claims = reading.facts.evidence
    is_stated = claims["chosen"] & (claims["field"] == "property_type") & claims["origin"].isin(("field", "appraiser"))
    return claims["row"][is_stated]


def _unread(reading: Reading) -> Iterator[Objection]:
    for status, column in (("rejected", schema.REJECTED), ("review", schema.DOUBTS)):
        cells = enumerate(reading.listings[column].tolist())
        yield _by_row(status, [(row, reason) for row, cell in cells if cell for reason in unpacked(cell)])
    yield _by_row("rejected", list(reading.prose.refusals.items()))
    by_ad = groupby(reading.photo_results.reasons, key=lambda skipped: skipped[0])
    yield _by_row("review", [photo for _, photos in by_ad for photo in islice(photos, NAMED_PHOTOS)])
    firsts = {row: area for row, area, _ in reversed(reading.facts.other_areas)}
    yield _by_row("review", [(row, because("area_conflict", "area_m2", area=area)) for row, area in firsts.items()])


def _where(status: str, rows: np.ndarray, reasons: Reason | list[Reason]) -> Objection:
    return Objection(status, np.flatnonzero(rows), reasons)


def _by_row(status: str, found: list[tuple[int, Reason]]) -> Objection:
    return Objection(status, np.array([row for row, _ in found], int), [reason for _, reason in found])


def verdicts(objections: list[Objection], count: int) -> tuple[np.ndarray, list[tuple[Reason, ...]]]:
    """Each row's gravest status, as its position in STATUSES, and every reason for that status."""
    objections = [objection for objection in objections if len(objection.rows)]
    gravity = np.zeros(count, int)
    reasons: list[tuple[Reason, ...]] = [()] * count
    for status, rows, _ in objections:
        gravity[rows] = np.maximum(gravity[rows], STATUSES.index(status))
    for status, rows, why in objections:
        for row, reason in zip(rows, [why] * len(rows) if isinstance(why, Reason) else why, strict=True):
            if gravity[row] == STATUSES.index(status):
                reasons[row] += (reason,)
    return gravity, reasons
