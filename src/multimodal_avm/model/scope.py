"""Which ads a model can't value honestly (`refused`), and which a person should look at (`review`)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from multimodal_avm import schema
from multimodal_avm.facts.extractor import Reading
from multimodal_avm.features.encodings import key_of
from multimodal_avm.features.featurizer import AREA, MIN_ADS, Features, Featurizer
from multimodal_avm.features.inputs import AS_WORDED, NEVER_EMPTY, OFF_THE_MAP, VAGUENESS, Inputs
from multimodal_avm.frames import distinct_cells, numbers_in
from multimodal_avm.ingest import Market
from multimodal_avm.model.flags import Discounts, flags_for
from multimodal_avm.model.index import YEAR
from multimodal_avm.reasons import Reason, because, unpacked
from multimodal_avm.text.mentions import NOT_HOMES

STATUSES = ("valued", "review", "refused", "rejected")
REFUSED = STATUSES.index("refused")
REVIEW_KM, REFUSE_KM = 1, 15  # at the least; further where the training homes are themselves far apart
REFUSE_SIZE = 2.5  # times beyond the smallest or largest training home
MAX_PLACES = 200_000
BUILDING, SHARE = "building", "partial_ownership"
LEAST_OF_A_KIND = 5  # training homes, to value another of that kind
LEAST_SHARE_DISCOUNT = -0.1
NEAR_KM = (5, 20)  # the least and the most that `near_km` may be
LIKE_SIZE = 2  # times larger or smaller
FAR_OUTSIDE = 0.25  # of the range that training had, past its end
RARELY_NEW = 0.01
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
    limits: dict[str, list[float]]  # for each number, the values past which it is far outside training
    levels: dict[str, list[str]]  # of each category that training seems to have seen whole
    unvalued: list[str]  # what gets no value: kinds and flags whose worth training did not learn, and a wrong area
    near_km: float  # how far a comparable may lie

    @classmethod
    def fit(cls, homes: Features, table: pd.DataFrame, featurizer: Featurizer, market: Market) -> "Scope":
        areas = np.exp(np.quantile(homes.log_area, [0, 0.001, 0.999, 1])).tolist() if homes.log_area.any() else []
        places = np.unique((homes.place[~np.isnan(homes.vagueness)] * 4).round() / 4, axis=0)
        places = places[:: len(places) // MAX_PLACES + 1]
        spacing = np.quantile(cKDTree(places).query(places, [2])[0], 0.99) if len(places) > 1 else 0
        known = [kind for kind in NOT_HOMES if (table["property_type"] == kind).sum() >= MIN_ADS]
        days = pd.Series(homes.day)
        kinds = table["property_type"].value_counts()
        return cls(
            *(market.deal, market.currency, areas, float(spacing), places, known, float(days.min()), float(days.max())),
            limits=_limits(featurizer, table),
            levels=_closed_levels(featurizer, homes),
            unvalued=[
                *(kind for kind in (*NOT_HOMES, BUILDING) if kinds.get(kind, 0) < LEAST_OF_A_KIND),
                SHARE,
                *[AREA] * bool(areas),
            ],
            near_km=float(np.clip(4 * spacing, *NEAR_KM)),
        )

    def with_discounts(self, discounts: Discounts) -> "Scope":
        """A share is valued where the market's other shares show what it takes off a whole home's price."""
        is_learned = SHARE in discounts.gaps and max(discounts.gaps[SHARE]) < LEAST_SHARE_DISCOUNT
        return replace(self, unvalued=[name for name in self.unvalued if not (name == SHARE and is_learned)])

    def are_comparable(self, market: Features, homes: Features, others: np.ndarray) -> np.ndarray:
        """For each home and its row of `others` in the market: whether they are of one kind, near, and of like size."""
        if np.isinf(self.near_km):
            return np.ones(others.shape, bool)
        are_like = np.abs(market.log_area[others] - homes.log_area[:, None]) <= np.log(LIKE_SIZE)
        if "property_type" in market.category_columns:
            kinds = (side.categories[:, side.category_columns.index("property_type")] for side in (market, homes))
            theirs, ours = next(kinds)[others], next(kinds)[:, None]
            are_like &= (theirs == ours) | (theirs < 0) | (ours < 0)
        km = np.linalg.norm(market.place[others] - homes.place[:, None], axis=2)
        in_zone = (market.zone[others] == homes.zone[:, None]) | (market.zone.max() < 0)
        return are_like & np.where(np.isnan(homes.vagueness)[:, None], in_zone, km <= self.near_km)

    def unseen(self, table: pd.DataFrame) -> Iterator[Objection]:
        """The numbers and levels that lie far outside training. The model holds a number at its edge."""
        for (name, (low, high)), cells in zip(self.limits.items(), numbers_in(table, self.limits).T, strict=True):
            rows, field = (cells < low) | (cells > high), name.removesuffix(AS_WORDED)
            yield _where(
                "review", rows, [because("unseen_number", field, number=cell) for cell in cells[rows].tolist()]
            )
        for name in self.levels.keys() & table.columns:
            codes, cells = distinct_cells(table[name])
            rows = np.array([*(key_of(name, cell) not in ("", *self.levels[name]) for cell in cells), False])[codes]
            field = name.removesuffix(AS_WORDED)
            yield _where(
                "review", rows, [because("unseen_level", field, cell=str(cells[code])) for code in codes[rows]]
            )

    @cached_property
    def _map(self) -> cKDTree:
        return cKDTree(self.places)

    def objections(self, reading: Reading, inputs: Inputs, homes: Features) -> Iterator[Objection]:
        yield from _unread(reading)
        yield from self._other_market(reading)
        if AREA in self.unvalued:
            yield _unusable_areas(reading)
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
        for kind in (kind for kind in dict.fromkeys((*NOT_HOMES, *self.unvalued)) if kind in kinds):
            rows = codes == kinds.index(kind)
            is_stated = np.isin(np.arange(len(rows)), _with_stated_type(reading))
            is_sure = (is_stated & (kind not in self.kinds)) | (kind in self.unvalued)
            yield _where("refused", rows & is_sure, because("not_a_home", "property_type", kind=kind))
            yield _where("review", rows & ~is_sure, because("maybe_not_a_home", "property_type", kind=kind))
        for flag, meaning in flags_for(self.deal).items():
            status, rows = "refused" if flag in self.unvalued else "review", facts[flag].to_numpy(bool, na_value=False)
            yield _where(status, rows, because("flag", flag, meaning=meaning))

    def _sizes(self, stated: np.ndarray, homes: Features) -> Iterator[Objection]:
        if not self.areas:
            return
        least, low, high, greatest = self.areas
        is_used = np.isclose(np.log(stated), homes.log_area)
        area = np.where(is_used, stated, np.nan)
        beyond = (area < least / REFUSE_SIZE) | (area > greatest * REFUSE_SIZE)
        outside = partial(because, "area_out_of_range", low=round(low), high=round(high))
        for status, rows, fault in (
            ("review", homes.odd_area & ~is_used, partial(because, "area_too_small")),
            ("review", homes.odd_area & is_used, partial(because, "area_unlikely")),
            ("refused", beyond, outside),
            ("review", ~beyond & ((area < low) | (area > high)), outside),
        ):
            yield _where(status, rows, [fault("area_m2", area=said) for said in stated[rows].tolist()])


def _limits(featurizer: Featurizer, table: pd.DataFrame) -> dict[str, list[float]]:
    """Of the columns that an ad states. The area has rules of its own."""
    scaler = featurizer.scaler
    ranges = dict(zip(featurizer.numeric, zip(scaler.low.tolist(), scaler.high.tolist(), strict=True), strict=True))
    # A portal may write yes and no as numbers, and any other number would pass for a yes.
    answers = [name + AS_WORDED for name in schema.BOOLEAN_FACTS if name in featurizer.columns]
    for name, cells in zip(answers, numbers_in(table, answers).T, strict=True):
        if np.isfinite(cells).any():
            ranges[name] = 0, max(float(np.nanmax(cells)), 1)
    return {
        name: [low - FAR_OUTSIDE * (high - low), high + FAR_OUTSIDE * (high - low)]
        for name, (low, high) in ranges.items()
        if name not in (AREA, *NEVER_EMPTY) and not name.startswith(("photo_", "space_"))
    }


def _closed_levels(featurizer: Featurizer, homes: Features) -> dict[str, list[str]]:
    """By Good and Turing, the share of homes alone in their level is the chance that the next has a new one.

    Two sales of one home are as good as alone.
    """
    closed = {}
    for levels, codes, is_visible in zip(featurizer.levels, homes.categories.T, homes.visible[1], strict=True):
        counts = np.bincount(codes[codes >= 0])
        if is_visible and levels.column not in schema.FACTS and (counts <= 2).sum() + 1 < RARELY_NEW * counts.sum():
            closed[levels.column] = levels.names
    return closed


def _with_stated_type(reading: Reading) -> pd.Series:
    """By the portal's field or an appraiser. Prose names the shop downstairs too."""
    claims = reading.facts.evidence
    is_stated = claims["chosen"] & (claims["field"] == "property_type") & claims["origin"].isin(("field", "appraiser"))
    return claims["row"][is_stated]


def _unusable_areas(reading: Reading) -> Objection:
    """An ad that states an area is never valued at a guessed one."""
    doubts, is_unknown = reading.listings[schema.DOUBTS].tolist(), np.isnan(reading.facts.columns[AREA])
    found = [(row, reason) for row in np.flatnonzero(is_unknown).tolist() for reason in unpacked(doubts[row])]
    return _by_row("refused", [(row, reason) for row, reason in found if reason.field == AREA])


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
