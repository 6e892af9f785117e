"""Whether a challenger is worse than the champion, on homes that are a fair test of both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr

from multimodal_avm.avm import AVM
from multimodal_avm.config import GatesConfig
from multimodal_avm.evaluate.figures import MIN_GROUP, TRAITS, subgroups
from multimodal_avm.evaluate.ratios import RANGES, RATIOS, ratio_figures
from multimodal_avm.evaluate.significance import resamples
from multimodal_avm.features.featurizer import days_of
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.monitoring.prices import AS_PRICED, FAR_OFF, prices_of

SIDES = ("champion", "challenger")
OTHER_HOME = np.log(1.25)  # between the areas of two ads with one id: files often number their rows from 1

# A gate breaks when a figure is past its limit and chance is less likely than this to have made it the worse one.
# A challenger gets no benefit of the doubt on error and COD. A trial is judged many times, so it takes more proof.
TO_PROMOTE = {"error": np.inf, "cod": np.inf, "prb": 0.05, "coverage": 0.05, "valued": 0.05, "subgroup": 0.05}
TO_ROLL_BACK = dict.fromkeys(TO_PROMOTE, 0.001)
RESAMPLES = 200


def paired(models: tuple[AVM, AVM], listings: tuple[pd.DataFrame, pd.DataFrame]) -> pd.DataFrame:
    """One row an ad. Each of SIDES gets the same ads, as it reads them."""
    ads = listings[0].reset_index(drop=True)
    pairs = ads[[name for name in ("listing_id", "date", *TRAITS) if name in ads]].assign(price=prices_of(ads))
    pairs["learned"] = False
    for side, model, own in zip(SIDES, models, listings, strict=True):
        values = model.appraise(own.reset_index(drop=True), **AS_PRICED).values
        pairs[[f"{side}_{name}" for name in ("value", "low", "high")]] = values[["value", "low", "high"]]
        pairs[f"{side}_level"], pairs[f"{side}_home"] = model.settings.score.level, values["property_id"]
        pairs["learned"] |= values["seen_in_training"] | _named_in(model.pipeline, ads)
    return pairs


def fair(pairs: pd.DataFrame) -> pd.DataFrame:
    """The latest ad of each home that neither model learned from, if it has a market price and either values it."""
    learned = pairs["learned"].to_numpy(bool, copy=True)
    for side in SIDES:  # a repost may be known by its twin alone
        learned |= pairs[f"{side}_home"].isin(pairs[f"{side}_home"][learned]).to_numpy()
    off = np.log(pairs[[f"{side}_value" for side in SIDES]].div(pairs["price"], axis=0)).abs().min(axis=1)
    kept = pairs[~learned & (off < FAR_OFF)]
    kept = kept.sort_values([name for name in ("date", "listing_id", "price") if name in kept], na_position="first")
    return kept.drop_duplicates("champion_home", keep="last").reset_index(drop=True)


def _named_in(pipeline: ValuationPipeline, ads: pd.DataFrame) -> np.ndarray:
    """What the matcher can miss: a training ad that was rewritten under its id, and a recalibration's ads."""
    rows = pipeline.rows_of(pipeline.ads["home"].to_numpy())
    taught = pipeline.ads[rows >= 0].assign(area_m2=pipeline.homes["area_m2"].to_numpy()[rows[rows >= 0]])
    areas = taught.drop_duplicates("listing_id").set_index("listing_id")["area_m2"]
    apart = np.abs(np.log(ads["listing_id"].map(areas).astype(float) / ads.get("area_m2", np.nan))) > OTHER_HOME
    named = (ads["listing_id"].isin(areas.index) & ~apart) | ads["listing_id"].isin(pipeline.record.recalibrated_on)
    return (named | (days_of(ads) <= pipeline.record.recalibrated_until)).to_numpy()


@dataclass
class Gate:
    name: str
    champion: float
    challenger: float
    limit: float
    outcome: Literal["passed", "within chance", "broken"]

    def __str__(self) -> str:
        return f"{self.name} {self.challenger:.3g} against {self.champion:.3g}"


@dataclass
class Verdict:
    ads: int
    homes: int  # that were a fair test
    gap: float | None  # the median distance between the two models' values, %, over all the ads
    gates: list[Gate]  # none, if the homes were too few

    @property
    def broken(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.outcome == "broken"]

    def __str__(self) -> str:
        shown = self.broken or self.gates[:1]
        return f"{'broken' if self.broken else 'passed'} on {self.homes:,} homes: {'; '.join(map(str, shown))}"


