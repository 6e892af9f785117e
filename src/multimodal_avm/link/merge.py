"""One record a home, from its ads."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multimodal_avm import schema
from multimodal_avm.frames import Column
from multimodal_avm.link.hashing import fingerprint, firsts
from multimodal_avm.link.links import Links
from multimodal_avm.photos import PhotoResults

MOST_PHOTOS = 12
_OF_THE_AD = ("listing_id", "source", "url", "date", "price", "currency", "area_m2", "lat", "lon", "photos")


def merge_homes(listings: pd.DataFrame, links: Links, photo_results: PhotoResults | None) -> pd.DataFrame:
    """In the order of home numbers. `row` is a home's latest ad, among those with a price if any has one."""
    fields = links.records.fields
    content = fingerprint(fields, list(fields))
    return merge_ads(
        listings,
        links.homes,
        links.table["property_id"],
        content,
        photo_choice(photo_results, links.linkage.photos.picture),
    )


def photo_choice(photo_results: PhotoResults | None, pictures: np.ndarray) -> pd.DataFrame | None:
    return (
        None if photo_results is None or photo_results.photos.empty else photo_results.photos.assign(picture=pictures)
    )


def merge_ads(
    ads: pd.DataFrame, homes: np.ndarray, property_ids: pd.Series, ties: np.ndarray, photos: pd.DataFrame | None
) -> pd.DataFrame:
    """Among ads of one date the lowest price is taken as the latest, as asking prices fall; then `ties` decides."""
    given = ads.reset_index(drop=True)
    ads = given.reindex(columns=["listing_id", "source", "date", "price", "area_m2"])
    dates = pd.to_datetime(ads["date"])
    order = np.lexsort((ties, -ads["price"].to_numpy(), dates.to_numpy().view(np.int64), homes))
    ads, home = ads.assign(date=dates).take(order), homes[order]

    def latest(has: np.ndarray) -> np.ndarray:
        """For each home its last row that `has` something, or else its last row."""
        rank = np.where(has[order], len(order), 0) + np.arange(len(order))
        return order[np.maximum.reduceat(rank, np.flatnonzero(firsts(home))) % len(order)] if len(order) else order

    rows = latest(given["price" if "price" in given else "listing_id"].notna().to_numpy())
    merged = given[[name for name in ("listing_id", "date", "price", "currency") if name in given]].take(rows)
    merged = merged.reset_index(names="row").reindex(columns=[*dict.fromkeys(["row", *merged, "date", "price"])])
    merged.insert(0, "property_id", property_ids.array[rows])
    merged["area_m2"] = ads["area_m2"].groupby(home).median()
    left_out = (*_OF_THE_AD, *schema.PROSE, schema.REJECTED, schema.DOUBTS)
    groups = [[name] for name in given if name not in left_out] + [["lat", "lon"]] * ({"lat", "lon"} <= set(given))
    filled: dict[str, Column] = {}
    borrowed = np.full(len(rows), "", object)
    ids = given["listing_id"].to_numpy(object)
    for names in groups:
        # Each home's values come from its own ad, or where that has none from the latest that has.
        has = np.logical_and.reduce([given[name].notna().to_numpy() for name in names])
        newest = latest(has)
        borrows = ~has[rows] & has[newest]
        filled |= {name: given[name].array[np.where(borrows, newest, rows)] for name in names}
        borrowed[borrows] += f"{'+'.join(names)}=" + ids[newest[borrows]] + "|"
    merged = pd.DataFrame(dict(merged.items()) | filled)
    merged["ads"] = np.bincount(home)
    merged["first_date"] = ads["date"].groupby(home).min()
    history = ads["date"].dt.strftime("%Y-%m-%d=").fillna("") + _plain_numbers(ads["price"])
    merged["price_history"] = _joined(history[~pd.DataFrame({"home": home, "step": history}).duplicated()], homes)
    merged["listing_ids"] = _joined(ads["listing_id"], homes)
    merged["sources"] = _joined(ads["source"][~ads[["source"]].assign(home=home).duplicated()].astype("str"), homes)
    merged["area_from"] = _joined(ads["listing_id"] + "=" + _plain_numbers(ads["area_m2"]), homes)
    merged["filled_from"] = pd.Series(borrowed, dtype="str").str.rstrip("|")
    if photos is not None:
        merged["photos"] = _representative(photos, homes, len(merged))
    return merged


def _plain_numbers(values: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(values)
    return pd.Series(pd.array([*(f"{value:.15g}" for value in distinct), None], "str")[codes], values.index)


def _joined(texts: pd.Series, homes: np.ndarray) -> pd.Series:
    """`texts` are indexed by row and sorted by home."""
    texts = texts.dropna()
    ends = np.cumsum(np.bincount(homes[texts.index], minlength=homes.max(initial=-1) + 1))
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), pa.array(texts.to_numpy(object), pa.string()))
    return pd.Series(pc.binary_join(lists, "|"), dtype="str")


def _representative(photos: pd.DataFrame, homes: np.ndarray, count: int) -> list[list[str]]:
    """Each picture once, and every kind of room before a second photo of any."""
    photos = photos.assign(home=homes[photos["row"]]).sort_values(["digest", "path"])
    photos = photos.drop_duplicates(["home", "picture"])
    photos = photos.assign(turn=photos.groupby(["home", "room"], dropna=False).cumcount())
    chosen = photos.sort_values("turn", kind="stable").groupby("home").head(MOST_PHOTOS).groupby("home")["path"]
    paths = chosen.agg(list).to_dict()
    return [paths.get(home, []) for home in range(count)]
