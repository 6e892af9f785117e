"""A flat map of one city, in metres, and a grid of squares on it."""

from dataclasses import dataclass

import numpy as np

METRES_A_DEGREE = 111_195.0
_ROW = 2**24


@dataclass
class Plane:
    """A sinusoidal projection. Saved grids are laid out on it, and scoring is spared the import of pyproj."""

    lon: float
    lat: float

    @classmethod
    def round(cls, degrees: np.ndarray) -> "Plane":
        lon, lat = np.nanquantile(degrees, 0.5, axis=0, method="lower")
        return cls(float(lon), float(lat))

    def metres(self, degrees: np.ndarray) -> np.ndarray:
        """Rows of longitude and latitude, as east and north."""
        lon, lat = degrees.T
        east = ((lon - self.lon + 180) % 360 - 180) * np.cos(np.radians(lat))
        return METRES_A_DEGREE * np.column_stack([east, lat - self.lat])

    def degrees(self, metres: np.ndarray) -> np.ndarray:
        east, north = metres.T / METRES_A_DEGREE
        lat = self.lat + north
        return np.column_stack([(self.lon + east / np.cos(np.radians(lat)) + 180) % 360 - 180, lat])


@dataclass
class Grid:
    side: float
    keys: np.ndarray  # sorted, one for each square

    @classmethod
    def under(cls, points: np.ndarray, side: float) -> "Grid":
        return cls(side, np.unique(_keys(points, side)))

    def widened(self, metres: float) -> "Grid":
        """With every square that is within so far, east-west and north-south."""
        steps = int(np.ceil(metres / self.side))
        keys, shifts = self.keys, np.arange(-steps, steps + 1)
        for stride in (1, _ROW):
            keys = np.unique(keys[:, None] + stride * shifts)
        return Grid(self.side, keys)

    @property
    def centres(self) -> np.ndarray:
        return (np.column_stack(np.divmod(self.keys, _ROW)) - _ROW // 2 + 0.5) * self.side

    def find(self, points: np.ndarray) -> np.ndarray:
        """Each point's square, or -1."""
        keys = _keys(np.nan_to_num(points, nan=1e8), self.side)
        found = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[found] == keys, found, -1)


def _keys(points: np.ndarray, side: float) -> np.ndarray:
    return (np.floor(points / side).astype(np.int64) + _ROW // 2) @ np.array([_ROW, 1])
