"""The whole check of a file of ads against a model, and what should be done about what has moved."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.appraisal import Appraisal
from multimodal_avm.avm import AVM
from multimodal_avm.model.flags import flags_for
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.scope import STATUSES
from multimodal_avm.monitoring.prices import (
    AS_PRICED,
    MAX_ADS,
    OTHER_ALARMS,
    Outcome,
    PriceCheck,
    price_checks,
    prices_of,
    sample_rows,
)
from multimodal_avm.monitoring.shifts import Shift, input_shifts

Advice = Literal["none", "watch", "recalibrate", "retrain", "fix_input"]

ADVICE: dict[Advice, tuple[str, str]] = {
    "none": ("No drift", "Nothing has moved far and beyond chance."),
    "watch": ("Keep watching", "The homes differ from those of training, but their values still hold."),
    "recalibrate": ("Recalibrate", "The homes are as they were, but the index or the intervals no longer fit them."),
    "retrain": ("Retrain", "A new index and intervals would not mend this: train again, with newer ads."),
    "fix_input": ("Fix the input", "This looks like a fault in the file rather than a change in the market."),
}
SQUARE_FEET = (6, 20)  # times the usual area; a square metre has 10.8
VANISHED = 0.1  # of the share of homes that had it
WILD = 2.5  # times; no market moves so far between two checks
PROOF = 100  # priced homes, to show that values hold
NAMED = 5
MANY_LOST = 0.15  # of the ads, beyond the share that training itself left out


def advise(shifts: list[Shift], prices: PriceCheck | None, lost: dict[str, float]) -> tuple[Advice, list[str]]:
    """With its reasons. `lost` has the share of ads that are `rejected` or `refused`, where it is too high."""
    # The energy proxy follows the columns, so it is named after them.
    drifted = sorted((shift for shift in shifts if shift.drifted), key=lambda shift: shift.kind == "energy proxy")
    faults = [fault for shift in drifted if (fault := _fault(shift))]
    if "rejected" in lost:
        faults.append(f"{lost['rejected']:.0%} of the rows can't be read")
    if not faults and prices and "level" in prices.whole.alarms and not 1 / WILD < _times(prices) < WILD:
        faults.append(f"prices are {_times(prices):.3g} times the values: another currency, unit or deal?")
    if faults:  # all else that has moved may follow from them
        return "fix_input", faults

    off, moved = list(_off(prices)) if prices else [], [_moved(shift) for shift in drifted[:NAMED]]
    if len(drifted) > NAMED:
        moved.append(f"{len(drifted) - NAMED} more inputs have moved")
    if "refused" in lost:
        return "retrain", [f"the model refuses {lost['refused']:.0%} of the ads", *off, *moved]
    if moved and prices and prices.whole.homes >= PROOF and not off:
        return "watch", moved
    if moved or (prices and "error" in prices.whole.alarms):
        return "retrain", off + moved
    return "recalibrate" if off else "none", off


def _times(prices: PriceCheck) -> float:
    return 1 + prices.whole.shift / 100


def _fault(shift: Shift) -> str | None:
    before, now = shift.filled
    if now <= VANISHED * before and before >= 0.5:
        return f"{shift.name} has all but vanished: {now:.0%} of homes have it, against {before:.0%} in training"
    if shift.name not in ("area_m2", "lot_m2") or not isinstance(shift.before, float) or shift.now is None:
        return None
    if SQUARE_FEET[0] < float(shift.now) / shift.before < SQUARE_FEET[1]:
        return f"{shift.name} looks like square feet: its median is {shift.now:,.0f}, against {shift.before:,.0f}"
    return None


def _moved(shift: Shift) -> str:
    if shift.psi is None:
        return f"{shift.name} has moved by {shift.distance:.2f} of a home's usual distance from it"
    before, now = shift.filled
    if abs(now - before) > 0.15:
        how = f"{now:.0%} of homes have it, against {before:.0%}"
    elif isinstance(shift.before, float) and isinstance(shift.now, float):
        how = f"median {shift.now:,.5g}, against {shift.before:,.5g}"
    else:
        how = f"{shift.now}, against {shift.before}"
    return f"{shift.name} has moved: PSI {shift.psi:.2f}; {how}"


def _off(prices: PriceCheck) -> Iterator[str]:
    if "error" in prices.whole.alarms:
        yield (
            f"the error is {prices.error_after_shift:.1f} even without the shift in prices, "
            f"against {prices.validation_error:.1f} in validation"
        )
    yield from _alarms(prices.whole, "", prices.level, set())
    # A group that only repeats what is true of the whole adds nothing. A zone's level is judged against the whole's.
    known = set(prices.whole.alarms)
    parts = [why for month in prices.months for why in _alarms(month, month.group, prices.level, known)]
    parts += [why for zone in prices.zones for why in _alarms(zone, zone.group, prices.level, known - {"level"})]
    yield from parts[:NAMED]


def _alarms(outcome: Outcome, place: str, level: float, known: set[str]) -> Iterator[str]:
    where = f"in {place}, " if place else ""
    if "level" in outcome.alarms and "level" not in known:
        yield f"{where}prices are {abs(outcome.shift):.1f}% {'above' if outcome.shift > 0 else 'below'} the values"
    if "coverage" in outcome.alarms and "coverage" not in known:
        yield f"{where}the {level:g}% intervals hold {outcome.coverage:.0f}% of the prices"


@dataclass
class Drift:
    drifted: bool
    advice: Advice
    reasons: list[str]
    model_version: str
    checked_at: str
    ads: int  # in the file
    statuses: dict[str, int]  # of those that were checked
    homes: int  # whose inputs were compared
    seen_in_training: int
    inputs: list[Shift]
    prices: PriceCheck | None


def check_drift(avm: AVM, listings: pd.DataFrame, ignored: Collection[str] = ()) -> Drift:
    """`listings` were read with the model's conventions. `ignored` names inputs that are known to move."""
    found = drift_in(*valued(avm, listings.iloc[sample_rows(listings, MAX_ADS)]), ignored)
    return replace(found, ads=len(listings))


