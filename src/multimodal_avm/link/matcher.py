"""The frozen matcher that a model keeps, to recognise the homes that it was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm.frames import table_from
from multimodal_avm.link import phrases
from multimodal_avm.link.comparing import PairComparator, Population
from multimodal_avm.link.hashing import BlockingIndex, combine, fingerprint, firsts
from multimodal_avm.link.linker import Linkage, expected_collisions
from multimodal_avm.link.pictures import PhotoIndex
from multimodal_avm.link.records import MONEY, Records
from multimodal_avm.link.resemblance import Chances, Resemblance
from multimodal_avm.link.scoring import PairScorer, blocking_keys, found_in
from multimodal_avm.link.weights import Weights
from multimodal_avm.stored import Stage


@dataclass
class RepostMatcher:
    """It holds no price, and looks at none."""

    STAGE = Stage("matcher", 2)

    population: Population
    homes: np.ndarray  # the home number of each of the population's ads
    home_ids: np.ndarray
    copies: pd.DataFrame  # key, home, probability: a trained ad's fields, alone or with its listing id
    gallery: PhotoIndex
    weights: Weights
    names: list[str]
    identity: list[str]
    ads: int
    threshold: float
    listings: pd.DataFrame  # key, home: a trained ad's source and id, by which it is itself however it is edited
    are_distinct: bool  # whether prices are events such as sales, so that a later one is never a repost
    blind_to: list[str] | None  # the columns that `resemblances` ignores; None if only `predict` has a say

    @classmethod
    def fit(cls, records: Records, linkage: Linkage, threshold: float, are_distinct: bool) -> Self:
        """Keep the training ads with the homes and weights that `link_records` found for them."""
        home_ids, homes = np.unique(linkage.homes, return_inverse=True)
        names = [name for name in linkage.names if name not in MONEY]
        population = linkage.scorer.comparator.population
        blind = replace(population.records, fields=population.records.fields[names])
        gallery = PhotoIndex.of(blind.photos)
        rarity = {name: grades for name, grades in population.rarity.items() if name not in MONEY}
        population = replace(population, records=replace(blind, photos=blind.photos.bare()), rarity=rarity)
        copies = _copies(records, linkage.identity, homes)
        parts = population, homes[linkage.leaders], home_ids, copies, gallery, linkage.scorer.weights
        listings = pd.DataFrame({"key": records.field("listing"), "home": homes}).sort_values(["key", "home"])
        listings = listings.drop_duplicates("key", ignore_index=True)
        return cls(*parts, names, linkage.identity, len(blind), threshold, listings, are_distinct, [])

    def predict(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        """For each row on its own, the number of its trained home or -1, and the probability of its likeliest one."""
        homes, chances = self._best_matches(self._comparable(records))
        homes[chances < self.threshold] = -1
        fingerprints = fingerprint(records.fields, self.identity)
        for keys in (fingerprints, combine(fingerprints, records.field("listing"))):
            place = self._copy_keys.get_indexer(keys)
            found = place >= 0
            if found.any():
                homes[found] = self.copies["home"].to_numpy()[place[found]]
                chances[found] = np.maximum(chances[found], self.copies["probability"].to_numpy()[place[found]])
        return homes, chances

    def by_id(self, records: Records) -> np.ndarray:
        """The number of the trained home that has each row's source and id, or -1."""
        return np.append(self.listings["home"], -1)[self._listing_keys.get_indexer(records.field("listing"))]

    def resemblances(self, records: Records) -> Chances:
        return self._resemblance.predict_proba(self._comparable(records))

    def without(self, homes: Iterable[int]) -> Self:
        """A matcher that holds nothing of these homes. The others keep their numbers."""
        gone = np.fromiter(homes, np.int64)
        kept = np.flatnonzero(~np.isin(self.homes, gone))
        population, photos = self.population.take(kept), self.gallery.photos
        return replace(
            self,
            population=population,
            homes=self.homes[kept],
            copies=self.copies[~self.copies["home"].isin(gone)].reset_index(drop=True),
            listings=self.listings[~self.listings["home"].isin(gone)].reset_index(drop=True),
            gallery=PhotoIndex.of(photos.take(np.isin(photos.digest, population.records.photos.digest))),
        )

    def _comparable(self, records: Records) -> Records:
        sketches = phrases.without(records.phrases, self.population.boilerplate)
        kept = table_from({name: records.columns[name] for name in self.names if name in records.columns}, len(records))
        return Records(kept, records.addresses, sketches, self.gallery.identify(records.photos))

    def _best_matches(self, records: Records) -> tuple[np.ndarray, np.ndarray]:
        scorer = PairScorer(PairComparator(records, self.population), self.weights, self.ads)
        left, right = scorer.prefilter(*found_in(self._indexes, records, self.names))
        homes, chances = np.full(len(records), -1), np.zeros(len(records))
        if not len(left):
            return homes, chances
        judged = scorer.predict_proba(left, right)
        order = np.lexsort((-judged, left))
        best = order[firsts(left[order])]
        homes[left[best]], chances[left[best]] = self.homes[right[best]], np.maximum(judged[best], 0)
        return homes, chances

    @cached_property
    def _indexes(self) -> list[BlockingIndex]:
        return [BlockingIndex.of(keys, rows) for keys, rows in blocking_keys(self.population.records, self.names)]

    @cached_property
    def _resemblance(self) -> Resemblance:
        parts = self.population, self.homes, self.weights, self.names, self.identity, self.ads
        return Resemblance(*parts, self.blind_to or [])

    @cached_property
    def _listing_keys(self) -> pd.Index:
        return pd.Index(self.listings["key"])

    @cached_property
    def _copy_keys(self) -> pd.Index:
        return pd.Index(self.copies["key"])


def _copies(records: Records, identity: list[str], homes: np.ndarray) -> pd.DataFrame:
    fingerprints = fingerprint(records.fields, identity)
    named = pd.DataFrame({"key": combine(fingerprints, records.field("listing")), "home": homes, "probability": 1.0})
    chance = 1 / (1 + expected_collisions(records, identity, fingerprints))
    unnamed = pd.DataFrame({"key": fingerprints, "home": homes, "probability": chance})[fingerprints != 0]
    # Without its id, an ad that says little is recognised only if a single home fits it.
    unnamed = unnamed.drop_duplicates(["key", "home"])
    unnamed = unnamed[(unnamed["probability"] >= 0.5) | ~unnamed.duplicated("key", keep=False)]
    return pd.concat([named, unnamed]).sort_values(["key", "home"]).drop_duplicates("key").reset_index(drop=True)
