"""How often each fact is read right, from the random sample's reviews.

Only the sample's unbroken beginning counts. A home's place in that order has nothing to do with how hard it is, whereas
the homes that people pick, or skip, are no fair sample.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest

from multimodal_avm import schema
from multimodal_avm.review.journal import Entry
from multimodal_avm.review.session import ReviewSession


class Share:
    """Of the readings that were right."""

    def __init__(self, entries: list[Entry]) -> None:
        self.right, self.of = sum(entry.value == entry.was for entry in entries), len(entries)
        self.share = self.right / self.of if self.of else None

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
    facts, fields = [session.journal.facts(row) for row in sample], []
    for field in schema.FACTS:
        entries = [of_home[field] for of_home in facts if field in of_home]
        read = [entry for entry in entries if entry.was is not None]
        extracted = [entry for entry in read if entry.origin != "field"]
        missed = sum(entry.was is None and entry.value is not None for entry in entries)
        if read or missed:
            fields.append(FieldAccuracy(field, Share(read), Share(extracted), missed))
    next_row = int(order[gaps[0]]) if len(gaps) else None
    return Accuracy(len(sample), int(session.is_done[order].sum()) - len(sample), next_row, fields)
