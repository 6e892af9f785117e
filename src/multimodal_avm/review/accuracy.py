"""How often each fact is read right, from the random sample's reviews.

Only the sample's unbroken beginning counts. A home's place in that order has nothing to do with how hard it is, whereas
the homes that people pick, or skip, are no fair sample.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from multimodal_avm import schema
from multimodal_avm.review.session import ReviewSession


@dataclass
class Share:
    right: int
    of: int

    @property
    def share(self) -> float | None:
        return self.right / self.of if self.of else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        return tuple(binomtest(self.right, self.of).proportion_ci(method="wilson")) if self.of else (0.0, 1.0)


@dataclass
class FieldAccuracy:
    field: str
    read: Share  # of the values that were read, from anywhere
    extracted: Share  # of those that were read from the prose or the photos
    missed: int  # homes where nothing was read, and the appraiser gave a value


@dataclass
class Accuracy:
    homes: int
    waiting: int  # finished homes that lie past the first gap
    next_row: int | None
    fields: list[FieldAccuracy]


def accuracy(session: ReviewSession) -> Accuracy:
    order = session.journal.identities.shuffled
    order = order[~session.is_erased[order]]
    gaps = np.flatnonzero(~session.is_done[order])
    sample = order[: gaps[0] if len(gaps) else len(order)].tolist()
    counts: dict[str, Counter] = {field: Counter() for field in schema.FACTS}
    for entry in (entry for row in sample for entry in session.journal.facts(row).values() if entry.field in counts):
        if entry.was is None:
            counts[entry.field]["missed"] += entry.value is not None
            continue
        for kind in ("read", "extracted")[: 1 + (entry.origin != "field")]:
            counts[entry.field].update({kind: 1, f"{kind} right": int(entry.value == entry.was)})
    fields = [
        FieldAccuracy(
            field, Share(of["read right"], of["read"]), Share(of["extracted right"], of["extracted"]), of["missed"]
        )
        for field, of in counts.items()
        if of.total()
    ]
    next_row = int(order[gaps[0]]) if len(gaps) else None
    return Accuracy(len(sample), int(session.is_done[order].sum()) - len(sample), next_row, fields)
