"""The report on a model as a whole."""

import pandas as pd

from multimodal_avm.explain.effects import by_group
from multimodal_avm.explain.overview import Overview
from multimodal_avm.explain.overview.stability import REFIT_HOMES
from multimodal_avm.report import model_plots
from multimodal_avm.report.page import render
from multimodal_avm.report.words import words_in


def model_report(overview: Overview, language: str = "en") -> str:
    words, sample = words_in(language), overview.sample
    weights = by_group(sample.effects).abs().mean().sort_values(ascending=False, kind="stable")
    return render(
        "model.html",
        language,
        model=overview.model,
        sampled=len(sample.rows),
        refit_homes=REFIT_HOMES,
        weights=weights.to_dict(),
        swarm=model_plots.swarm(sample, words),
        market=[plot for plot in (model_plots.places(sample, words), model_plots.dates(sample, words)) if plot],
        curves=[
            (c.column, model_plots.dependence(sample, c, words), model_plots.shapes(c, words)) for c in overview.curves
        ],
        interactions=overview.interactions.to_dict("index"),
        agreements={
            kind: runs.agreements | {"runs": runs.groups.shape[1]} for kind, runs in overview.stability.items()
        },
        ranks={kind: _ranks(runs.groups) for kind, runs in overview.stability.items()},
    )


def _ranks(weights: pd.DataFrame) -> dict[str, str]:
    """Each group's best and worst place over the runs."""
    ranks = weights.rank(ascending=False, method="min").astype(int)
    return {str(group): "–".join(map(str, sorted({min(of), max(of)}))) for group, of in ranks.iterrows()}
