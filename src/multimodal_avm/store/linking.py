"""Links a file of ads with all those that a store has seen before."""

import json
import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.link.hashing import combine, fingerprint
from multimodal_avm.link.linker import Linkage, Past, link_records, property_ids
from multimodal_avm.link.links import link_table, pair_table, report_repeated_ids
from multimodal_avm.link.merge import merge_ads, photo_choice
from multimodal_avm.link.records import Records
from multimodal_avm.photos import PhotoResults
from multimodal_avm.store.database import Store
from multimodal_avm.store.decisions import follow_reviews, keep_apart

# Weights are learned again each time the store doubles, until they rest on this many ads.
ENOUGH_TO_LEARN = 100_000

log = logging.getLogger(__name__)


@dataclass
class LinkedFile:
    """Its tables are read from the store, so they show decisions made since."""

    store: Store
    listings: pd.DataFrame
    photo_results: PhotoResults
    versions: np.ndarray  # a hash of each row's content
    pictures: np.ndarray
    linkage: Linkage  # of the earlier ads, then the new ones
    earlier: int

    def table(self) -> pd.DataFrame:
        stored = _stored(self.store, self.versions).loc[self.versions]
        homes = stored["home"].to_numpy(np.int64).view(np.uint64)
        return link_table(self.listings["listing_id"], homes, stored["probability"].to_numpy(np.float64))

    def pairs(self) -> pd.DataFrame:
        """Those with a new ad."""
        ads = self.store.ads("listing_id, home")
        return pair_table(ads["listing_id"], replace(self.linkage, homes=ads["home"].to_numpy()), self.earlier)

    def homes(self) -> pd.DataFrame:
        """The file's homes. Their earlier ads count towards the prices, the area and the sources."""
        homes = _stored(self.store, self.versions).loc[self.versions]["home"].to_numpy(np.int64)
        past = self.store.ads_in("number, listing_id, source, date, version, home", np.unique(homes))
        past = past[~past["version"].isin(self.versions)]
        ads, versions = self.listings, self.versions
        if len(past):
            records = Records.join(self.store.records(past["number"].to_numpy()))
            known = {name: records.field(name) for name in ("price", "area_m2")}
            known["date"] = pd.to_datetime(past["date"], format="ISO8601")
            ads = pd.concat([ads, past[["listing_id", "source"]].astype("str").assign(**known)], ignore_index=True)
            homes, versions = np.append(homes, past["home"]), np.append(versions, past["version"])
        homes = homes.view(np.uint64)
        numbers = np.unique(homes, return_inverse=True)[1]
        return merge_ads(ads, numbers, property_ids(homes), versions, photo_choice(self.photo_results, self.pictures))


def link_file(
    store: Store, listings: pd.DataFrame, texts: list[str], photo_results: PhotoResults, config: Config
) -> LinkedFile:
    report_repeated_ids(listings)
    records = Records.of(listings, texts, photo_results)
    versions = _versions(listings, records)
    linkage, earlier = _add(store, listings, records, versions, content_digests(texts, photo_results), config)
    picture_of = dict(zip(linkage.photos.digest.tolist(), linkage.photos.picture.tolist(), strict=True))
    pictures = np.array([picture_of[digest] for digest in records.photos.digest.tolist()], np.uint64)
    return LinkedFile(store, listings, photo_results, versions, pictures, linkage, earlier)


def stored_homes(
    store: Store, listings: pd.DataFrame, records: Records, digests: list[str], config: Config
) -> np.ndarray:
    """`link_file` for a caller that wants only the homes. If no ad is new, nothing is compared."""
    versions = _versions(listings, records)
    if not np.isin(versions, _stored(store, versions).index).all():
        _add(store, listings, records, versions, digests, config)
    follow_reviews(store)
    return _stored(store, versions).loc[versions, "home"].to_numpy(np.int64).view(np.uint64)


def _versions(listings: pd.DataFrame, records: Records) -> np.ndarray:
    content = fingerprint(records.fields, list(records.fields))
    return combine(content, pd.util.hash_array(_dates(listings).fillna("").to_numpy(object))).view(np.int64)


def _stored(store: Store, versions: np.ndarray) -> pd.DataFrame:
    wanted = "version IN (SELECT value FROM json_each(?))"
    return store.ads("version, home, probability", wanted, json.dumps(versions.tolist())).set_index("version")


def _add(
    store: Store, listings: pd.DataFrame, records: Records, versions: np.ndarray, digests: list[str], config: Config
) -> tuple[Linkage, int]:
    """Links and stores the new ads. Gives the linkage of the earlier ads and those, and how many are earlier."""
    past = store.ads("number, version, home, probability")
    distinct, rows = np.unique(versions, return_index=True)
    rows = rows[~np.isin(distinct, past["version"].to_numpy(np.int64))]
    earlier, total = len(past), len(past) + len(rows)
    learned_from, weights = store.weights()
    if len(rows) and learned_from < min(total / 2, ENOUGH_TO_LEARN):
        weights = None
    numbers, old_homes = past["number"].to_numpy(np.int64), past["home"].to_numpy(np.int64).view(np.uint64)
    everything = Records.join([*store.records(numbers), records.take(rows)])
    linkage = link_records(everything, config.link.threshold, Past(old_homes, weights))
    if len(rows):
        if linkage.scorer.weights is not weights:
            store.set_weights(total, linkage.scorer.weights)
        new = listings.reindex(columns=["listing_id", "source"]).assign(
            date=_dates(listings), listing=records.field("listing"), version=versions, digests=digests
        )
        new = new.take(rows).assign(home=linkage.homes[earlier:].view(np.int64))
        added = replace(everything, photos=linkage.photos).take(np.arange(earlier, total))
        store.add(new.assign(probability=linkage.probability[earlier:]), added)
        likelier = np.flatnonzero(linkage.probability[:earlier] > past["probability"].to_numpy(np.float64))
        store.set_column("probability", numbers[likelier], linkage.probability[likelier])
        keep_apart(store)
    log.info("%d ads are new to the store, which now holds %d", len(rows), total)
    return linkage, earlier


def _dates(listings: pd.DataFrame) -> pd.Series:
    dates = listings["date"] if "date" in listings else pd.Series(pd.NaT, listings.index)
    return pd.Series(np.datetime_as_string(dates.to_numpy(), "s"), listings.index, "str").where(dates.notna())


def content_digests(texts: list[str], photo_results: PhotoResults) -> list[str]:
    """What each ad has put in the encoders' cache, or will when it is valued."""
    digests = [digest_of(text.encode()) if text else "" for text in texts]
    for row, digest in zip(photo_results.photos["row"].tolist(), photo_results.photos["digest"].tolist(), strict=True):
        digests[row] += f" {digest}"
    return digests
