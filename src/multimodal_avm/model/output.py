"""The table that scoring gives: each ad's value, its home, and the versions that made it."""

import datetime

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.frames import Column, picked, table_from, text_column
from multimodal_avm.ingest.carried import carried
from multimodal_avm.link.linker import home_ids, property_ids
from multimodal_avm.link.links import report_repeated_ids
from multimodal_avm.link.overruled import overruled, said_of_pairs
from multimodal_avm.link.records import Records
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects, value_columns


def values_table(subjects: Subjects, trained: Trained, config: Config) -> pd.DataFrame:
    homes = scored_homes(subjects.reading.listings, subjects.records, trained, config)
    columns = unlinked_columns(subjects, trained, config)
    columns["property_id"] = shared_ids(pd.Series(columns["property_id"]), homes)
    return table_from(columns, len(homes))


def scored_homes(listings: pd.DataFrame, records: Records, trained: Trained, config: Config) -> np.ndarray:
    """Each ad's home among these ads, by the model's weights and appraisers' word."""
    report_repeated_ids(listings)
    homes = home_ids(records, config.link.threshold, trained.matcher.weights)
    return overruled(homes, said_of_pairs(carried(listings)), records, trained.matcher.weights)


def unlinked_table(subjects: Subjects, trained: Trained, config: Config) -> pd.DataFrame:
    """What depends on each row alone: `property_id` is filled only for the homes that training saw."""
    return table_from(unlinked_columns(subjects, trained, config), len(subjects.folds))


def shared_ids(known: pd.Series, homes: np.ndarray) -> pd.Series:
    """Reposts take the id of a trained home among them, or else that of their own cluster."""
    distinct, home = np.unique(homes, return_inverse=True)
    ids, seen = property_ids(distinct).to_numpy(object), np.flatnonzero(~known.array.isna())[::-1]
    theirs = known.to_numpy(object)[seen]
    ids[home[seen]] = theirs
    ids = ids[home]
    ids[seen] = theirs
    return text_column(ids)


def unlinked_columns(subjects: Subjects, trained: Trained, config: Config) -> dict[str, Column]:
    listings, discount = subjects.reading.listings, config.score.asking_discount

    def same(text: str) -> pd.api.extensions.ExtensionArray:
        return picked([text], np.zeros(len(listings), int))

    days, which = np.unique(subjects.features.day, return_inverse=True)
    dates = [None if np.isnan(day) else str(np.datetime64(int(day), "D")) for day in days]
    is_seen = subjects.numbers >= 0
    known = property_ids(trained.matcher.home_ids[subjects.numbers[is_seen]]).tolist() if is_seen.any() else []
    return {
        "listing_id": listings["listing_id"],
        **value_columns(subjects, trained, config),
        "property_id": picked(known, np.where(is_seen, is_seen.cumsum() - 1, -1)),
        "model_version": same(trained.version),
        "feature_version": same(trained.feature_version),
        "snapshot_id": same(trained.record.snapshot_id),
        "as_of": picked(dates, which),
        "valued_at": same(f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"),
        "basis": same(f"asking less {100 * discount:g}%" if discount else trained.record.basis),
        "seen_in_training": is_seen,
    }
