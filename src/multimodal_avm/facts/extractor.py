"""Reads ads whole, from fields, prose and photos to facts and an energy estimate."""

from dataclasses import dataclass, field

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config, Settings, as_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.evidence import evidence_table
from multimodal_avm.facts.corrections import appraiser_evidence, corrected_cells
from multimodal_avm.facts.energy import EnergyProxy
from multimodal_avm.facts.resolve import Facts, field_evidence, resolve
from multimodal_avm.frames import with_index_of
from multimodal_avm.ingest import parse_listings
from multimodal_avm.link import Links, link_listings
from multimodal_avm.photos import PhotoHeads, PhotoResults, learn_photos, read_photos, start_photos
from multimodal_avm.reasons import briefly, unpacked
from multimodal_avm.stored import Stage
from multimodal_avm.text import Prose, ProseReader, learn_prose, read_prose


@dataclass
class Reading:
    listings: pd.DataFrame  # as the ads have them, which is what reposts and training homes are recognised by
    prose: Prose
    photo_results: PhotoResults
    facts: Facts
    energy: pd.DataFrame

    @property
    def cells(self) -> pd.DataFrame:
        """The listings as an appraiser has corrected them."""
        return corrected_cells(self.listings, self.facts.claims)


@dataclass
class FactExtractor:
    """By default it has the starter heads and the energy prior; `fit` learns a market's own."""

    STAGE = Stage("extractor", 1)

    prose: ProseReader | None = None
    photos: PhotoHeads | None = None
    energy: EnergyProxy = field(default_factory=EnergyProxy.prior)

    def transform(self, listings: pd.DataFrame, encoders: Encoders) -> Reading:
        finish_photos = start_photos(listings, encoders, self.photos)  # they are encoded while the prose is read
        prose = read_prose(listings, encoders, self.prose)
        photo_results = finish_photos()
        facts = _resolved(listings, field_evidence(listings), prose.evidence, photo_results.evidence)
        cells = corrected_cells(listings, facts.claims)
        return Reading(
            listings, prose, photo_results, facts, self.energy.estimate(facts.columns, prose, photo_results, cells)
        )

    @classmethod
    def fit(cls, listings: pd.DataFrame, encoders: Encoders) -> tuple["FactExtractor", Reading, Links]:
        """Each stage teaches the next: the fields teach the prose head, and both teach the photo heads."""
        seed, fields = encoders.config.seed, field_evidence(listings)
        prose_reader = learn_prose(listings, encoders, _resolved(listings, fields).table, seed)
        prose = read_prose(listings, encoders, prose_reader)
        photo_results, heads = read_photos(listings, encoders), None
        if len(photo_results.photos):
            heads = learn_photos(photo_results, _resolved(listings, fields, prose.evidence).table, encoders, seed)
            readable = listings.assign(photos=_without(listings["photos"], set(photo_results.skipped["path"])))
            photo_results, skipped = read_photos(readable, encoders, heads), photo_results.skipped
            photo_results.skipped = skipped
        facts = _resolved(listings, fields, prose.evidence, photo_results.evidence)
        links = link_listings(listings, prose.texts, photo_results, encoders.config)
        cells = corrected_cells(listings, facts.claims)
        proxy = EnergyProxy.fit(facts.table, prose, photo_results, cells, links.homes, seed)
        energy = proxy.estimate(facts.table, prose, photo_results, cells)
        if len(proxy.held_out):
            energy.loc[proxy.held_out.index] = proxy.held_out
        return cls(prose_reader, heads, proxy), Reading(listings, prose, photo_results, facts, energy), links


def _resolved(listings: pd.DataFrame, *evidence: pd.DataFrame) -> Facts:
    tables = [table for table in (*evidence, *appraiser_evidence(listings)) if len(table)] or [evidence[0]]
    return resolve(pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0], len(listings))


def _without(photos: pd.Series, broken: set[str]) -> list[list[str]]:
    """So that a second reading does not name the same broken photos again."""
    return [[path for path in paths if path not in broken] for paths in photos]


@dataclass
class Extraction:
    facts: pd.DataFrame  # one row an ad
    evidence: pd.DataFrame  # one row a claim


def extract(listings: pd.DataFrame, config: Settings = None) -> pd.DataFrame:
    """Each ad's facts, from its fields, prose and photos, with no trained model.

    Parameters
    ----------
    listings : DataFrame
        The ads. The result has a row for each, under the same index.
    config : Config or dict, optional
        The settings.

    Examples
    --------
    >>> float(extract(pd.DataFrame({"size": ["85 sqm"]}))["area_m2"][0])
    85.0
    """
    return with_index_of(listings, read_untrained(listings, as_config(config)).facts)


def read_untrained(listings: pd.DataFrame, config: Config) -> Extraction:
    return extraction_of(FactExtractor().transform(parse_listings(listings, config), Encoders(config)))


def extraction_of(reading: Reading) -> Extraction:
    listings, energy = reading.listings, reading.energy
    conflicts = reading.facts.conflicts.drop_duplicates(["row", "field"]).groupby("row")["field"].agg("|".join)
    rejected, doubts = (
        listings[kind].map(lambda cell: briefly(unpacked(cell))) for kind in (schema.REJECTED, schema.DOUBTS)
    )
    refusals = pd.Series({row: str(reason) for row, reason in reading.prose.refusals.items()}, dtype="str")
    facts = pd.concat([listings["listing_id"], reading.facts.table, energy], axis=1).assign(
        conflicts=conflicts.astype("str"),
        reason=rejected.astype("str").replace("", None).fillna(refusals).fillna(doubts),
    )
    estimated = energy.dropna(subset="energy_proxy")
    efficient = estimated["energy_efficient_p"].to_numpy(float)
    estimates = (
        evidence_table()
        .reindex(range(len(estimated)))
        .assign(
            row=estimated.index,
            field="energy_proxy",
            value=estimated["energy_proxy"].to_numpy(object),
            confidence=abs(efficient - 0.5) + 0.5,  # of being on the right side of class C
            origin="proxy",
            chosen=True,
            conflict=False,
        )
    )
    evidence = pd.concat([reading.facts.evidence, estimates]).sort_values("row", kind="stable").reset_index(drop=True)
    evidence.insert(0, "listing_id", listings["listing_id"].array[evidence["row"].to_numpy()])
    return Extraction(facts, evidence)
