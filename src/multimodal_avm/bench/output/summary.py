"""The report's opening: what the tables show, in a few sentences."""

from collections.abc import Iterator

import pandas as pd
from scipy import stats

from multimodal_avm.bench.results import Backtest
from multimodal_avm.bench.studies.comparison import OURS
from multimodal_avm.config import Config
from multimodal_avm.evaluate.significance import ALPHA

RATIO_NAMES = {"median_ratio": "the median ratio", "cod": "COD", "prd": "PRD", "prb": "PRB"}


def summary(found: Backtest, config: Config) -> list[str]:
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
