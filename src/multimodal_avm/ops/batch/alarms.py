"""Notices that something which a model relies on has all but vanished from a run's ads."""

from collections import Counter

import numpy as np

from multimodal_avm.features.describer import AREA
from multimodal_avm.model.ignorance import COORDINATES, RARE, Ignorance
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects

LEAST_EFFECT = 0.02  # how far hiding a column must move log values, as a root mean square
LEAST_EXPECTED = 19  # ads with it; fewer prove nothing, so a handful of sparse ads is no alarm
LEAST_BLIND = 3
NEARLY_ALL = 0.9
PHOTOS = "photos"
SEEN_PHOTOS, UNSEEN_PHOTOS = "+photos", "-photos"  # the ad lists some, and one or none of them can be read


def relied_on(trained: Trained) -> dict[str, float]:
    """The columns and modalities that matter to the model, each with the share of training ads that had it."""
    describer, records = trained.describer, trained.matcher.population.records
    main = {name: name for name in describer.centrings}
    main |= {AREA: AREA} if AREA in describer.numeric else {}
    main |= {COORDINATES: "north"} if describer.atlas else {}
    shares = {name: 1 - RARE for name, cost in trained.ignorance.costs.items() if cost >= LEAST_EFFECT**2}
    return {name: float(np.mean(~np.isnan(records.field(field)))) for name, field in main.items()} | shares


def signs_of(subjects: Subjects, trained: Trained) -> list[list[str]]:
    """For each ad, what it lacks of those, and how its photos fared. What its prose supplies is not lacking."""
    album, count = subjects.reading.album, len(subjects.numbers)
    watched = Ignorance(dict.fromkeys(relied_on(trained), 1.0))
    lacks = {name: cost >= 1 for name, cost in watched.of(subjects.inputs).items()}
    seen, skipped = (np.bincount(table["row"], minlength=count) > 0 for table in (album.photos, album.skipped))
    signs: list[list[str]] = [[] for _ in range(count)]
    for name, rows in (lacks | {SEEN_PHOTOS: seen, UNSEEN_PHOTOS: skipped & ~seen}).items():
        for row in np.flatnonzero(rows).tolist():
            signs[row].append(name)
    return signs


def vanished(signs: Counter[str], ads: int, trained: Trained) -> dict[str, str]:
    """What has vanished, and a sentence about it."""
    found = {}
    for name, share in relied_on(trained).items():
        if ads * share >= LEAST_EXPECTED and ads - signs[name] <= (1 - NEARLY_ALL) * ads * share:
            then = "nearly all" if share >= 1 - RARE else f"{share:.0%}"
            found[name] = f"{name}: {ads - signs[name]:,} of {ads:,} ads have it; in training {then} did"
    blind, listing = signs[UNSEEN_PHOTOS], signs[UNSEEN_PHOTOS] + signs[SEEN_PHOTOS]
    if blind >= max(LEAST_BLIND, NEARLY_ALL * listing):
        found[PHOTOS] = (
            f"photos: none can be read for {blind:,} of the {listing:,} ads that list some; "
            "their folder may have moved, or they are URLs and need --fetch-photos"
        )
    return found
