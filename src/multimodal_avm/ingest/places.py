"""Places that disagree with the rest of the file. Like `market`, this serves training and `check`, never scoring."""

import logging

import numpy as np
import pandas as pd

log = logging.getLogger(__name__)

_ENOUGH = 10


def mend_places(listings: pd.DataFrame) -> pd.DataFrame:
    """The listings with plainly swapped coordinates swapped back."""
    swapped = swapped_coordinates(listings)
    if not swapped.any():
        return listings
    log.info("swapped back the latitude and longitude of %d of %d ads", swapped.sum(), len(listings))
    lat, lon = listings["lat"], listings["lon"]
    return listings.assign(lat=lat.mask(swapped, lon), lon=lon.mask(swapped, lat))


def swapped_coordinates(listings: pd.DataFrame) -> np.ndarray:
    """Far from all the others as given, and among them the other way round."""
    away, away_if_swapped, reach = _distances(listings)
    return (away > max(3 * reach, 1)) & (away_if_swapped < 2 * reach) & (away > 5 * away_if_swapped)


def stray_coordinates(listings: pd.DataFrame) -> np.ndarray:
    away, _, reach = _distances(listings)
    return (away > max(10 * reach, 1)) & ~swapped_coordinates(listings)


def stray_postcodes(listings: pd.DataFrame) -> np.ndarray:
    """A pair seen at most twice, of a district and a postcode that each belong nearly wholly with another."""
    if not {"postcode", "district"} <= set(listings):
        return np.zeros(len(listings), bool)
    places = pd.DataFrame({"postcode": listings["postcode"], "district": listings["district"].str.lower(), "pair": 1})
    places = places.dropna()
    places["pair"] = places.groupby(["postcode", "district"])["pair"].transform("size")
    stray = places["pair"] <= 2
    for name in ("postcode", "district"):
        pairs = places.groupby(name)["pair"]
        main = pairs.transform("max")
        stray &= (main >= _ENOUGH) & (main >= 0.9 * pairs.transform("size"))
    return stray.reindex(listings.index, fill_value=False).to_numpy()


def _distances(listings: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, float]:
    """Degrees from the middle of the market, as given and if swapped, and the distance that holds most ads."""
    if "lat" not in listings or listings["lat"].count() < _ENOUGH:
        return np.zeros(len(listings)), np.zeros(len(listings)), 0.0
    points = listings[["lat", "lon"]].to_numpy()
    middle = np.nanmedian(points, axis=0)
    away, away_if_swapped = (np.hypot(*(way - middle).T) for way in (points, points[:, ::-1]))
    return away, away_if_swapped, max(float(np.nanquantile(np.minimum(away, away_if_swapped), 0.9)), 0.1)
