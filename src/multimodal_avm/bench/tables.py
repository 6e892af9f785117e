"""How well each model did: alone, against another on the homes that both valued, and by group.

`values` holds a row for each model and test home.
"""

from collections.abc import Callable
from itertools import compress

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.bench.comparison import OURS
from multimodal_avm.bench.profile import log_price_per_m2
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.sensitivity import AS_IT_IS, LARGER
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.evaluate.figures import MIN_GROUP, figures, groups_of, subgroups
from multimodal_avm.evaluate.ratios import RANGES, RATIOS, ratio_figures, ratio_intervals, verdict
from multimodal_avm.evaluate.significance import (
    ALPHA,
    benjamini_hochberg,
    compare,
    difference_of_means,
    interval,
    moran_of,
)
from multimodal_avm.frames import vector_columns
from multimodal_avm.ingest import conventions_of, source_of
from multimodal_avm.text.masking.contacts import redact

LEVELS = (0.5, 0.8, 0.9)
MOST_NAMED_GROUPS, GROUP_RESAMPLES = 100, 200
GROUP_NAMES = {"property_type": "type", "area_m2": "size", "year_built": "year built", "price band": "price"}
_HOME, _MODEL, _PAIR = ["fold", "ad"], ["split", "model"], ["split", "model", "against"]
_UNIFORMITY = ["cod", "prd", "prb"]

Row = dict[str, float]


def accuracy(values: pd.DataFrame, level: float, seed: int) -> pd.DataFrame:
    def row(homes: pd.DataFrame) -> Row:
        return _figures(homes, level) | _error_interval(homes, seed) | {"seconds": _per_fold(homes, "seconds")}

    return _rows_by(values, _MODEL, row)


def by_fold(values: pd.DataFrame, level: float) -> pd.DataFrame:
    return _rows_by(values, ["split", "fold", "model"], lambda homes: _figures(homes, level))


def ratios(values: pd.DataFrame, seed: int) -> pd.DataFrame:
    rows = []
    for (split, model), homes in values.dropna(subset="value").groupby(_MODEL, sort=False):
        value, price, blocks = (homes[name].to_numpy() for name in ("value", "price", "block"))
        ends = ratio_intervals(value, price, blocks, seed=seed)
        for name, figure in zip(RATIOS, ratio_figures(value, price), strict=True):
            found = figure, ends[f"{name}_low"], ends[f"{name}_high"]
            rows.append((split, model, name, *found, *RANGES[name], verdict(name, *found)))
    return pd.DataFrame(rows, columns=[*_MODEL, "statistic", "figure", "low", "high", "least", "most", "verdict"])


def calibration(values: pd.DataFrame) -> pd.DataFrame:
    """The share of prices in the central interval of each level."""
    off_centre = 2 * (values["pit"].dropna() - 0.5).abs()
    inside = pd.DataFrame({f"in_{100 * level:.0f}": 100.0 * (off_centre <= level) for level in LEVELS})
    return inside.join(values[_MODEL]).groupby(_MODEL, sort=False).mean().reset_index()


def moran(values: pd.DataFrame | None, sample: Sample) -> pd.DataFrame:
    if "space" not in sample.channels:
        return pd.DataFrame()
    first = sample.first_ads()
    prices = log_price_per_m2(sample).iloc[first]
    rows = [{"split": "all", "of": prices.name, **moran_of(prices.to_numpy(), sample.points[first])}]
    for (split, model), homes in () if values is None else values.groupby(_MODEL, sort=False):
        once = homes.drop_duplicates("ad")
        found = moran_of(once["residual"].to_numpy(), sample.points[once["ad"]])
        rows.append({"split": split, "of": f"residuals of {model}", **found})
    return pd.DataFrame(rows)


def rivals(values: pd.DataFrame, config: Config) -> pd.DataFrame:
    """The gain is ours over each rival."""
    pairs = values.assign(model=OURS, against=values["model"].replace(OURS, ""))
    return _with_verdicts(_paired(values, pairs, config.seed), config.backtest.least_gain, "better", "worse")


