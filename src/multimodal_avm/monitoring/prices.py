"""Holds a model's values against known prices: which ads to judge on, and how they fare by month and by zone."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.evaluate.figures import figures, zones_of
from multimodal_avm.model.pipeline import ValuationPipeline

MAX_ADS = 50_000  # more would change no verdict
# An ad is valued at its own date and with no discount, as its price stands.
AS_PRICED: dict[str, Any] = {"as_of": None, "asking_discount": 0}
FAR_OFF = np.log(10)  # a price this far from its value is a placeholder, a rent or a slip

MIN_HOMES = 10
MAX_MONTHS = 36
TRIMMED = 0.2  # of each tail, as asking prices have wild ones
# As with inputs, an alarm takes a large change that is beyond chance. The chances are for all groups together.
LEVEL_ALARMS, OTHER_ALARMS = 0.01, 0.001
LARGE_SHIFT = {"all": 0.05, "month": 0.07, "zone": 0.10}  # in logs; a zone's is measured from that of all
LARGE_SHORTFALL = {"all": 0.05, "month": 0.10, "zone": 0.20}  # of coverage
LARGE_RISE = 1.25  # times the validation error


def draws_of(listings: pd.DataFrame, salt: str = "") -> np.ndarray:
    """For each ad a number from 0 to 1 that is as good as random, and the same in every file and process."""
    return pd.util.hash_array((salt + listings["listing_id"]).to_numpy(object), categorize=False) / 2.0**64


def sample_rows(listings: pd.DataFrame, count: int, priced_first: bool = False) -> np.ndarray:
    """At most `count` rows, whatever the order of the file."""
    keys = draws_of(listings) + (priced_first & np.isnan(prices_of(listings)))
    return np.sort(np.argsort(keys, kind="stable")[:count])


def prices_of(listings: pd.DataFrame) -> np.ndarray:
    return listings["price"].to_numpy() if "price" in listings else np.full(len(listings), np.nan)


@dataclass
class Outcome:
    group: str
    homes: int
    shift: float  # how far prices lie above values, %
    margin: float | None  # of the shift, at 95%
    error: float
    coverage: float
    cod: float | None
    prb: float | None
    alarms: list[str] = field(default_factory=list)  # level, coverage, error


@dataclass
class PriceCheck:
    whole: Outcome
    months: list[Outcome]
    zones: list[Outcome]
    validation_error: float
    error_after_shift: float  # what would be left if every value moved by the shift
    level: float  # of the intervals, %
    left_out: int  # homes whose price is no market price


def price_checks(homes: pd.DataFrame, pipeline: ValuationPipeline, level: float) -> PriceCheck | None:
    """`homes` has `price`, `value`, `low`, `high`, `date` and a place. None, if too few have a price and a value."""
    homes = homes.assign(off=np.log(homes["price"] / homes["value"])).dropna(subset="off")
    priced, homes = len(homes), homes[(homes["off"] - homes["off"].median()).abs() < FAR_OFF]
    if len(homes) < MIN_HOMES:
        return None
    taught, calibrated = int(pipeline.homes["price"].count()), len(pipeline.ensemble.intervals.scores)

    def outcomes(way: str, labels: pd.Series, usual: float = 0) -> list[Outcome]:
        groups = list(homes.groupby(labels, observed=True))[-MAX_MONTHS:]
        tests = max(1, sum(len(part) >= MIN_HOMES for _, part in groups))
        found = []
        for label, part in groups:
            # The model's own level is only as sure as its training homes made it, and a zone has had its share.
            peers = taught * (len(part) / len(homes) if way == "zone" else 1)
            outcome, shift, level_chance = _outcome(str(label), part, peers, usual)
            inside = round(outcome.coverage / 100 * len(part))
            cover_chance = stats.betabinom.cdf(inside, len(part), level * calibrated, (1 - level) * calibrated)
            allowed = LEVEL_ALARMS if way == "all" else OTHER_ALARMS / tests
            if len(part) >= MIN_HOMES and abs(shift) >= LARGE_SHIFT[way] and level_chance < allowed:
                outcome.alarms.append("level")
            if level - inside / len(part) >= LARGE_SHORTFALL[way] and cover_chance < OTHER_ALARMS / tests:
                outcome.alarms.append("coverage")
            found.append(outcome)
        return found

    [whole], expected = outcomes("all", pd.Series("all", homes.index)), pipeline.record.figures["error"]
    usual = np.log1p(whole.shift / 100)
    left = 100 * (homes["off"] - usual).abs()
    rise = (left.mean() - expected) / (left.std() * np.sqrt(1 / len(left) + 1 / calibrated) + 1e-12)
    if left.mean() >= LARGE_RISE * expected and stats.t.sf(rise, len(left) - 1) < OTHER_ALARMS:
        whole.alarms.append("error")
    months, zones = outcomes("month", homes["date"].dt.strftime("%Y-%m")), outcomes("zone", zones_of(homes), usual)
    zones = zones if len(zones) > 1 else []
    return PriceCheck(whole, months, zones, expected, float(left.mean()), 100 * level, priced - len(homes))


def _outcome(group: str, homes: pd.DataFrame, peers: float, usual: float) -> tuple[Outcome, float, float]:
    """With its shift less the `usual`, in logs, and the chance of that by Tukey and McLaughlin's test."""
    off, found = np.sort(homes["off"].to_numpy()), figures(homes)
    cut = int(TRIMMED * len(off))
    middle = off[cut : len(off) - cut]
    shift, margin, chance = float(middle.mean()), None, 1.0
    if len(middle) > 2:
        spread = off.clip(middle[0], middle[-1]).std(ddof=1) * len(off) / len(middle)
        doubt = spread * np.sqrt(1 / len(off) + 1 / peers) + 1e-12
        chance = float(2 * stats.t.sf(abs(shift - usual) / doubt, len(middle) - 1))
        margin = float(100 * np.exp(shift) * doubt * stats.t.isf(0.025, len(middle) - 1))
    cod, prb = (None if np.isnan(found[name]) else float(found[name]) for name in ("cod", "prb"))
    percent = float(100 * np.expm1(shift))
    return Outcome(group, len(off), percent, margin, found["error"], found["coverage"], cod, prb), shift - usual, chance
