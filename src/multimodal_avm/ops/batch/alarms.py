"""Notices that something which a model relies on has all but vanished from a run's ads."""

from collections import Counter

import numpy as np

from multimodal_avm import schema
from multimodal_avm.features.describer import AREA
from multimodal_avm.model.ignorance import COORDINATES, RARE, Ignorance
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects

LEAST_EFFECT = 0.02  # how far hiding a column must move log values, as a root mean square
LEAST_FILLED, LEAST_GAIN = 0.3, 0.08  # or, if training often lacked it: its shares of the ads and of the trees' gain
LEAST_EXPECTED = 19  # ads with it; fewer prove nothing, so a handful of sparse ads is no alarm
LEAST_BLIND = 3
NEARLY_ALL = 0.9
PHOTOS = "photos"
SEEN_PHOTOS, UNSEEN_PHOTOS = "+photos", "-photos"  # the ad lists some, and one or none of them can be read


def watched(trained: Trained) -> dict[str, float]:
    """The columns and modalities that may matter to the model, each with the share of training ads that had it."""
    describer, records, costs = trained.describer, trained.matcher.population.records, trained.ignorance.costs
    filled = zip(describer.numeric, (1 - trained.valuer.market.gaps.mean(axis=0)).tolist(), strict=True)
    given = set(trained.conventions.columns.values()) - {*costs, *schema.FLAGS}
    shares = {name: share for name, share in filled if name in given and share >= LEAST_FILLED}
    shares |= {name: float(np.mean(~np.isnan(records.field(field)))) for name, field in _main(trained).items()}
    return shares | {name: 1 - RARE for name, cost in costs.items() if cost >= LEAST_EFFECT**2}


def _main(trained: Trained) -> dict[str, str]:
    """What matters whatever the model, with the matcher's name for it."""
    describer = trained.describer
    main = {name: name for name in (*describer.centrings, *[AREA] * (AREA in describer.numeric))}
    return main | ({COORDINATES: "north"} if describer.atlas else {})


def _matters(name: str, trained: Trained) -> bool:
    """Asked only of what has vanished, as it loads LightGBM."""
    if name in _main(trained) or name in trained.ignorance.costs:
        return True
    columns = np.array(trained.describer.number_columns)
    gains = trained.valuer.fits[-1].fusion.afresh.gains(len(columns))
    return bool(gains[columns == name].sum() >= LEAST_GAIN * gains.sum())


def signs_of(subjects: Subjects, trained: Trained) -> list[list[str]]:
    """For each ad, what it lacks of those, and how its photos fared. What its prose supplies is not lacking."""
    album, count = subjects.reading.album, len(subjects.numbers)
    ignorance = Ignorance(dict.fromkeys(watched(trained), 1.0))
    lacks = {name: cost >= 1 for name, cost in ignorance.of(subjects.inputs).items()}
    seen, skipped = (np.bincount(table["row"], minlength=count) > 0 for table in (album.photos, album.skipped))
    signs: list[list[str]] = [[] for _ in range(count)]
    for name, rows in (lacks | {SEEN_PHOTOS: seen, UNSEEN_PHOTOS: skipped & ~seen}).items():
        for row in np.flatnonzero(rows).tolist():
            signs[row].append(name)
    return signs


def vanished(signs: Counter[str], ads: int, trained: Trained) -> dict[str, str]:
    """What has vanished, and a sentence about it."""
    found = {}
    for name, share in watched(trained).items():
        expected, seen = ads * share, ads - signs[name]
        if expected >= LEAST_EXPECTED and seen <= (1 - NEARLY_ALL) * expected and _matters(name, trained):
            then = "nearly all" if share >= 1 - RARE else f"{share:.0%}"
            found[name] = f"{name}: {seen:,} of {ads:,} ads have it; in training {then} did"
    blind, listing = signs[UNSEEN_PHOTOS], signs[UNSEEN_PHOTOS] + signs[SEEN_PHOTOS]
    if blind >= max(LEAST_BLIND, NEARLY_ALL * listing):
        found[PHOTOS] = (
            f"photos: none can be read for {blind:,} of the {listing:,} ads that list some; "
            "their folder may have moved, or they are URLs and need --fetch-photos"
        )
    return found
