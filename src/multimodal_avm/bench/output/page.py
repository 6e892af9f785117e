"""The backtest's report: one page that needs no network."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from multimodal_avm.bench.output import data_plots, model_plots
from multimodal_avm.bench.output.formats import Shown, number
from multimodal_avm.bench.output.summary import summary
from multimodal_avm.bench.results import Backtest
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Split, is_large
from multimodal_avm.bench.studies.ablation import FIELDS, STEPS
from multimodal_avm.bench.studies.comparison import OURS
from multimodal_avm.bench.tables import profile
from multimodal_avm.config import Config
from multimodal_avm.features.featurizer import MIN_ADS
from multimodal_avm.report.page import render

HISTOGRAMS, MOST_RIVAL_ROWS, MOST_RIVAL_MAPS = 6, 40, 24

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
        summary=summary(found, config),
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
    plots: Plots = {"histograms": [data_plots.histogram(numbers[name]) for name in list(leading)[:HISTOGRAMS]]}
    if len(found.collinearity):
        ranked = numbers[found.collinearity["column"]].rank().corr()
        plots["correlations"] = data_plots.heatmap(ranked, 1, "Spearman's ρ")
    if (gaps := gaps.loc[:, gaps.sum() >= MIN_ADS]).shape[1] > 1:
        plots["gaps"] = data_plots.heatmap(gaps.corr(), 1, "Correlation of being missing")
    if len(balance := found.balance):
        smd = balance.assign(fold=balance["split"] + " " + balance["fold"]).pivot_table(
            "smd", "column", "fold", sort=False
        )
        plots["balance"] = data_plots.heatmap(smd.loc[smd.abs().max(axis=1).sort_values().index[::-1]], 0.5, "SMD")
    prices, points = numbers.iloc[:, 1], sample.points[first]
    if np.isfinite(points[:, 0] + prices).sum() >= MIN_ADS:
        plots["price_map"] = data_plots.hexagons(points, prices.to_numpy(), f"Median {prices.name}")
    return plots


def _comparison_plots(found: Backtest, sample: Sample) -> Plots:
    if found.predictions.empty:
        return {}
    valued = found.predictions.dropna(subset="value")
    maps = [(caption, table) for caption, table in found.maps.items() if len(table.dropna())][:MOST_RIVAL_MAPS]
    plots: Plots = {
        "errors": model_plots.forest(
            found.accuracy, found.accuracy["model"], "error", "Error, with its 95% interval", ()
        ),
        "rival_maps": {caption: data_plots.point_map(table, caption) for caption, table in maps},
        "residual_maps": _residual_maps(valued, sample),
    }
    ours = valued[valued["model"] == OURS]
    if len(main := ours[ours["split"] == found.splits["split"][0]]) > 1:
        plots["scatter"] = model_plots.values_against_prices(main)
        plots["residuals"] = model_plots.residuals_against_worth(main)
        plots["boxes"] = model_plots.error_boxes(ours)
        plots["pits"] = [model_plots.pit_histogram(one["pit"], str(s)) for s, one in ours.groupby("split", sort=False)]
    return plots


def _residual_maps(valued: pd.DataFrame, sample: Sample) -> dict[str, Markup]:
    """Ours on every split and OLS on the main one, all on one scale."""
    points = sample.points[pd.Index(sample.rows).get_indexer(valued["row"])]
    homes = valued.assign(
        east=points[:, 0], north=points[:, 1], residual=100 * np.log(valued["value"] / valued["price"])
    )
    is_shown = (homes["model"] == OURS) | ((homes["model"] == "ols") & homes["split"].isin(homes["split"][:1]))
    homes = homes[is_shown].dropna(subset="east")
    reach, label = 2 * homes["residual"].abs().median(), "Median log of value over price, times 100"
    return {
        f"{model}, {split} split": data_plots.hexagons(
            part[["east", "north"]].to_numpy(), part["residual"].to_numpy(), label, reach
        )
        for (split, model), part in homes.groupby(["split", "model"], sort=False)
        if len(part) >= MIN_ADS
    }


def _study_plots(found: Backtest, config: Config) -> Plots:
    plots: Plots = {}
    if "gain" in found.ablation:
        steps, marks = found.ablation.dropna(subset="gain"), (0, 100 * config.backtest.least_gain)
        plots["ablation"] = model_plots.forest(steps, steps["model"], "gain", "Share of the error removed, %", marks)
        chain = found.ablation.drop_duplicates("model")
        if (chain := chain[chain["model"].isin([FIELDS, *STEPS.values()])])["reading_ms"].sum() >= 1:
            plots["cost"] = model_plots.error_against_cost(chain)
    for name, labels in (("importance", "group"), ("robustness", "model")):
        if len(table := getattr(found, name)):
            plots[name] = model_plots.forest(table, table[labels], "change", "Change in error, %")
    if len(found.learning) > 1:
        plots["learning"] = model_plots.learning_curve(found.learning)
    return plots


def _iaao(ratios: pd.DataFrame) -> list[tuple[str, str, list[tuple[str, str]]]]:
    """For each split and model, each figure with its interval, and its verdict."""
    forms = {"cod": ".1f", "prb": "+.3f"}

    def cell(row: Any) -> tuple[str, str]:
        figure, low, high = (number(one, forms.get(row.statistic, ".3f")) for one in (row.figure, row.low, row.high))
        return f"{figure} ({low} to {high})" if low else figure, row.verdict

    parts = ratios.groupby(["split", "model"], sort=False) if len(ratios) else ()
    return [(split, model, [cell(row) for row in part.itertuples()]) for (split, model), part in parts]
