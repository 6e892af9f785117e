"""The backtest's report: one page that needs no network, opening with what its tables show in a few sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy import stats

from multimodal_avm.bench.output import plots
from multimodal_avm.bench.output.formats import Shown, number
from multimodal_avm.bench.results import Backtest
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Split, is_large
from multimodal_avm.bench.studies.ablation import FIELDS, STEPS
from multimodal_avm.bench.studies.comparison import OURS
from multimodal_avm.bench.tables import profile
from multimodal_avm.config import Config
from multimodal_avm.evaluate.significance import ALPHA
from multimodal_avm.features.featurizer import MIN_ADS
from multimodal_avm.report.page import render

HISTOGRAMS, MOST_RIVAL_ROWS, MOST_RIVAL_MAPS = 6, 40, 24
RATIO_NAMES = {"median_ratio": "the median ratio", "cod": "COD", "prd": "PRD", "prb": "PRB"}

Plots = dict[str, Any]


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
        is_large=is_large(sample),
        dates=f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}" if len(dates) else "",
        summary=_summary(found, config),
        plots=_data_plots(found, sample) | _comparison_plots(found, sample) | _study_plots(found, config),
        iaao=_iaao(found.ratios),
        blocks={split.name: len(np.unique(split.blocks[np.hstack([f.test for f in split.folds])])) for split in splits},
        shown=Shown.of,
        most_rival_rows=MOST_RIVAL_ROWS,
    )


def _data_plots(found: Backtest, sample: Sample) -> Plots:
    first = sample.first_ads()
    numbers, gaps = profile.numbers_of(sample).iloc[first], profile.gaps_of(sample.table.iloc[first])
    usual, varied = numbers.filter(["area_m2", "year_built", "floor"]), numbers.loc[:, numbers.nunique() > 10]
    leading = dict.fromkeys([*numbers.columns[:2], *usual, *varied, *numbers])
    drawn: Plots = {"histograms": [plots.histogram(numbers[name]) for name in list(leading)[:HISTOGRAMS]]}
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
    prices, points = numbers.iloc[:, 1], sample.points[first]
    if np.isfinite(points[:, 0] + prices).sum() >= MIN_ADS:
        drawn["price_map"] = plots.hexagons(points, prices.to_numpy(), f"Median {prices.name}")
    return drawn


def _comparison_plots(found: Backtest, sample: Sample) -> Plots:
    if found.predictions.empty:
        return {}
    valued = found.predictions.dropna(subset="value")
    valued = valued.assign(residual=100 * np.log(valued["value"] / valued["price"]))
    maps = [(caption, table) for caption, table in found.maps.items() if len(table.dropna())][:MOST_RIVAL_MAPS]
    drawn: Plots = {
        "errors": plots.forest(found.accuracy, found.accuracy["model"], "error", "Error, with its 95% interval", ()),
        "rival_maps": {caption: plots.point_map(table, caption) for caption, table in maps},
        "residual_maps": _residual_maps(valued, sample),
    }
    ours = valued[valued["model"] == OURS]
    if len(main := ours[ours["split"] == found.splits["split"][0]]) > 1:
        drawn["scatter"] = plots.values_against_prices(main)
        drawn["residuals"] = plots.residuals_against_worth(main)
        drawn["boxes"] = plots.error_boxes(ours)
        drawn["pits"] = [plots.pit_histogram(one["pit"], str(s)) for s, one in ours.groupby("split", sort=False)]
    return drawn


def _residual_maps(valued: pd.DataFrame, sample: Sample) -> dict[str, Markup]:
    """Ours on every split and OLS on the main one, all on one scale."""
    points = sample.points[pd.Index(sample.rows).get_indexer(valued["row"])]
    homes = valued.assign(east=points[:, 0], north=points[:, 1])
    is_shown = (homes["model"] == OURS) | ((homes["model"] == "ols") & homes["split"].isin(homes["split"][:1]))
    homes = homes[is_shown].dropna(subset="east")
    reach, label = 2 * homes["residual"].abs().median(), f"Median {plots.RESIDUAL.lower()}"
    return {
        f"{model}, {split} split": plots.hexagons(
            part[["east", "north"]].to_numpy(), part["residual"].to_numpy(), label, reach
        )
        for (split, model), part in homes.groupby(["split", "model"], sort=False)
        if len(part) >= MIN_ADS
    }


def _study_plots(found: Backtest, config: Config) -> Plots:
    drawn: Plots = {}
    if "gain" in found.ablation:
        steps, marks = found.ablation.dropna(subset="gain"), (0, 100 * config.backtest.least_gain)
        drawn["ablation"] = plots.forest(steps, steps["model"], "gain", "Share of the error removed, %", marks)
        chain = found.ablation.drop_duplicates("model")
        if (chain := chain[chain["model"].isin([FIELDS, *STEPS.values()])])["reading_ms"].sum() >= 1:
            drawn["cost"] = plots.error_against_cost(chain)
    for name, labels in (("importance", "group"), ("robustness", "model")):
        if len(table := getattr(found, name)):
            drawn[name] = plots.forest(table, table[labels], "change", "Change in error, %")
    if len(found.learning) > 1:
        drawn["learning"] = plots.learning_curve(found.learning)
    return drawn


def _iaao(ratios: pd.DataFrame) -> list[tuple[str, str, list[tuple[str, str]]]]:
    """For each split and model, each figure with its interval, and its verdict."""
    forms = {"cod": ".1f", "prb": "+.3f"}

    def cell(row: Any) -> tuple[str, str]:
        figure, low, high = (number(one, forms.get(row.statistic, ".3f")) for one in (row.figure, row.low, row.high))
        return f"{figure} ({low} to {high})" if low else figure, row.verdict

    parts = ratios.groupby(["split", "model"], sort=False) if len(ratios) else ()
    return [(split, model, [cell(row) for row in part.itertuples()]) for (split, model), part in parts]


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