def judge(pairs: pd.DataFrame, config: GatesConfig, doubt: dict[str, float] = TO_PROMOTE) -> Verdict:
    homes, gaps = fair(pairs), (pairs["challenger_value"] / pairs["champion_value"] - 1).abs().dropna()
    verdict = Verdict(len(pairs), len(homes), 100 * float(gaps.median()) if len(gaps) else None, [])
    if len(homes) < config.min_homes:
        return verdict

    def gate(name: str, figures: np.ndarray, limit: float, is_past: bool, chance: Callable[[], float]) -> Gate:
        found = Gate(name, float(figures[0]), float(figures[1]), float(limit), "passed")
        if is_past:
            found.outcome = "broken" if chance() < doubt[name.split()[0]] else "within chance"
        return found

    valued = ~np.isnan(_both(homes, "value"))
    shares = 100 * valued.mean(axis=1)
    least = shares[0] - 100 * config.valued
    verdict.gates = [gate("valued", shares, least, shares[1] < least, lambda: _chance_of_rise(-1.0 * valued))]
    if (shared := valued.all(axis=0)).sum() >= MIN_GROUP:
        verdict.gates[:0] = [gate(*measured) for measured in _measures(homes[shared], config)]
    elif not verdict.broken:  # each values homes that the other refuses
        verdict.homes, verdict.gates = int(shared.sum()), []
    return verdict


Measure = tuple[str, np.ndarray, float, bool, Callable[[], float]]


def _measures(homes: pd.DataFrame, config: GatesConfig) -> Iterator[Measure]:
    """Each gate's name, both figures, its limit, whether that is passed, and the chance of so bad a figure by luck."""
    price, values = homes["price"].to_numpy(), _both(homes, "value")
    errors = 100 * np.abs(np.log(values / price))
    yield _error("error", errors, config.error, 1)

    def ratios(rows: np.ndarray | slice) -> np.ndarray:
        return np.array([ratio_figures(value[rows], price[rows]) for value in values])

    @cache
    def chances() -> np.ndarray:
        rises = [np.diff(np.abs(ratios(rows)), axis=0)[0] for rows in resamples(np.arange(len(price)), RESAMPLES)]
        return ndtr(-np.diff(np.abs(found), axis=0)[0] / (np.nanstd(rises, axis=0) + 1e-12))

    found = ratios(slice(None))
    cod, prb = (np.nan_to_num(found[:, RATIOS.index(name)]) for name in ("cod", "prb"))
    most = cod[0] * (1 + config.cod)
    yield "cod", cod, most, cod[1] > most, lambda: chances()[RATIOS.index("cod")]
    most = max(abs(prb[0]), RANGES["prb"][1]) + config.prb
    yield "prb", prb, most, abs(prb[1]) > most, lambda: chances()[RATIOS.index("prb")]

    inside, levels = (_both(homes, "low") <= price) & (price <= _both(homes, "high")), _both(homes, "level")
    shares, shortfalls = 100 * inside.mean(axis=1), levels - inside
    least = 100 * (levels[1].mean() - max(shortfalls[0].mean(), 0) - config.coverage)
    yield "coverage", shares, least, shares[1] < least, lambda: _chance_of_rise(shortfalls)

    groups = {
        f"subgroup ({way}: {label})": rows
        for way, labels in subgroups(homes.assign(value=np.sqrt(values.prod(axis=0)))).items()
        for label, rows in labels.groupby(labels, observed=True).indices.items()
        if len(rows) >= MIN_GROUP
    }
    measures = [_error(name, errors[:, rows], config.subgroup, len(groups)) for name, rows in groups.items()]
    if measures:
        yield min(measures, key=lambda measure: (not measure[3], measure[4]()))


def _error(name: str, errors: np.ndarray, allowed: float, tests: int) -> Measure:
    means = errors.mean(axis=1)
    most = means[0] * (1 + allowed)
    return name, means, most, means[1] > most, lambda: tests * _chance_of_rise(errors)


def _chance_of_rise(both: np.ndarray) -> float:
    """The one-sided paired t-test."""
    rises = both[1] - both[0]
    return float(stdtr(len(rises) - 1, -rises.mean() * np.sqrt(len(rises)) / (rises.std(ddof=1) + 1e-12)))


def _both(homes: pd.DataFrame, name: str) -> np.ndarray:
    return homes[[f"{side}_{name}" for side in SIDES]].to_numpy(float).T
