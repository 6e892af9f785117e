"""From what has moved to what should be done about it."""

from collections.abc import Iterator
from typing import Literal

from multimodal_avm.ops.drift.prices import Outcome, Prices
from multimodal_avm.ops.drift.shifts import Shift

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


def advise(shifts: list[Shift], prices: Prices | None, lost: dict[str, float]) -> tuple[Advice, list[str]]:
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


def _times(prices: Prices) -> float:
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


def _off(prices: Prices) -> Iterator[str]:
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
