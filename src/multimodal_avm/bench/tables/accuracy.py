"""How well each model did: alone, and against another on the homes that both valued.

`values` holds a row for each model and test home.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Split
from multimodal_avm.bench.studies.ablation import FIELDS, SCORE_ADDED, SCORE_INSTEAD, STEPS
from multimodal_avm.bench.studies.comparison import OURS
from multimodal_avm.bench.studies.robustness import AS_IT_IS, LARGER
from multimodal_avm.bench.tables.profile import log_price_per_m2
from multimodal_avm.config import Config
from multimodal_avm.evaluate.figures import figures
from multimodal_avm.evaluate.ratios import RANGES, RATIOS, ratio_figures, ratio_intervals, verdict
from multimodal_avm.evaluate.significance import ALPHA, benjamini_hochberg, compare, interval, moran_of

LEVELS = (0.5, 0.8, 0.9)
_HOME = ["fold", "ad"]
_UNIFORMITY = ["cod", "prd", "prb"]


def judged(homes: pd.DataFrame, level: float) -> dict[str, float]:
    return {**figures(homes, level), "homes": len(homes), "crps": homes["crps"].mean()}


def accuracy(values: pd.DataFrame, level: float, seed: int) -> pd.DataFrame:
    rows = []
    for (split, model), homes in values.groupby(["split", "model"], sort=False):
        found = judged(homes, level) | _error_interval(homes, seed) | {"seconds": _per_fold(homes, "seconds")}
        rows.append({"split": split, "model": model, **found})
    return pd.DataFrame(rows)


def by_fold(values: pd.DataFrame, level: float) -> pd.DataFrame:
    parts = values.groupby(["split", "fold", "model"], sort=False)
    return pd.DataFrame([{"split": s, "fold": f, "model": m, **judged(homes, level)} for (s, f, m), homes in parts])


def ratios(values: pd.DataFrame, seed: int) -> pd.DataFrame:
    rows = []
    for (split, model), homes in values.dropna(subset="value").groupby(["split", "model"], sort=False):
        value, price, blocks = (homes[name].to_numpy() for name in ("value", "price", "block"))
        ends = ratio_intervals(value, price, blocks, seed=seed)
        for name, figure in zip(RATIOS, ratio_figures(value, price), strict=True):
            low, high, (least, most) = ends[f"{name}_low"], ends[f"{name}_high"], RANGES[name]
            found = {"figure": figure, "low": low, "high": high, "least": least, "most": most}
            judgement = verdict(name, figure, low, high)
            rows.append({"split": split, "model": model, "statistic": name, **found, "verdict": judgement})
    return pd.DataFrame(rows)


def calibration(values: pd.DataFrame) -> pd.DataFrame:
    """The share of prices in the central interval of each level."""
    off_centre = 2 * (values["pit"].dropna() - 0.5).abs()
    inside = pd.DataFrame({f"in_{100 * level:.0f}": 100.0 * (off_centre <= level) for level in LEVELS})
    return inside.join(values[["split", "model"]]).groupby(["split", "model"], sort=False).mean().reset_index()


def moran(values: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    if "space" not in sample.channels:
        return pd.DataFrame()
    first = sample.first_ads()
    prices = log_price_per_m2(sample).iloc[first]
    rows = [{"split": "all", "of": prices.name, **moran_of(prices.to_numpy(), sample.points[first])}]
    for (split, model), homes in values.groupby(["split", "model"], sort=False) if len(values) else ():
        once = homes.drop_duplicates("ad")
        found = moran_of(once["residual"].to_numpy(), sample.points[once["ad"]])
        rows.append({"split": split, "of": f"residuals of {model}", **found})
    return pd.DataFrame(rows)


def rivals(values: pd.DataFrame, splits: list[Split], config: Config) -> pd.DataFrame:
    """The gain is ours over each rival."""
    rows = [
        {"split": split.name, "model": OURS, "against": rival, **_contrast(homes, models[OURS], split, config.seed)}
        for split, models in _by_split(values, splits)
        for rival, homes in models.items()
        if rival != OURS
    ]
    if not rows:
        return pd.DataFrame()
    return _with_verdicts(pd.DataFrame(rows), config.backtest.least_gain, "better", "worse")


def ablation(values: pd.DataFrame, costs: pd.DataFrame, splits: list[Split], config: Config) -> pd.DataFrame:
    rows = []
    for split, models in _by_split(values, splits):
        for step in (step for step in (FIELDS, *STEPS.values(), SCORE_ADDED, SCORE_INSTEAD) if step in models):
            homes = models[step]
            against, found = homes["against"].iloc[0], figures(homes)
            row = {"split": split.name, "model": step, "against": against, "homes": len(homes)}
            row |= {**found[["error", "mae", "rmse", "mape", *_UNIFORMITY]], "tail_error": homes["loss"].quantile(0.95)}
            if against:
                row |= _contrast(models[against], homes, split, config.seed)
                row |= (found - figures(models[against]))[_UNIFORMITY].add_suffix("_change").to_dict()
            rows.append(row | {"seconds": _per_fold(homes, "seconds")})
    table = _with_verdicts(pd.DataFrame(rows), config.backtest.least_gain, "adopt", "hurts")
    return table.assign(reading_ms=table["model"].map(costs.set_index("model")["reading_ms"]))


def changes(values: pd.DataFrame, splits: list[Split], seed: int) -> pd.DataFrame:
    """By how many percent each variant's error exceeds that of the model it is a variant of."""
    rows = [
        {"split": split.name, "model": name, "against": against, **_contrast(models[against], homes, split, seed)}
        for split, models in _by_split(values, splits)
        for name, homes in models.items()
        if (against := homes["against"].iloc[0])
    ]
    if not rows:
        return pd.DataFrame()
    table = pd.DataFrame(rows)
    table[["change", "change_low", "change_high"]] = 0 - table[["gain", "gain_high", "gain_low"]].to_numpy()
    return table.drop(columns=["gain", "gain_low", "gain_high", "mae_gain"]).assign(q=benjamini_hochberg(table["p"]))


