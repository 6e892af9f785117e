"""Reads ads whole: fields, prose and photos, to facts and an energy estimate."""

from dataclasses import dataclass, field

import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.facts.corrections import appraiser_evidence, corrected_cells
from multimodal_avm.facts.energy import EnergyProxy
from multimodal_avm.facts.fields import field_evidence
from multimodal_avm.facts.resolve import Facts, resolve
from multimodal_avm.link import Links, link_listings
from multimodal_avm.photos import Album, PhotoHeads, learn_photos, read_photos, start_photos
from multimodal_avm.text import Prose, ProseReader, learn_prose, read_prose


@dataclass
class Reading:
    listings: pd.DataFrame  # as the ads have them, which is what reposts and training homes are recognised by
    prose: Prose
    album: Album
    facts: Facts
    energy: pd.DataFrame

    @property
    def cells(self) -> pd.DataFrame:
        """The listings as an appraiser has corrected them."""
        return corrected_cells(self.listings, self.facts.claims)


@dataclass
class Reader:
    """By default it has the starter heads and the energy prior; `learn` fits them to a market."""

    prose: ProseReader | None = None
    photos: PhotoHeads | None = None
    energy: EnergyProxy = field(default_factory=EnergyProxy.prior)

    def read(self, listings: pd.DataFrame, encoders: Encoders) -> Reading:
        finish_photos = start_photos(listings, encoders, self.photos)  # they are encoded while the prose is read
        prose = read_prose(listings, encoders, self.prose)
        album = finish_photos()
        facts = _resolved(listings, field_evidence(listings), prose.evidence, album.evidence)
        cells = corrected_cells(listings, facts.claims)
        return Reading(listings, prose, album, facts, self.energy.estimate(facts.columns, prose, album, cells))

    @classmethod
    def learn(cls, listings: pd.DataFrame, encoders: Encoders) -> tuple["Reader", Reading, Links]:
        """Each stage teaches the next: the fields teach the prose head, and both teach the photo heads."""
        seed, fields = encoders.config.seed, field_evidence(listings)
        prose_reader = learn_prose(listings, encoders, _resolved(listings, fields).table, seed)
        prose = read_prose(listings, encoders, prose_reader)
        album, heads = read_photos(listings, encoders), None
        if len(album.photos):
            heads = learn_photos(album, _resolved(listings, fields, prose.evidence).table, encoders, seed)
            readable = listings.assign(photos=_without(listings["photos"], set(album.skipped["path"])))
            album, skipped = read_photos(readable, encoders, heads), album.skipped
            album.skipped = skipped
        facts = _resolved(listings, fields, prose.evidence, album.evidence)
        links = link_listings(listings, prose.texts, album, encoders.config)
        cells = corrected_cells(listings, facts.claims)
        proxy = EnergyProxy.fit(facts.table, prose, album, cells, links.homes, seed)
        energy = proxy.estimate(facts.table, prose, album, cells)
        if len(proxy.held_out):
            energy.loc[proxy.held_out.index] = proxy.held_out
        return cls(prose_reader, heads, proxy), Reading(listings, prose, album, facts, energy), links


def _resolved(listings: pd.DataFrame, *evidence: pd.DataFrame) -> Facts:
    tables = [table for table in (*evidence, *appraiser_evidence(listings)) if len(table)] or [evidence[0]]
    return resolve(pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0], len(listings))


def _without(photos: pd.Series, broken: set[str]) -> list[list[str]]:
    """So that a second reading does not name the same broken photos again."""
    return [[path for path in paths if path not in broken] for paths in photos]
