"""Puts homes on a flat map, in km. A home without coordinates is put at the centre of its street or zone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.features.inputs import VAGUENESS
from multimodal_avm.frames import numbers_in

KM_A_DEGREE = 111.2
# So far off that a home with no place is nobody's neighbour.
NOWHERE = 1e5
ZONES = ("building_id", "address", "postcode", "district")
MIN_PLACED = 10


@dataclass
class Atlas:
    centre: tuple[float, float]
    zones: dict[str, np.ndarray]  # for each level of a column: east, north and radius, with a row of NaN last

    @classmethod
    def fit(cls, table: pd.DataFrame, codes: dict[str, np.ndarray]) -> "Atlas | None":
        lat, lon = _degrees(table)
        placed = ~np.isnan(lat + lon)
        if placed.sum() < MIN_PLACED:
            return None
        atlas = cls((float(np.median(lat[placed])), float(np.quantile(lon[placed], 0.5, method="lower"))), {})
        points = pd.DataFrame(atlas.project(table))
        for column in (column for column in ZONES if column in codes):
            zones = points.groupby(codes[column])
            off_centre = np.hypot(*(points - zones.transform("median")).to_numpy().T)
            radii = pd.Series(off_centre).groupby(codes[column]).mean()
            # A zone of one or two homes looks smaller than it is.
            radii = radii.where(zones[0].count() > 2).fillna(radii[radii > 0].median()).fillna(1).clip(lower=0.05)
            outline = zones.median().assign(radius=radii).reindex(range(codes[column].max() + 2))
            atlas.zones[column] = outline.to_numpy()
        return atlas

    def project(self, table: pd.DataFrame) -> np.ndarray:
        lat, lon = _degrees(table)
        east = ((lon - self.centre[1] + 180) % 360 - 180) * np.cos(np.radians(lat))
        return KM_A_DEGREE * np.column_stack([east, np.where(np.isnan(east), np.nan, lat - self.centre[0])])

    def locate(self, table: pd.DataFrame, codes: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each home's place, and how vague it is."""
        points = self.project(table)
        vagueness = np.where(np.isnan(points[:, 0]), np.inf, table.get(VAGUENESS, 0))
        for column, outlines in self.zones.items():
            outline = outlines[codes[column]]
            closer = (outline[:, 2] < vagueness) & ~np.isnan(outline[:, 0])
            points[closer], vagueness[closer] = outline[closer, :2], outline[closer, 2]
        return np.nan_to_num(points, nan=NOWHERE), np.where(np.isinf(vagueness), np.nan, vagueness)


def _degrees(table: pd.DataFrame) -> np.ndarray:
    return numbers_in(table, ("lat", "lon")).T
