"""A prepared city, with every feature worked out ahead for each square of its map, and the folder that holds it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from multimodal_avm import stored
from multimodal_avm.config import SpaceConfig
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.reasons import because
from multimodal_avm.space.geocoder import NOWHERE, Geocode, Geocoder, ask_service
from multimodal_avm.space.plane import Grid, Plane
from multimodal_avm.space.tables import TimeSeries
from multimodal_avm.stored import Stage

if TYPE_CHECKING:
    from multimodal_avm.space.network import Network


OUTSIDE, UNPLACED = str(because("off_the_map")), str(because("unplaced"))


_PARTS = _CITY, _NETWORK = "city", "network"


@dataclass
class City:
    STAGE = Stage("city", 1)

    plane: Plane
    grid: Grid
    columns: list[str]
    features: np.ndarray  # squares by columns
    geocoder: Geocoder | None
    series: list[TimeSeries]

    def describe(self, listings: pd.DataFrame, config: SpaceConfig | None = None) -> pd.DataFrame:
        """For each parsed listing: where it is, how surely, and its `space_*` features or why it has none."""
        ads = listings.reindex(columns=["lat", "lon", "date", "address", "postcode", "district"]).reset_index(drop=True)
        words = ads[["address", "postcode", "district"]].astype("str").fillna("")
        degrees = ads[["lon", "lat"]].to_numpy(float, copy=True)
        is_vague = np.isnan(degrees).any(axis=1)
        levels, km = np.full(len(ads), "given", object), np.zeros(len(ads))
        if is_vague.any():
            spots = self._geocode(words[is_vague], config or SpaceConfig())
            degrees[is_vague] = self.plane.degrees(spots[["x", "y"]].to_numpy())
            levels[is_vague], km[is_vague] = spots["level"], spots["error"] / 1000
        squares = self.grid.find(self.plane.metres(degrees))
        table = {
            "lat": degrees[:, 1],
            "lon": degrees[:, 0],
            "geocode_level": pd.array(levels, "str"),
            "geocode_km": km,
            "space_reason": pd.array(np.select([np.isnan(km), squares < 0], [UNPLACED, OUTSIDE], ""), "str"),
        }
        features = np.where(squares[:, None] < 0, np.nan, self.features[squares]).astype(float)
        table |= dict(zip(self.columns, features.T, strict=True))
        for series in self.series:
            table |= series.known_to(ads["date"], words["district"])
        return pd.DataFrame(table).set_axis(listings.index)

    def _geocode(self, words: pd.DataFrame, config: SpaceConfig) -> pd.DataFrame:
        asked = list(words.itertuples(index=False, name=None))
        spots: dict[tuple[str, ...], Geocode | None] = dict.fromkeys(asked)
        if config.geocoder_url:
            said = [parts for parts in spots if any(parts)]
            queries = [", ".join(filter(None, parts)) for parts in said]
            spots |= zip(said, ask_service(config.geocoder_url, config.geocoder_rate, queries, self.plane), strict=True)
        if self.geocoder:
            spots = {parts: spot or self.geocoder.place(*parts) for parts, spot in spots.items()}
        return pd.DataFrame([spots[parts] or NOWHERE for parts in asked])


def check_city_target(folder: Path) -> None:
    """Writing replaces the whole folder, so it may hold nothing but a city."""
    if folder.exists() and not (
        folder.is_dir() and all(part.name in _PARTS and (part / stored.STATE).is_file() for part in folder.iterdir())
    ):
        raise InputError(f"{folder}: something other than a city is there; choose another folder")


def save_city(city: City, network: "Network", folder: Path) -> None:
    check_city_target(folder)
    with atomic(folder) as scratch:
        stored.dump(city, scratch / _CITY)
        stored.dump(network, scratch / _NETWORK)


def load_city(folder: str | Path) -> City:
    return _load(City, Path(folder), _CITY)


def load_network(folder: str | Path) -> "Network":
    from multimodal_avm.space.network import Network

    return _load(Network, Path(folder), _NETWORK)


def _load[T](kind: type[T], folder: Path, part: str) -> T:
    if not (folder / part / stored.STATE).is_file():
        raise InputError(
            f"{folder}: " + ("not a city from `mavm space build`" if folder.exists() else "no such folder")
        )
    try:
        return stored.restore(kind, folder / part)
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(f"{folder}: the city is damaged, or from another version; build it again") from error
