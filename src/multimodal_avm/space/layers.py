"""The user's own points, lines and polygons, and what they say of each place."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from multimodal_avm.config import Config
from multimodal_avm.config.space import LayerConfig
from multimodal_avm.errors import InputError
from multimodal_avm.space.nearby import RINGS, Surroundings
from multimodal_avm.space.spelling import slug
from multimodal_avm.space.tables import Table

log = logging.getLogger(__name__)

MAX_COLUMNS = 40
NEIGHBOURS = 5
_WITH_SHAPES = (".geojson", ".json", ".gpkg")


@dataclass
class Layer:
    path: Path
    shapes: np.ndarray
    totals: pd.DataFrame  # counts of something, such as jobs
    levels: pd.DataFrame  # measurements, such as noise

    @property
    def name(self) -> str:
        return slug(self.path.stem).replace("_", "")

    @property
    def centres(self) -> np.ndarray:
        return shapely.get_coordinates(shapely.centroid(self.shapes))

    def features(self, around: Surroundings) -> dict[str, np.ndarray]:
        sums = around.totals(self.centres, self.totals.to_numpy(), RINGS["800m"]).T
        found = {f"{name}_800m": column for name, column in zip(self.totals, sums, strict=True)}
        are_areas = (shapely.get_dimensions(self.shapes) == 2).all()
        if self.levels.size:
            found |= self._underfoot(around) if are_areas else self._interpolated(around)
        if not self.totals.size and not (self.levels.size and are_areas):
            found["km"] = around.metres_to(self.shapes) / 1000
            found["800m"] = around.counts(self.shapes)[:, list(RINGS).index("800m")]
        return {f"{self.name}_{what}": column for what, column in found.items()}

    def _underfoot(self, around: Surroundings) -> dict[str, np.ndarray]:
        shape, place = around.inside(self.shapes)
        # Where polygons overlap, as noise contours do, the smallest speaks.
        pairs = pd.DataFrame({"shape": shape, "place": place, "area": shapely.area(self.shapes)[shape]})
        chosen = pairs.sort_values("area", kind="stable").drop_duplicates("place")
        levels = self.levels.iloc[chosen["shape"]].set_axis(chosen["place"]).reindex(range(len(around.places)))
        return {str(name): column.to_numpy() for name, column in levels.items()}

    def _interpolated(self, around: Surroundings) -> dict[str, np.ndarray]:
        found, centres = {}, self.centres
        for name, column in self.levels.dropna(axis=1, how="all").items():
            known = column.notna().to_numpy()
            found[str(name)] = interpolate(centres[known], column.to_numpy()[known], around.places, RINGS["2km"])
        return found


def interpolate(points: np.ndarray, values: np.ndarray, places: np.ndarray, metres: float = np.inf) -> np.ndarray:
    """The nearest points' values, weighted by inverse squared distance. NaN with none within so far."""
    distances, nearest = KDTree(points).query(places, NEIGHBOURS, distance_upper_bound=metres)
    weights = 1 / (distances**2 + 1)
    with np.errstate(invalid="ignore"):
        weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("pn,pn...->p...", weights, values[nearest.clip(max=len(points) - 1)])


def read_layer(path: Path, config: Config) -> Layer:
    """With its shapes in WGS 84 degrees."""
    settings = config.space.layers.get(path.stem, LayerConfig())
    crs = None
    if path.suffix.lower() in _WITH_SHAPES:
        shapes, table, crs = _read_shapes(path, config, settings.table)
    else:
        table = Table(path, config.read)
        wkt = table.header("geometry", "wkt", "geom")
        cells = table.texts(wkt).to_numpy(object) if wkt else None
        shapes = shapely.points(table.coordinates()) if cells is None else shapely.from_wkt(cells, "ignore")
    shapes = _in_degrees(path, shapes, settings.crs or crs)
    is_placed = (np.abs(shapely.bounds(shapes)) <= [180, 90, 180, 90]).all(axis=1) & shapely.bounds(shapes).any(axis=1)
    if not is_placed.any():
        raise InputError(f"{path}: no row is at a longitude and latitude; set `space.layers.{path.stem}.crs`")
    if not is_placed.all():
        log.warning("%s: skipped %d rows that have no place", path, (~is_placed).sum())
    shapes, numbers = shapely.make_valid(shapes[is_placed]), table.numbers()[is_placed]
    if numbers.shape[1] > MAX_COLUMNS:
        raise InputError(f"{path}: more than {MAX_COLUMNS} numeric columns; keep those that matter")
    totals = _totals(path, shapes, numbers, settings)
    log.info("%s: adding up %s; averaging %s", path, totals, [name for name in numbers if name not in totals])
    return Layer(path, shapes, numbers[totals], numbers.drop(columns=totals))


def _totals(path: Path, shapes: np.ndarray, numbers: pd.DataFrame, settings: LayerConfig) -> list[str]:
    if settings.totals is None:
        are_counts = ((numbers.fillna(0) % 1 == 0) & ~(numbers < 0)).all()
        return [] if shapely.get_dimensions(shapes).any() else [name for name in numbers if are_counts[name]]
    for name in settings.totals:
        if slug(name) not in numbers:
            raise InputError(f"{path}: `totals` names {name!r}, which is not one of its numeric columns")
    return [slug(name) for name in settings.totals]


def _read_shapes(path: Path, config: Config, table: str | None) -> tuple[np.ndarray, Table, str | None]:
    from pyogrio import errors, list_layers, raw

    if not path.is_file():
        raise InputError(f"{path}: no such file")
    # Naming the driver keeps GDAL from taking the file for a format that points to other files or to URLs.
    source = f'GPKG:"{path.resolve()}"' if path.suffix.lower() == ".gpkg" else f"GeoJSON:{path.resolve()}"
    try:
        names = [name for name, kind in list_layers(source) if kind]
        if len(names) > 1 and table is None:
            raise InputError(f"{path}: set `space.layers.{path.stem}.table` to one of {', '.join(names)}")
        about, _, shapes, columns = raw.read(source, layer=table or next(iter(names), None), force_2d=True)
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise InputError(f"{path}: not GeoJSON or a GeoPackage that can be read: {error}") from error
    if shapes is None:
        raise InputError(f"{path}: it has no shapes")
    cells = pd.DataFrame(dict(zip(about["fields"], columns, strict=True)), range(len(shapes)))
    return shapely.from_wkb(shapes, "ignore"), Table(path, config.read, cells), about["crs"]


def _in_degrees(path: Path, shapes: np.ndarray, crs: str | None) -> np.ndarray:
    if crs is None:
        return shapes
    import pyproj

    pyproj.network.set_network_enabled(False)
    try:
        change = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"{path}: {crs[:60]!r} is not a known coordinate system") from error
    return shapely.transform(shapes, lambda points: np.column_stack(change.transform(*points.T)))
