"""A city's folder: what scoring needs, and beside it the network for travel times."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from safetensors import SafetensorError

from multimodal_avm import stored
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.space.city import City

if TYPE_CHECKING:
    from multimodal_avm.space.network import Network

T = TypeVar("T")

_PARTS = _CITY, _NETWORK = "city", "network"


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


def _load(kind: type[T], folder: Path, part: str) -> T:
    if not (folder / part / stored.STATE).is_file():
        raise InputError(
            f"{folder}: " + ("not a city from `mavm space build`" if folder.exists() else "no such folder")
        )
    try:
        return stored.restore(kind, folder / part)
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(f"{folder}: the city is damaged, or from another version; build it again") from error
