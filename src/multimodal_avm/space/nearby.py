"""What lies near each place. A park or a coast is as near as its edge."""

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.special import entr

from multimodal_avm.space.streets import StraightLines, Streets

RINGS = {"300m": 300, "800m": 800, "2km": 2000}
OUTLINE_STEP_METRES = 20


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
