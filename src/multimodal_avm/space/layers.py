"""What lies near each place, from the map and from the user's own points, lines and polygons."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree
from scipy.special import entr

from multimodal_avm.config import Config, LayerConfig
from multimodal_avm.errors import InputError
from multimodal_avm.space.spelling import slug
from multimodal_avm.space.streets import StraightLines, Streets
from multimodal_avm.space.tables import Table

RINGS = {"300m": 300, "800m": 800, "2km": 2000}
OUTLINE_STEP_METRES = 20
MAX_COLUMNS = 40
NEIGHBOURS = 5
_WITH_SHAPES = (".geojson", ".json", ".gpkg")

log = logging.getLogger(__name__)


class Surroundings:
    """Measures shapes from a fixed set of places."""

    def __init__(self, places: np.ndarray) -> None:
        self.places = places
        self._tree, self._points = KDTree(places), shapely.points(places)
        self._index = shapely.STRtree(self._points)

    def counts(self, shapes: np.ndarray) -> np.ndarray:
        """Places by rings: how many of the shapes reach into each."""
        radii = np.array(list(RINGS.values()))
        is_point = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
        points = KDTree(shapely.get_coordinates(shapes[is_point]))
        counts = np.column_stack([points.query_ball_point(self.places, r, return_length=True) for r in radii])
        for shape in shapes[~is_point]:
            anchor = shapely.get_coordinates(shape.representative_point())[0]
            span = np.hypot(*(shapely.get_coordinates(shape) - anchor).T).max()
            near = np.array(self._tree.query_ball_point(anchor, radii[-1] + span), int)
            metres = np.hypot(*(self.places[near] - anchor).T)
            # Only where the shape's own size could decide it is the true distance needed.
            is_open = ((metres[:, None] > radii) & (metres[:, None] - span <= radii)).any(axis=1)
            metres[is_open] = shapely.distance(shape.simplify(5), self._points[near[is_open]])
            counts[near] += metres[:, None] <= radii
        return counts

    def totals(self, points: np.ndarray, weights: np.ndarray, metres: float) -> np.ndarray:
        """The sum of each column of weights over the points within so far."""
        sums = np.zeros((len(self.places), weights.shape[1]))
        for point, weight in zip(points, np.nan_to_num(weights), strict=True):
            sums[self._tree.query_ball_point(point, metres)] += weight
        return sums

    def metres_to(self, shapes: np.ndarray, paths: Streets | StraightLines | None = None) -> np.ndarray:
        """To the nearest shape, along `paths` or as the crow flies."""
        outlines = shapely.get_coordinates(shapely.segmentize(shapes, OUTLINE_STEP_METRES))
        metres = (paths or StraightLines(1)).to_nearest(self.places, outlines)
        metres[self.inside(shapes)[1]] = 0
        return metres

    def inside(self, shapes: np.ndarray) -> np.ndarray:
        """Pairs, in two rows, of a shape and a place that it covers."""
        return self._index.query(shapes, "intersects")


def mix_entropy(counts: np.ndarray) -> np.ndarray:
    """From 0, for one category (a column) or none, to 1 for an even mix of all."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    return entr(shares).sum(axis=1) / np.log(counts.shape[1])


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
