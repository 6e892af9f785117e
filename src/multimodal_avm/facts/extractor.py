"""Reads ads whole, from fields, prose and photos to facts and an energy estimate."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config, Settings, as_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.evidence import evidence_table
from multimodal_avm.facts.corrections import appraiser_evidence, corrected_cells
from multimodal_avm.facts.energy import EnergyProxy
from multimodal_avm.facts.resolve import Facts, field_evidence, resolve, unknown_facts
from multimodal_avm.frames import table_from, with_index_of
from multimodal_avm.ingest import parse_listings
from multimodal_avm.link import Links, link_listings
from multimodal_avm.photos import PhotoHeads, PhotoResults, learn_photos, read_photos, start_photos
from multimodal_avm.reasons import briefly, unpacked
from multimodal_avm.stored import Stage
from multimodal_avm.text import Prose, ProseReader, learn_prose, read_prose
from multimodal_avm.text.wording import Wording

LEAST_STATED = 10
RISING_ESTIMATES = ("energy_efficient_p", "photo_renovation", "photo_modern_frames")


@dataclass
class Reading:
    listings: pd.DataFrame  # as the ads have them, which is what reposts and training homes are recognised by
    prose: Prose
    photo_results: PhotoResults
    facts: Facts
    energy: pd.DataFrame
    # What the value model reads of the prose, and of the chance that the home is energy-efficient.
    wording: list[str]
    efficiency: np.ndarray

    @property
    def cells(self) -> pd.DataFrame:
        """The listings as an appraiser has corrected them."""
        return corrected_cells(self.listings, self.facts.claims)


@dataclass
class BlindProxy:
    """The energy proxy as the value model reads it, so that no improvement, praise or small move acts through it."""

    facts: list[str]  # those that it reads: unordered ones that training had
    proxy: EnergyProxy

    @classmethod
    def fit(cls, reading: Reading, orders: Collection[str], homes: np.ndarray, seed: int) -> "BlindProxy":
        """With too few classes to learn from it reads nothing: the prior knows no more than the facts do."""
        stated = reading.facts.table.count()
        blind = cls([name for name in stated.index[stated >= LEAST_STATED] if name not in orders], EnergyProxy.prior())
        facts, prose, photo_results, cells = blind._view(reading)
        if reading.energy["energy_proxy_basis"].eq("learned").any():
            facts["energy_class"] = reading.facts.columns["energy_class"]
            blind.proxy = EnergyProxy.fit(facts, prose, photo_results, cells, homes, seed)
        return blind

    def transform(self, reading: Reading) -> np.ndarray:
        if self.proxy.inputs is None:
            return np.full(len(reading.listings), np.nan)
        return self.proxy.estimate(*self._view(reading))["energy_efficient_p"].to_numpy(float, copy=True)

    def _view(self, reading: Reading) -> tuple[pd.DataFrame, Prose, PhotoResults, pd.DataFrame]:
        count = len(reading.listings)
        facts = table_from(unknown_facts(count) | {name: reading.facts.columns[name] for name in self.facts}, count)
        prose = replace(reading.prose, texts=reading.wording, embeddings=reading.prose.embeddings[:, :0])
        return facts, prose, reading.photo_results, reading.cells.drop(columns=["lat", "lon"], errors="ignore")


@dataclass
class FactExtractor:
    """By default it has the starter heads and the energy prior; `fit` learns a market's own."""

    STAGE = Stage("extractor", 2)

    prose: ProseReader | None = None
    photos: PhotoHeads | None = None
    energy: EnergyProxy = field(default_factory=EnergyProxy.prior)
    # Without these, the value model reads the whole prose and the whole proxy.
    wording: Wording | None = None
    blind_proxy: BlindProxy | None = None

    def transform(self, listings: pd.DataFrame, encoders: Encoders) -> Reading:
        finish_photos = start_photos(listings, encoders, self.photos)  # they are encoded while the prose is read
        prose = read_prose(listings, encoders, self.prose)
        photo_results = finish_photos()
        facts = _resolved(listings, field_evidence(listings), prose.evidence, photo_results.evidence)
        cells = corrected_cells(listings, facts.claims)
        energy = self.energy.estimate(facts.columns, prose, photo_results, cells)
        return self._reading(listings, prose, photo_results, facts, energy)

    def _reading(
        self, listings: pd.DataFrame, prose: Prose, photo_results: PhotoResults, facts: Facts, energy: pd.DataFrame
    ) -> Reading:
        wording = self.wording.transform(prose.texts) if self.wording else prose.texts
        efficiency = energy["energy_efficient_p"].to_numpy(float)
        reading = Reading(listings, prose, photo_results, facts, energy, wording, efficiency)
        return replace(reading, efficiency=self.blind_proxy.transform(reading)) if self.blind_proxy else reading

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
        orders = orders_of(encoders.config)
        extractor = cls(prose_reader, heads, proxy, _wording(prose, facts, links.homes, orders, encoders))
        reading = extractor._reading(listings, prose, photo_results, facts, energy)
        blind = extractor.blind_proxy = BlindProxy.fit(reading, orders, links.homes, seed)
        reading.efficiency = blind.transform(reading)
        if len(blind.proxy.held_out):
            reading.efficiency[blind.proxy.held_out.index] = blind.proxy.held_out["energy_efficient_p"]
        return extractor, reading, links


def orders_of(config: Config) -> dict[str, str | tuple[str, ...]]:
    """The columns that the value is monotone in."""
    return schema.ORDERS | dict.fromkeys(RISING_ESTIMATES, "rising") | dict(config.model.monotone)


def _wording(prose: Prose, facts: Facts, homes: np.ndarray, orders: Collection[str], encoders: Encoders) -> Wording:
    """From each home's longest text."""
    texts = pd.Series(prose.texts, dtype=object)
    rows = (
        texts.sort_values().str.len().groupby(pd.Series(homes)).idxmax()
        if any(prose.texts)
        else pd.Series([], dtype=int)
    )
    claims = facts.claims[facts.claims["field"].isin(orders) & facts.claims["row"].isin(rows)].dropna(subset="words")
    return Wording.fit(texts[rows].tolist(), claims.groupby("row")["words"].agg(" ".join), encoders)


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
