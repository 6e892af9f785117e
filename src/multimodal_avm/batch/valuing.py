"""A window's way through a run: corrected, valued by whichever model answers for each ad, linked and logged."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.batch.appraisal import Appraisals
from multimodal_avm.batch.keys import code_version
from multimodal_avm.batch.scorer import Begun, Scorer
from multimodal_avm.errors import MavmError
from multimodal_avm.ingest import parse_listings
from multimodal_avm.link.linker import property_ids
from multimodal_avm.link.links import report_repeated_ids
from multimodal_avm.model.valuation import shared_ids
from multimodal_avm.registry.deployment import Models
from multimodal_avm.store.database import Store
from multimodal_avm.store.linking import stored_homes
from multimodal_avm.store.predictions import log_predictions

ERASED = {"status": "refused", "reason": "erased from the store, and not read"}

log = logging.getLogger(__name__)


@dataclass
class Underway:
    ids: pd.Series  # of every row
    kept: np.ndarray  # the rows that were not erased, which are all that the rest is about
    listings: pd.DataFrame
    parts: list[tuple[Scorer, np.ndarray, Begun]]  # the champion's, of every row, and perhaps a canary's


@dataclass
class Valuing:
    models: Models
    scorers: list[Scorer]  # the champion's, and perhaps a canary's
    store: Path | None
    valued_at: str
    read: int = 0
    from_cache: int = 0
    signs: Counter[str] = field(default_factory=Counter)
    witnessed: list[pd.DataFrame] = field(default_factory=list)

    def begin(self, listings: pd.DataFrame) -> Underway:
        ids, kept, champion = listings["listing_id"], np.arange(len(listings)), self.scorers[0]
        if self.store:
            with Store(self.store, create=True, reading=True) as store:
                kept = np.flatnonzero(~store.is_erased(ids))
            listings = listings.take(kept).reset_index(drop=True)
        if champion.config.read.fetch_photos and "photos" in listings:
            from multimodal_avm.ingest.downloads import fetch_photos

            listings = listings.assign(photos=fetch_photos(listings["photos"], champion.config.read))
            listings.attrs["fetched"] = True
        if self.store:
            from multimodal_avm.review.corrections import corrected

            listings = corrected(listings, self.store)
        parts = [(champion, np.arange(len(listings)), champion.begin(listings))]
        model, rows = self.models.split(listings)[-1]
        if model is not self.models.champion:
            theirs = parse_listings(listings.take(rows), model.config, model.trained.conventions)
            parts.append((self.scorers[1], rows, self.scorers[1].begin(theirs)))
        return Underway(ids, kept, listings, parts)

    def finish(self, underway: Underway) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The values, and the comparables."""
        found = [scorer.finish(begun) for scorer, _, begun in underway.parts]
        values, comparables = self._tables(underway, found)
        champion, _, begun = underway.parts[0]
        self.read, self.from_cache = self.read + len(begun.keys), self.from_cache + begun.from_cache
        self.signs.update(sign for said in found[0].said for sign in said.signs)
        if len(values) and self.store:
            self._remember(self.store, underway, found, values)
        elif len(values):
            homes = champion.homes(begun.listings, found[0].records(begun.listings))
            values["property_id"] = shared_ids(values["property_id"], homes)
        if (pairs := self.models.witness(underway.listings)) is not None:
            self.witnessed.append(pairs)
        return _with_the_erased(values, underway), comparables

    def nothing(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The same for no ads, with the columns of every model."""
        values = pd.concat([scorer.values_like for scorer in self.scorers])
        return values, _by_subject(self.scorers[0].comparables_like, values["listing_id"])

    def _tables(self, underway: Underway, found: list[Appraisals]) -> tuple[pd.DataFrame, pd.DataFrame]:
        champion = self.scorers[0]
        values, alike = found[0].values(champion.values_like), found[0].comparables(champion.comparables_like)
        for (scorer, rows, _), theirs in zip(underway.parts[1:], found[1:], strict=True):
            tried = theirs.values(scorer.values_like).set_axis(rows).assign(property_id=values["property_id"])
            values = pd.concat([values.drop(index=rows), tried]).sort_index()
            others = theirs.comparables(scorer.comparables_like)
            alike = pd.concat([alike[~alike["row"].isin(rows)], others.assign(row=rows[others["row"]])])
            alike = alike.sort_values("row", kind="stable")
        if len(self.scorers) > 1:
            values = values.reindex(columns=self.nothing()[0].columns)
            # One model may have a group of effects that the other lacks.
            effects, has_value = values.filter(regex="^effect_"), values["value"].notna()
            values.loc[has_value, effects.columns] = effects[has_value].fillna(0)
        return values.assign(valued_at=self.valued_at), _by_subject(alike, values["listing_id"])

    def _remember(self, path: Path, underway: Underway, found: list[Appraisals], values: pd.DataFrame) -> None:
        """Gives the ads the store's property ids, and logs them, in one transaction."""
        listings, config = underway.listings, self.scorers[0].config
        report_repeated_ids(listings)
        records = found[0].records(listings)
        with Store(path) as store:
            if store.is_erased(listings["listing_id"]).any():
                raise MavmError(f"{path}: one of these ads was erased while it was being valued; run again")
            homes = stored_homes(store, listings, records, [said.digests for said in found[0].said], config)
            values["property_id"] = property_ids(homes)
            for (scorer, rows, _), theirs in zip(underway.parts, found, strict=True):
                answered = np.flatnonzero(values["model_version"].iloc[rows] == scorer.trained.version)
                inputs = theirs.logged()
                logged = [inputs[at] for at in answered.tolist()]
                log_predictions(store, values.iloc[rows[answered]], logged, code_version(), scorer.settings)


def _by_subject(comparables: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    table = comparables.drop(columns="row")
    table.insert(0, "subject_id", ids.array[comparables["row"].to_numpy(int)])
    return table


def _with_the_erased(values: pd.DataFrame, underway: Underway) -> pd.DataFrame:
    if len(underway.kept) == len(underway.ids):
        return values
    log.warning("%d ads were erased from the store, so they are not read", len(underway.ids) - len(underway.kept))
    table = values.set_axis(underway.kept).reindex(underway.ids.index).assign(listing_id=underway.ids)
    return table.fillna(ERASED | {"seen_in_training": False}).astype(values.dtypes)
