"""How well each model of the comparison did. `values` holds a row for each model and test home."""

import numpy as np
import pandas as pd

from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.tables.profile import log_price_per_m2
from multimodal_avm.evaluate.figures import figures
from multimodal_avm.evaluate.ratios import RANGES, RATIOS, ratio_figures, verdict
from multimodal_avm.evaluate.significance import interval, moran_of

LEVELS = (0.5, 0.8, 0.9)


def judged(homes: pd.DataFrame, level: float) -> dict[str, float]:
    return {**figures(homes, level), "homes": len(homes), "crps": homes["crps"].mean()}


def accuracy(values: pd.DataFrame, level: float, seed: int) -> pd.DataFrame:
    rows = []
    for (split, model), homes in values.groupby(["split", "model"], sort=False):
        valued = homes.dropna(subset="value")
        low, high = _mean_between(valued["loss"].to_numpy(), valued["block"].to_numpy(), seed)
        seconds = homes.groupby("fold")["seconds"].first().mean()
        found = judged(homes, level) | {"error_low": low, "error_high": high, "seconds": seconds}
        rows.append({"split": split, "model": model, **found})
    return pd.DataFrame(rows)


def by_fold(values: pd.DataFrame, level: float) -> pd.DataFrame:
    parts = values.groupby(["split", "fold", "model"], sort=False)
    return pd.DataFrame([{"split": s, "fold": f, "model": m, **judged(homes, level)} for (s, f, m), homes in parts])


def ratios(values: pd.DataFrame, seed: int) -> pd.DataFrame:
    rows = []
    for (split, model), homes in values.dropna(subset="value").groupby(["split", "model"], sort=False):
        for name, (figure, low, high) in ratios_between(homes, seed).items():
            least, most = RANGES[name]
            found = {"figure": figure, "low": low, "high": high, "least": least, "most": most}
            judgement = verdict(name, figure, low, high)
            rows.append({"split": split, "model": model, "statistic": name, **found, "verdict": judgement})
    return pd.DataFrame(rows)


def ratios_between(homes: pd.DataFrame, seed: int, resamples: int = 1000) -> dict[str, np.ndarray]:
    """Each of the IAAO's figures, and the two ends of its interval."""
    value, price, blocks = (homes[name].to_numpy() for name in ("value", "price", "block"))
    ends = interval(lambda rows: ratio_figures(value[rows], price[rows]), blocks, resamples, seed)
    return dict(zip(RATIOS, np.vstack([ratio_figures(value, price), ends]).T, strict=True))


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


def _mean_between(losses: np.ndarray, blocks: np.ndarray, seed: int) -> np.ndarray:
    return interval(lambda rows: losses[rows].mean(), blocks, seed=seed) if len(losses) else np.full(2, np.nan)