def valued(avm: AVM, listings: pd.DataFrame) -> tuple[Appraisal, pd.DataFrame]:
    """The ads as the model reads them, and each one's value beside its price, date and place."""
    listings = listings.reset_index(drop=True)
    appraisal = avm.appraise(listings, parsed=True, **AS_PRICED)
    table = appraisal.values.join(listings.reindex(columns=["district", "postcode", "lat", "lon", "date"]))
    ordinary = _are_ordinary(appraisal)
    return appraisal, table.assign(price=prices_of(listings), date=pd.to_datetime(table["date"]), ordinary=ordinary)


def drift_in(appraisal: Appraisal, ads: pd.DataFrame, ignored: Collection[str] = ()) -> Drift:
    """Of any rows of what `valued` gave."""
    kept = ads[ads["ordinary"] & (ads["status"] != "rejected")].sort_values(["date", "listing_id"], na_position="first")
    # Reposts would pass for more evidence than they are.
    homes, priced = (some.drop_duplicates("property_id", keep="last") for some in (kept, kept.dropna(subset="price")))
    shifts = input_shifts(appraisal, homes.index.to_numpy(), ignored) if len(homes) else []
    prices = price_checks(priced, appraisal.pipeline, appraisal.score.level)
    statuses = {status: int((ads["status"] == status).sum()) for status in STATUSES}
    advice, reasons = advise(shifts, prices, _lost(statuses, appraisal.pipeline))
    return Drift(
        drifted=advice != "none",
        advice=advice,
        reasons=reasons,
        model_version=appraisal.pipeline.version,
        checked_at=f"{pd.Timestamp.now('UTC'):%Y-%m-%dT%H:%M:%SZ}",
        ads=len(ads),
        statuses=statuses,
        homes=len(homes),
        seen_in_training=int(homes["seen_in_training"].sum()),
        inputs=shifts,
        prices=prices,
    )


def _are_ordinary(appraisal: Appraisal) -> np.ndarray:
    """Training set aside other deals and currencies, and homes with a flag that it could not learn."""
    listings, scope = appraisal.reading.listings, appraisal.pipeline.scope
    flags = [flag for flag in flags_for(scope.deal) if flag not in appraisal.pipeline.featurizer.numeric]
    odd = appraisal.reading.facts.table[flags].fillna(False).to_numpy(bool).any(axis=1)
    for name, ours in (("deal", scope.deal), ("currency", scope.currency)):
        if ours and name in listings:
            odd |= (listings[name].notna() & (listings[name] != ours)).to_numpy()
    return ~odd


def _lost(statuses: dict[str, int], pipeline: ValuationPipeline) -> dict[str, float]:
    ads, usual = sum(statuses.values()), pipeline.record.unusable_ads / pipeline.record.ads
    return {
        status: statuses[status] / ads
        for status in ("rejected", "refused")
        if statuses[status] / ads >= usual + MANY_LOST
        and stats.binom.sf(statuses[status] - 1, ads, min(1, usual + MANY_LOST / 3)) < OTHER_ALARMS
    }
