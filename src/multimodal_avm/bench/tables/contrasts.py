"""Tables that set one model against another, on the homes that both valued."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from multimodal_avm.bench.splits import Split
from multimodal_avm.bench.studies.ablation import FIELDS, SCORE_ADDED, SCORE_INSTEAD, STEPS
from multimodal_avm.bench.studies.comparison import OURS
from multimodal_avm.bench.studies.robustness import AS_IT_IS, LARGER
from multimodal_avm.config import Config
from multimodal_avm.evaluate.figures import figures
from multimodal_avm.evaluate.significance import ALPHA, benjamini_hochberg, compare, interval

_HOME = ["fold", "ad"]
_UNIFORMITY = ["cod", "prd", "prb"]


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
            rows.append(row | {"seconds": homes.groupby("fold")["seconds"].first().mean()})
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
    def point(homes: pd.DataFrame) -> dict[str, float]:
        losses = homes["loss"].to_numpy()
        low, high = interval(lambda rows: losses[rows].mean(), homes["block"].to_numpy(), seed=seed)
        trained_on = round(homes.groupby("fold")["trained_on"].first().mean())
        return {"trained_on": trained_on, "error": losses.mean(), "error_low": low, "error_high": high}

    rows = [{"split": split, **point(homes)} for (split, _), homes in values.groupby(["split", "model"])]
    return pd.DataFrame(rows).drop_duplicates("trained_on").sort_values("trained_on", ignore_index=True)


def _by_split(values: pd.DataFrame, splits: list[Split]) -> Iterator[tuple[Split, dict[str, pd.DataFrame]]]:
    for split in splits:
        yield (
            split,
            {str(name): homes for name, homes in values[values["split"] == split.name].groupby("model", sort=False)},
        )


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
