"""The drift check as one HTML page."""

import numpy as np
from markupsafe import Markup

from multimodal_avm.monitoring.check import ADVICE, Drift
from multimodal_avm.monitoring.prices import LARGE_RISE, MIN_HOMES, Outcome
from multimodal_avm.monitoring.shifts import LARGE_PSI
from multimodal_avm.report.page import DOWN, GREY, INK, new_axes, render, svg

PICTURED, MAX_PICTURED = 6, 12
MAX_BARS, MAX_TICKS = 11, 6


def dashboard(drift: Drift, source: str) -> str:
    binned = [shift for shift in drift.inputs if len(shift.shares) > 1]
    count = np.clip(sum(shift.drifted for shift in binned), PICTURED, MAX_PICTURED)
    pictured = [(shift, _bars(shift.shares)) for shift in binned[:count]]
    plots = []
    if drift.prices and len(months := [month for month in drift.prices.months if month.homes >= MIN_HOMES]) > 1:
        plots = [
            _by_month(months, "shift", "Shift in prices, % (shaded: 95% margin)", 0),
            _by_month(months, "coverage", "Coverage, % (dashed: intended)", drift.prices.level),
        ]
    heading, meaning = ADVICE[drift.advice]
    limits = {"large_psi": LARGE_PSI, "large_rise": LARGE_RISE, "min_homes": MIN_HOMES}
    parts = {"heading": heading, "meaning": meaning, "pictured": pictured, "plots": plots}
    return render("drift.html", "en", drift=drift, source=source, **limits, **parts)


def _bars(shares: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
    """The bins that changed most, in their own order."""
    kept = sorted(shares, key=lambda label: -abs(shares[label][1] - shares[label][0]))[:MAX_BARS]
    return {label: both for label, both in shares.items() if label in kept}


def _by_month(months: list[Outcome], figure: str, title: str, expected: float) -> Markup:
    axes = new_axes(size=(4.4, 2.5))
    ordinals = np.array([month.group for month in months], "datetime64[M]").astype(int)
    heights = np.array([getattr(month, figure) for month in months])
    alarm = "level" if figure == "shift" else figure
    axes.axhline(expected, color=GREY, linewidth=0.8, linestyle="--")
    if figure == "shift":
        margins = np.array([month.margin for month in months])
        axes.fill_between(ordinals, heights - margins, heights + margins, color=INK, alpha=0.12, linewidth=0)
    axes.plot(ordinals, heights, color=INK)
    axes.scatter(ordinals, heights, c=[DOWN if alarm in month.alarms else INK for month in months], s=22, zorder=3)
    ticks = np.arange(ordinals[0], ordinals[-1] + 1, np.ptp(ordinals) // MAX_TICKS + 1)
    axes.set_xticks(ticks, [str(tick) for tick in ticks.astype("datetime64[M]")])
    # A scale fitted to the figures would make noise look like a swing.
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, expected - 10), max(high, 10) if figure == "shift" else 100.8)
    axes.locator_params(axis="y", integer=True, nbins=5)
    axes.set_title(title, loc="left", fontsize=10)
    return svg(axes, f"{title}, by month")
