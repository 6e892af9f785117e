"""What a run did, for the script that started it, and the alarm when something that the model relies on vanishes."""

import logging
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.batch.sources import Sources
from multimodal_avm.features.featurizer import AREA
from multimodal_avm.model.missingness import COORDINATES, RARE, MissingnessVariance
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.scope import STATUSES

LEAST_EFFECT = 0.02  # how far hiding a column must move log values, as a root mean square
LEAST_FILLED, LEAST_GAIN = 0.3, 0.08  # or, if training often lacked it: its shares of the ads and of the trees' gain
LEAST_EXPECTED = 19  # ads with it; fewer prove nothing, so a handful of sparse ads is no alarm
LEAST_BLIND = 3
NEARLY_ALL = 0.9
PHOTOS = "photos"
SEEN_PHOTOS, UNSEEN_PHOTOS = "+photos", "-photos"  # the ad lists some, and one or none of them can be read

log = logging.getLogger(__name__)


def watched(pipeline: ValuationPipeline) -> dict[str, float]:
    """The columns and modalities that may matter to the model, each with the share of training ads that had it."""
    featurizer, records, costs = pipeline.featurizer, pipeline.matcher.population.records, pipeline.missingness.costs
    filled = zip(featurizer.numeric, (1 - pipeline.ensemble.market.gaps.mean(axis=0)).tolist(), strict=True)
    given = set(pipeline.conventions.columns.values()) - {*costs, *schema.FLAGS}
    shares = {name: share for name, share in filled if name in given and share >= LEAST_FILLED}
    shares |= {name: float(np.mean(~np.isnan(records.field(field)))) for name, field in _main(pipeline).items()}
    usual = (name for name, cost in costs.items() if cost >= LEAST_EFFECT**2 and name not in featurizer.modalities)
    return shares | dict.fromkeys(usual, 1 - RARE)


def _main(pipeline: ValuationPipeline) -> dict[str, str]:
    """What matters whatever the model, with the matcher's name for it."""
    featurizer = pipeline.featurizer
    main = {name: name for name in (*featurizer.modalities, *[AREA] * (AREA in featurizer.numeric))}
    return main | ({COORDINATES: "north"} if featurizer.locator else {})


def _matters(name: str, pipeline: ValuationPipeline) -> bool:
    gains = pipeline.ensemble.importances()
    known_to = (*_main(pipeline), *pipeline.featurizer.ordered_numbers, *pipeline.missingness.costs)
    return name in known_to or gains.get(name, 0) >= LEAST_GAIN * gains.sum()


def signs_of(ads: Appraisal) -> list[list[str]]:
    """For each ad, what it lacks of those, and how its photos fared. What its prose supplies is not lacking."""
    photo_results, count = ads.reading.photo_results, len(ads)
    missingness = MissingnessVariance(dict.fromkeys(watched(ads.pipeline), 1.0))
    lacks = {name: cost >= 1 for name, cost in missingness.of(ads.inputs).items()}
    seen, skipped = (
        np.bincount(table["row"], minlength=count) > 0 for table in (photo_results.photos, photo_results.skipped)
    )
    signs: list[list[str]] = [[] for _ in range(count)]
    for name, rows in (lacks | {SEEN_PHOTOS: seen, UNSEEN_PHOTOS: skipped & ~seen}).items():
        for row in np.flatnonzero(rows).tolist():
            signs[row].append(name)
    return signs


def vanished(signs: Counter[str], ads: int, pipeline: ValuationPipeline) -> dict[str, str]:
    """What has vanished, and a sentence about it."""
    found = {}
    for name, share in watched(pipeline).items():
        expected, seen = ads * share, ads - signs[name]
        if expected >= LEAST_EXPECTED and seen <= (1 - NEARLY_ALL) * expected and _matters(name, pipeline):
            then = "nearly all" if share >= 1 - RARE else f"{share:.0%}"
            found[name] = f"{name}: {seen:,} of {ads:,} ads have it; in training {then} did"
    blind, listing = signs[UNSEEN_PHOTOS], signs[UNSEEN_PHOTOS] + signs[SEEN_PHOTOS]
    if blind >= max(LEAST_BLIND, NEARLY_ALL * listing):
        found[PHOTOS] = (
            f"photos: none can be read for {blind:,} of the {listing:,} ads that list some; "
            "their folder may have moved, or they are URLs and need --fetch-photos"
        )
    return found


@dataclass
class Summary:
    out: str
    model_version: str
    valued_at: str
    seconds: float = 0
    files: int = 0
    ads: int = 0
    statuses: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STATUSES, 0))
    from_cache: int = 0
    lacking: dict[str, int] = field(default_factory=dict)
    unreadable_photos: int = 0  # ads that list photos, of which none can be read
    empty_files: list[str] = field(default_factory=list)
    unreadable_files: list[str] = field(default_factory=list)
    rollback: str | None = None
    alarms: list[str] = field(default_factory=list)

    def add(self, statuses: pd.Series, from_cache: int) -> None:
        if self.ads:
            log.info("%s ads are done", f"{self.ads + len(statuses):,}")
        self.ads, self.from_cache = self.ads + len(statuses), self.from_cache + from_cache
        for status, count in statuses.value_counts().items():
            self.statuses[str(status)] += count


@dataclass(frozen=True)
class Tolerance:
    """What is to raise no alarm."""

    rejected: float | None = None  # a number of rows, or below 1 a share of them; any by default
    missing: tuple[str, ...] = ()

    def alarms(self, summary: Summary, signs: Counter[str], read: int, pipeline: ValuationPipeline) -> list[str]:
        found = [said for name, said in vanished(signs, read, pipeline).items() if name not in self.missing]
        if not summary.ads:
            found.append(summary.empty_files[0] if summary.files == 1 and summary.empty_files else "there are no ads")
        rejected, most = summary.statuses["rejected"], self.rejected
        if most is not None and rejected > (most * summary.ads if most < 1 else most):
            found.append(f"{rejected:,} of {summary.ads:,} rows were rejected; {summary.out} gives the reasons")
        return [*found, *summary.unreadable_files, *filter(None, [summary.rollback])]


def note_inputs(summary: Summary, sources: Sources, signs: Counter[str], pipeline: ValuationPipeline) -> None:
    summary.files, summary.empty_files, summary.unreadable_files = len(sources.files), sources.empty, sources.unreadable
    summary.lacking = {name: signs[name] for name, share in watched(pipeline).items() if share}
    summary.unreadable_photos = signs[UNSEEN_PHOTOS]
