"""The report on a model as a whole. Effects are in logs, and their axes are labelled in percent."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from multimodal_avm.explain.effects import by_group
from multimodal_avm.explain.overview import REFIT_HOMES, Curve, ExplainedSample, Overview
from multimodal_avm.report.page import DOWN, GREY, INK, PALE, UP, new_axes, render, svg
from multimodal_avm.report.words import Words, words_in

SWARMED = 15
_SHADES = LinearSegmentedColormap.from_list("", ["#f0c04a", "#5aa0b0", "#1b2f6b"]).with_extremes(bad="#b8bec6")
_SIGNS = LinearSegmentedColormap.from_list("", [DOWN, "#e4e4e0", UP])
_DOTS: dict[str, Any] = {"s": 11, "linewidths": 0, "rasterized": True}
_SIZE = (4.4, 2.7)


def swarm(sample: ExplainedSample, words: Words) -> Markup:
    """A row for each input and a dot for each home, piled up where they crowd."""
    effects = sample.effects.iloc[:, :SWARMED]
    axes = new_axes(words("model.effect"), size=(9, 1 + 0.29 * effects.shape[1]))
    low, high = min(effects.quantile(0.005)), max(effects.quantile(0.995))
    ranks = sample.cells.rank(pct=True).reindex(columns=effects.columns)
    for row, (name, logs) in enumerate(effects.items()):
        pile = logs.groupby((150 * logs / (high - low)).round()).cumcount()
        offsets = 0.4 * ((pile + 1) // 2) * (-1.0) ** pile / max((pile.max() + 1) // 2, 4)
        dots = axes.scatter(
            logs, row + offsets, c=ranks[name], cmap=_SHADES, vmin=0, vmax=1, plotnonfinite=True, **_DOTS
        )
    axes.set_yticks(range(effects.shape[1]), [_label(str(name), words) for name in effects])
    axes.set(ylim=(effects.shape[1] - 0.4, -0.6), xlim=(1.05 * low, 1.05 * high))
    axes.axvline(0, color=GREY, linewidth=0.6)
    _in_percent(axes.xaxis, words)
    _colour_bar(axes, dots, words("model.own_value")).set_ticks([0, 1], [words("model.low"), words("model.high")])
    return svg(axes, words("model.summary"))


def dependence(sample: ExplainedSample, curve: Curve, words: Words) -> Markup:
    axes, cells = new_axes(_label(curve.column, words), words("model.effect"), _SIZE), sample.cells
    shown = cells[cells[curve.column].between(curve.points[0], curve.points[-1])]
    across, up = shown[curve.column], sample.effects[curve.column][shown.index]
    if curve.partner:
        low, high = cells[curve.partner].quantile([0.05, 0.95])
        dots = axes.scatter(
            across, up, c=shown[curve.partner], cmap=_SHADES, vmin=low, vmax=high, plotnonfinite=True, **_DOTS
        )
        _in_units(_colour_bar(axes, dots, _label(curve.partner, words)), curve.partner, words)
    else:
        axes.scatter(across, up, color=INK, **_DOTS)
    return _finished(axes, curve.column, words, "model.dependence")


def shapes(curve: Curve, words: Words) -> Markup:
    axes = new_axes(_label(curve.column, words), words("model.change"), _SIZE)
    axes.plot(curve.points, curve.ice.T, color=PALE, linewidth=0.5, alpha=0.7)[0].set_label("ICE")
    axes.plot(curve.points, curve.pdp, color=INK, linewidth=2, label="PDP")
    axes.plot(curve.points, curve.ale, color=DOWN, linewidth=2, linestyle="--", label="ALE")
    axes.legend(frameon=False, fontsize=9)
    return _finished(axes, curve.column, words, "model.shapes")


def places(sample: ExplainedSample, words: Words) -> Markup | None:
    rows = np.flatnonzero(sample.homes.vagueness >= 0)
    if not len(rows):
        return None
    axes, km = new_axes(words("model.east"), words("model.north")), sample.homes.place[rows]
    logs = by_group(sample.effects)["location"].to_numpy()[rows]
    reach = np.quantile(np.abs(logs), 0.95)
    dots = axes.scatter(km[:, 0], km[:, 1], c=logs, cmap=_SIGNS, vmin=-reach, vmax=reach, **_DOTS)
    axes.ignore_existing_data_limits = True  # a few far homes would leave the rest a blot
    axes.update_datalim(np.quantile(km, [0.01, 0.99], axis=0))
    axes.set_aspect(1, adjustable="datalim")
    _in_percent(_colour_bar(axes, dots, words.group("location")), words)
    return svg(axes, words.group("location"))


def dates(sample: ExplainedSample, words: Words) -> Markup | None:
    if "date" not in sample.effects:
        return None
    axes = new_axes("", words.group("market_date"))
    axes.scatter(pd.to_datetime(sample.homes.day, unit="D"), sample.effects["date"], color=INK, **_DOTS)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(lambda day, _: words.date(pd.to_datetime(day, unit="D")))
    _in_percent(axes.yaxis, words)
    return svg(axes, words.group("market_date"))


def _finished(axes: Axes, column: str, words: Words, title: str) -> Markup:
    axes.axhline(0, color=GREY, linewidth=0.6)
    _in_units(axes.xaxis, column, words)
    _in_percent(axes.yaxis, words)
    return svg(axes, f"{words.fact(column)}: {words(title)}")


def _colour_bar(axes: Axes, dots: Any, label: str) -> Axis:
    bar: Any = axes.figure.colorbar(dots, aspect=30)
    bar.outline.set_visible(False)
    bar.set_label(label, fontsize=9)
    bar.ax.tick_params(labelsize=8, length=0)
    return bar.ax.yaxis


def _in_percent(axis: Axis, words: Words) -> None:
    """Ticks at round percentages, which are unevenly spaced in logs."""
    low, high = np.expm1(axis.get_view_interval())
    ladder = (-0.9, -0.75, -0.5, 0, 1, 3, 9) if high > 2 else (-0.75, -0.5, -0.25, 0, 0.25, 0.5, 1, 2)
    ticks = ladder if high - low > 1 else MaxNLocator(6, steps=[1, 2, 5]).tick_values(low, high)
    shares = [share for share in ticks if low <= share <= high]
    decimals = 0 if high - low > 0.05 else 1 if high - low > 0.005 else 2
    axis.set_ticks(np.log1p(shares), [words.percent(share, decimals, signed=True) for share in shares])


def _in_units(axis: Axis, column: str, words: Words) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5], integer=True))
    axis.set_major_formatter(lambda at, _: f"{at:.0f}" if "year" in column else words.number(at, 2))


def _label(column: str, words: Words) -> str:
    name = words.fact(column)
    return (name if len(name) <= 40 else name[:39] + "…") + ", m²" * column.endswith("_m2")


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
        swarm=swarm(sample, words),
        market=[plot for plot in (places(sample, words), dates(sample, words)) if plot],
        curves=[(c.column, dependence(sample, c, words), shapes(c, words)) for c in overview.curves],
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