def stability(values: pd.DataFrame, shap: pd.DataFrame) -> pd.DataFrame:
    """How alike the trees' rankings of their inputs stay, and how many values fall when the area grows."""
    sizes = shap.pivot_table("size", ["fold", "column"], "model", sort=False)
    alike = sizes.groupby("fold").corr("spearman")[AS_IT_IS].groupby("model", sort=False).mean().drop(AS_IT_IS)
    rows = [(f"Spearman's ρ of the inputs' mean |SHAP|, {name}", rho) for name, rho in alike.items()]
    by_model = values.pivot_table("value", _HOME, "model")
    if LARGER in by_model:
        rows.append((f"Values that fall with {LARGER}, %", 100 * (by_model[LARGER] < by_model[AS_IT_IS]).mean()))
    return pd.DataFrame(rows, columns=["check", "figure"])


def learning(values: pd.DataFrame, seed: int) -> pd.DataFrame:
    rows = []
    for (split, _), homes in values.groupby(["split", "model"]):
        point = {"split": split, "trained_on": round(_per_fold(homes, "trained_on")), "error": homes["loss"].mean()}
        rows.append(point | _error_interval(homes, seed))
    return pd.DataFrame(rows).drop_duplicates("trained_on").sort_values("trained_on", ignore_index=True)


def _by_split(values: pd.DataFrame, splits: list[Split]) -> Iterator[tuple[Split, dict[str, pd.DataFrame]]]:
    for split in splits:
        models = values[values["split"] == split.name].groupby("model", sort=False)
        yield split, {str(name): homes for name, homes in models}


def _contrast(before: pd.DataFrame, after: pd.DataFrame, split: Split, seed: int) -> dict[str, float]:
    """A home that was valued several times, as under several shuffles, has the mean of its losses."""
    one, other = (
        side.assign(miss=(side["value"] - side["price"]).abs()).groupby(_HOME)[["loss", "miss"]].mean().dropna()
        for side in (before, after)
    )
    one, other = one.align(other, join="inner")
    if one.empty:
        return {"homes": 0, "gain": np.nan, "p": np.nan}
    blocks = split.blocks[one.index.get_level_values("ad")]
    tested = compare(one["loss"].to_numpy(), other["loss"].to_numpy(), blocks, split.in_time, seed)
    mae_gain = 100 * (one["miss"].mean() - other["miss"].mean()) / max(one["miss"].mean(), 1e-12)
    errors = {"error": other["loss"].mean(), "error_against": one["loss"].mean()}
    return {"homes": len(one), **errors, **tested, "mae_gain": mae_gain}


def _with_verdicts(table: pd.DataFrame, least_gain: float, good: str, bad: str) -> pd.DataFrame:
    gain, p = (column for _, column in table.reindex(columns=["gain", "p"]).items())
    q = benjamini_hochberg(p)
    verdicts = np.select(
        [q.isna(), q >= ALPHA, gain < 0, gain < 100 * least_gain],
        ["", "not significant", bad, f"significant, but under {100 * least_gain:g}%"],
        good,
    )
    return table.assign(q=q, significant=(q < ALPHA) & (gain > 0), verdict=verdicts)


def _error_interval(homes: pd.DataFrame, seed: int) -> dict[str, float]:
    losses, blocks = (homes.dropna(subset="value")[name].to_numpy() for name in ("loss", "block"))
    low, high = interval(lambda rows: losses[rows].mean(), blocks, seed=seed) if len(losses) else (np.nan, np.nan)
    return {"error_low": low, "error_high": high}


def _per_fold(homes: pd.DataFrame, column: str) -> float:
    """The mean of a figure that all the homes of a fold share."""
    return homes.groupby("fold")[column].first().mean()
