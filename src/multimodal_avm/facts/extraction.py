"""What was read of some ads, as tables for people."""

from dataclasses import dataclass

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.evidence import evidence_table
from multimodal_avm.facts.reading import Reader, Reading
from multimodal_avm.ingest import parse_listings


@dataclass
class Extraction:
    facts: pd.DataFrame  # one row an ad
    evidence: pd.DataFrame  # one row a claim


def extract(listings: pd.DataFrame, config: Config | None = None) -> pd.DataFrame:
    """Each ad's facts, from its fields, prose and photos, with no trained model."""
    return read_untrained(listings, config or Config()).facts


def read_untrained(listings: pd.DataFrame, config: Config) -> Extraction:
    return extraction_of(Reader().read(parse_listings(listings, config), Encoders(config)))


def extraction_of(reading: Reading) -> Extraction:
    listings, energy = reading.listings, reading.energy
    conflicts = reading.facts.conflicts.drop_duplicates(["row", "field"]).groupby("row")["field"].agg("|".join)
    refusals = pd.Series(reading.prose.refusals, dtype="str").reindex(listings.index)
    facts = pd.concat([listings["listing_id"], reading.facts.table, energy], axis=1).assign(
        conflicts=conflicts.astype("str"),
        reason=listings[schema.REJECTED].replace("", None).fillna(refusals).fillna(listings[schema.DOUBTS]),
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
