"""The backtest's report: one page that needs no network, opening with what its tables show in a few sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.bench import profile
from multimodal_avm.bench.comparison import OURS
from multimodal_avm.bench.output import plots
from multimodal_avm.bench.output.formats import FormattedTable, ranged
from multimodal_avm.bench.results import Backtest
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Split
from multimodal_avm.config import Config
from multimodal_avm.evaluate.significance import ALPHA
from multimodal_avm.features.featurizer import MIN_ADS
from multimodal_avm.report.page import render

HISTOGRAMS = 6
RATIO_NAMES = {"median_ratio": "the median ratio", "cod": "COD", "prd": "PRD", "prb": "PRB"}


def report(found: Backtest, splits: list[Split], sample: Sample, config: Config, record: dict[str, Any]) -> str:
    dates = pd.to_datetime(sample.days, unit="D").dropna()
    return render(
        "backtest.html",
        found=found,
        splits=splits,
        sample=sample,
        config=config,
        record=record,
        ours=OURS,
        homes=len(sample.first_ads()),
        dates=f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}" if len(dates) else "",
        summary=_summary(found, config),
        plots=plots,
        drawn=_data_plots(found, sample),
        valued=_valued(found.predictions, sample) if len(found.predictions) else None,
        blocks={split.name: len(np.unique(split.blocks[np.hstack([f.test for f in split.folds])])) for split in splits},
        shown=FormattedTable.of,
        ranged=ranged,
    )


def _data_plots(found: Backtest, sample: Sample) -> dict[str, Any]:
    first = sample.first_ads()
    numbers, gaps = profile.numbers_of(sample).iloc[first], profile.gaps_of(sample.table.iloc[first])
    usual, varied = numbers.filter(["area_m2", "year_built", "floor"]), numbers.loc[:, numbers.nunique() > 10]
    leading = dict.fromkeys([*numbers.columns[:2], *usual, *varied, *numbers])
    drawn: dict[str, Any] = {"histograms": [plots.histogram(numbers[name]) for name in list(leading)[:HISTOGRAMS]]}
    if len(found.collinearity):
        ranked = numbers[found.collinearity["column"]].rank().corr()
        drawn["correlations"] = plots.heatmap(ranked, 1, "Spearman's ρ")
    if (gaps := gaps.loc[:, gaps.sum() >= MIN_ADS]).shape[1] > 1:
        drawn["gaps"] = plots.heatmap(gaps.corr(), 1, "Correlation of being missing")
    if len(balance := found.balance):
        smd = balance.assign(fold=balance["split"] + " " + balance["fold"]).pivot_table(
            "smd", "column", "fold", sort=False
        )
        drawn["balance"] = plots.heatmap(smd.loc[smd.abs().max(axis=1).sort_values().index[::-1]], 0.5, "SMD")
    placed = pd.DataFrame(sample.points[first], numbers.index, ["east", "north"]).assign(price=numbers.iloc[:, 1])
    if len(placed := placed.dropna()) >= MIN_ADS:
        drawn["price_map"] = plots.hexagons(placed, "price", f"Median {numbers.columns[1]}")
    return drawn


def _valued(predictions: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """Those with a value, with their residuals and places."""
    east, north = sample.points[pd.Index(sample.rows).get_indexer(predictions["row"])].T
    residuals = 100 * np.log(predictions["value"] / predictions["price"])
    return predictions.assign(east=east, north=north, residual=residuals).dropna(subset="value")


def _summary(found: Backtest, config: Config) -> list[str]:
    if found.splits.empty:
        return ["The ads support no split, so this report holds only their profile."]
    main = found.splits["split"][0]
    return [*_comparison(found, main, config.score.level), *_fairness(found, main), *_channels(found.ablation, main)]


def _comparison(found: Backtest, main: str, level: float) -> Iterator[str]:
    if len(found.rivals) and len(rivals := found.rivals[found.rivals["split"] == main].dropna(subset="gain")):
        best = rivals.loc[rivals["gain"].idxmin()]
        yield (
            f"The closest rival on the {main} split is {best['against']}. The error of {OURS} is "
            f"{abs(best['gain']):.1f}% {'lower' if best['gain'] > 0 else 'higher'}, "
            f"which is {'' if best['q'] < ALPHA else 'not '}significant."
        )
    if len(found.accuracy):
        for row in found.accuracy[found.accuracy["model"] == OURS].dropna(subset="coverage").itertuples():
            if row.coverage / 100 < stats.binom.ppf(ALPHA / 2, row.homes, level) / row.homes - 0.005:
                held = f"hold only {row.coverage:.1f}% of prices"
                yield f"The {100 * level:g}% intervals {held} on the {row.split} split."


def _fairness(found: Backtest, main: str) -> Iterator[str]:
    if len(found.ratios):
        ours = found.ratios[(found.ratios["model"] == OURS) & (found.ratios["split"] == main)]
        outside = [
            f"{RATIO_NAMES[row.statistic]}, at {row.figure:.3g}, is outside its range"
            + ", though not significantly" * (row.verdict != "fails")
            for row in ours.itertuples()
            if row.verdict in ("fails", "unclear")
        ]
        yield f"IAAO, on the {main} split: {'; '.join(outside) or 'all four figures are within their ranges'}."
    if len(found.groups):
        tested = found.groups[(found.groups["model"] == OURS) & found.groups["level_p"].notna()]
        tested = tested[tested["by"] != "price"]  # PRB has spoken for it
        flagged = tested[tested["level_q"] < ALPHA]
        if len(flagged):
            worst = flagged.loc[flagged["level_gap"].abs().idxmax()]
            yield (
                f"Price bands aside, of {len(tested)} groups tested, {len(flagged)} are valued significantly "
                f"above or below the rest. The widest gap is {worst['level_gap']:+.1f}%, "
                f"for {worst['by']} {worst['group']}."
            )
        elif len(tested):
            yield f"Price bands aside, none of {len(tested)} groups is valued significantly above or below the rest."
        for row in tested[tested["coverage_q"] < ALPHA].nsmallest(1, "coverage").itertuples():
            yield f"Intervals are too narrow for {row.by} {row.group}, where they hold {row.coverage:.1f}% of prices."


def _channels(ablation: pd.DataFrame, main: str) -> Iterator[str]:
    if "gain" in ablation:
        steps = ablation[(ablation["split"] == main) & ablation["model"].str.startswith("plus ")].dropna(subset="gain")
        said = [f"{row.model.removeprefix('plus ')} {row.gain:+.1f}% ({row.verdict})" for row in steps.itertuples()]
        yield f"Share of the error that each channel removes, on the {main} split: {'; '.join(said)}."
