"""The table that scoring gives: each ad's value, its home, and the versions that made it."""

import datetime

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.frames import text_array, text_column
from multimodal_avm.ingest.carried import carried
from multimodal_avm.link.linker import home_ids, property_ids
from multimodal_avm.link.links import report_repeated_ids
from multimodal_avm.link.overruled import overruled, said_of_pairs
from multimodal_avm.link.records import Records
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects, value


def values_table(subjects: Subjects, trained: Trained, config: Config) -> pd.DataFrame:
    homes = scored_homes(subjects.reading.listings, subjects.records, trained, config)
    return _table(subjects, trained, config, shared_ids(_known_ids(subjects, trained), homes))


def scored_homes(listings: pd.DataFrame, records: Records, trained: Trained, config: Config) -> np.ndarray:
    """Each ad's home among these ads, by the model's weights and appraisers' word."""
    report_repeated_ids(listings)
    homes = home_ids(records, config.link.threshold, trained.matcher.weights)
    return overruled(homes, said_of_pairs(carried(listings)), records, trained.matcher.weights)


def unlinked_table(subjects: Subjects, trained: Trained, config: Config) -> pd.DataFrame:
    """What depends on each row alone: `property_id` is filled only for the homes that training saw."""
    return _table(subjects, trained, config, _known_ids(subjects, trained))


def shared_ids(known: pd.Series, homes: np.ndarray) -> pd.Series:
    """Reposts take the id of a trained home among them, or else that of their own cluster."""
    distinct, home = np.unique(homes, return_inverse=True)
    ids, seen = property_ids(distinct).to_numpy(object), np.flatnonzero(~known.array.isna())[::-1]
    theirs = known.to_numpy(object)[seen]
    ids[home[seen]] = theirs
    ids = ids[home]
    ids[seen] = theirs
    return text_column(ids)


def _known_ids(subjects: Subjects, trained: Trained) -> pd.Series:
    ids = property_ids(trained.matcher.home_ids[subjects.numbers]).to_numpy(object)
    return text_column(np.where(subjects.numbers >= 0, ids, None))


def _table(subjects: Subjects, trained: Trained, config: Config, homes: pd.Series) -> pd.DataFrame:
    listings, discount = subjects.reading.listings, config.score.asking_discount

    def same(text: str) -> pd.api.extensions.ExtensionArray:
        return text_array([text]).take(np.zeros(len(listings), int))

    days, which = np.unique(subjects.features.day, return_inverse=True)
    dates = [None if np.isnan(day) else str(np.datetime64(int(day), "D")) for day in days]
    columns = {
        "listing_id": listings["listing_id"].array,
        **{name: column.array for name, column in value(subjects, trained, config).items()},
        "property_id": homes.array,
        "model_version": same(trained.version),
        "feature_version": same(trained.feature_version),
        "snapshot_id": same(trained.record.snapshot_id),
        "as_of": text_array(dates).take(which),
        "valued_at": same(f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"),
        "basis": same(f"asking less {100 * discount:g}%" if discount else trained.record.basis),
        "seen_in_training": subjects.numbers >= 0,
    }
    return pd.DataFrame(columns, copy=False)