def ablation(values: pd.DataFrame, costs: pd.DataFrame, config: Config) -> pd.DataFrame:
    def row(homes: pd.DataFrame) -> Row:
        found = {"homes": len(homes), **figures(homes)[["error", "mae", "rmse", "mape", *_UNIFORMITY]]}
        return found | {"tail_error": homes["loss"].quantile(0.95), "seconds": _per_fold(homes, "seconds")}

    table = _rows_by(values, _PAIR, row)
    if len(tests := _paired(values, table, config.seed)):
        before = table.set_index(_MODEL).reindex(table[["split", "against"]])
        moved = table[_UNIFORMITY] - before[_UNIFORMITY].to_numpy()
        table = table.merge(tests.drop(columns=["homes", "error"]), "left").join(moved.add_suffix("_change"))
    table = _with_verdicts(table, config.backtest.least_gain, "adopt", "hurts")
    return table.assign(reading_ms=table["model"].map(costs.set_index("model")["reading_ms"]))


def changes(values: pd.DataFrame, seed: int) -> pd.DataFrame:
    """By how many percent each variant's error exceeds that of the model it is a variant of."""
    if (table := _paired(values, values, seed)).empty:
        return table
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
    def row(homes: pd.DataFrame) -> Row:
        point = {"trained_on": round(_per_fold(homes, "trained_on")), "error": homes["loss"].mean()}
        return point | _error_interval(homes, seed)

    table = _rows_by(values, _MODEL, row).drop(columns="model")
    return table.drop_duplicates("trained_on").sort_values("trained_on", ignore_index=True)


def named_columns(listings: pd.DataFrame, names: tuple[str, ...]) -> dict[str, str]:
    """Each name that the user gave, as the file's header or as ours, and its column."""
    unusable = ("photos", "title", "description", *vector_columns(listings))
    usable = [name for name in listings if not name.startswith("_") and name not in unusable]
    known = {header.casefold(): name for header, name in conventions_of(listings).columns.items() if name in usable}
    known |= {name.casefold(): name for name in usable}
    if unknown := [name for name in names if name.casefold() not in known]:
        source = source_of(listings)
        raise InputError(f"{source}: no column {unknown[0]!r} to test for bias by; there are {', '.join(usable[:50])}")
    return {name: known[name.casefold()] for name in names}


def groups(values: pd.DataFrame, sample: Sample, named: dict[str, str], config: Config) -> pd.DataFrame:
    """The bias test, of one split's `values`. Each model's tests are corrected as one family."""
    tables = []
    for model, homes in values.groupby("model", sort=False):
        homes = homes.reset_index(drop=True)
        ads, traits = (table.iloc[homes["ad"]].reset_index(drop=True) for table in (sample.ads, sample.table))
        ways = subgroups(traits.assign(price=homes["price"], value=homes["value"].fillna(homes["price"])))
        ways = {GROUP_NAMES.get(name, name): labels for name, labels in ways.items()}
        ways["value"] = groups_of(homes["value"].round())
        ways |= {name: groups_of(ads[column], most=MOST_NAMED_GROUPS) for name, column in named.items()}
        rows = [
            {"split": homes["split"][0], "model": model, "by": way, "group": redact(label)}
            | _group(homes, (labels == label).to_numpy(), config)
            for way, labels in ways.items()
            for label in labels.cat.remove_unused_categories().cat.categories
        ]
        tables += [_with_group_verdicts(pd.DataFrame(rows))] if rows else []
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _group(homes: pd.DataFrame, is_in: np.ndarray, config: Config) -> Row:
    found, is_valued = _figures(homes[is_in], config.score.level), homes["value"].notna().to_numpy()
    found |= dict.fromkeys(("level_gap", "level_p", "error_gap", "error_p", "coverage_p"), np.nan)
    valued, is_in = homes[is_valued], is_in[is_valued]
    if min(is_in.sum(), (~is_in).sum()) >= MIN_GROUP:
        for name, column in (("level", "residual"), ("error", "loss")):
            gap, p = difference_of_means(valued[column].to_numpy(), is_in, valued["block"].to_numpy())
            found |= {f"{name}_gap": gap, f"{name}_p": p}
        inside = valued["price"].between(valued["low"], valued["high"])
        usual = min(config.score.level, inside.mean())  # a shortfall that all share is no group's own
        found["coverage_p"] = min(1, 2 * stats.binom.cdf(inside[is_in].sum(), is_in.sum(), usual))
        value, price, blocks = (valued[name].to_numpy()[is_in] for name in ("value", "price", "block"))
        found |= ratio_intervals(value, price, blocks, GROUP_RESAMPLES, config.seed)
    return found


def _with_group_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    tests = table[["level_p", "error_p", "coverage_p"]]
    q = benjamini_hochberg(pd.Series(tests.to_numpy().ravel())).to_numpy().reshape(tests.shape)
    table[["level_q", "error_q", "coverage_q"]] = q
    level, error, coverage = (q < ALPHA).T
    found = {
        "valued higher": level & (table["level_gap"] > 0),
        "valued lower": level & (table["level_gap"] < 0),
        "larger errors": error & (table["error_gap"] > 0),
        "less coverage": coverage,
        "not tested": table["level_p"].isna(),
    }
    return table.assign(verdict=[", ".join(compress(found, holds)) for holds in zip(*found.values(), strict=True)])


def _rows_by(values: pd.DataFrame, keys: list[str], row: Callable[[pd.DataFrame], Row]) -> pd.DataFrame:
    parts = values.groupby(keys, sort=False)
    return pd.DataFrame([dict(zip(keys, key, strict=True)) | row(homes) for key, homes in parts])


def _figures(homes: pd.DataFrame, level: float) -> Row:
    return {**figures(homes, level), "homes": len(homes), "crps": homes["crps"].mean()}


def _paired(values: pd.DataFrame, pairs: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A test for each `split` and `model` of the pairs that names another to set it `against`.

    A home that was valued several times, as under several shuffles, has the mean of its losses.
    """
    misses = values.assign(miss=(values["value"] - values["price"]).abs())
    losses = misses.groupby([*_MODEL, *_HOME])[["loss", "miss", "block", "in_time"]].mean()

    def row(pair: pd.DataFrame) -> Row:
        split, model, against = pair[_PAIR].iloc[0]
        before, after = losses.loc[split, against].dropna().align(losses.loc[split, model].dropna(), join="inner")
        if before.empty:
            return {"homes": 0, "gain": np.nan, "p": np.nan}
        blocks, in_time = before["block"].to_numpy(), before["in_time"].any()
        tested = compare(before["loss"].to_numpy(), after["loss"].to_numpy(), blocks, in_time, seed)
        mae_gain = 100 * (before["miss"].mean() - after["miss"].mean()) / max(before["miss"].mean(), 1e-12)
        errors = {"error": after["loss"].mean(), "error_against": before["loss"].mean()}
        return {"homes": len(before), **errors, **tested, "mae_gain": mae_gain}

    return _rows_by(pairs[pairs["against"] != ""], _PAIR, row)


def _with_verdicts(table: pd.DataFrame, least_gain: float, good: str, bad: str) -> pd.DataFrame:
    gain, p = (column for _, column in table.reindex(columns=["gain", "p"]).items())
    q = benjamini_hochberg(p)
    verdicts = np.select(
        [q.isna(), q >= ALPHA, gain < 0, gain < 100 * least_gain],
        ["", "not significant", bad, f"significant, but under {100 * least_gain:g}%"],
        good,
    )
    return table.assign(q=q, significant=(q < ALPHA) & (gain > 0), verdict=verdicts)


def _error_interval(homes: pd.DataFrame, seed: int) -> Row:
    losses, blocks = (homes.dropna(subset="value")[name].to_numpy() for name in ("loss", "block"))
    low, high = interval(lambda rows: losses[rows].mean(), blocks, seed=seed) if len(losses) else (np.nan, np.nan)
    return {"error_low": low, "error_high": high}


def _per_fold(homes: pd.DataFrame, column: str) -> float:
    """The mean of a figure that all the homes of a fold share."""
    return homes.groupby("fold")[column].first().mean()
