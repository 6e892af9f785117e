"""Shortest trips on a street network, or in straight lines where there is none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from multimodal_avm.space.plane import Grid

MAX_SNAP_METRES = 800
# A smaller piece of network, beside a larger, is a mapping slip or a private yard: a trip from it would go nowhere.
MIN_ISLAND_SHARE = 0.05
_CELLS_AT_A_TIME = 10_000_000


@dataclass
class Streets:
    """Costs are metres on foot, or minutes by car."""

    points: np.ndarray
    costs: sparse.csr_array
    off_street: float  # the cost of a metre between a place and its nearest node

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    @property
    def junctions(self) -> np.ndarray:
        return self.points[np.diff(self.costs.indptr) > 2]

    def snap(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's node and the cost of getting there, which is infinite from too far off."""
        metres, nodes = self._tree.query(places, distance_upper_bound=MAX_SNAP_METRES)
        return nodes.clip(max=len(self.points) - 1), metres * self.off_street

    def between(self, origins: np.ndarray, destinations: np.ndarray, limit: float = np.inf) -> np.ndarray:
        (starts, onto), (ends, off) = self.snap(origins), self.snap(destinations)
        step = max(_CELLS_AT_A_TIME // len(self.points), 1)
        costs = np.empty((len(starts), len(ends)), np.float32)
        for at in range(0, len(starts), step):
            costs[at : at + step] = dijkstra(self.costs, indices=starts[at : at + step], limit=limit)[:, ends]
        costs += onto[:, None] + off
        direct = cdist(origins, destinations) * self.off_street
        # Next door is not by way of a node.
        return np.where(np.isfinite(costs) & (direct <= onto[:, None] + off), direct, costs)

    def to_nearest(self, origins: np.ndarray, destinations: np.ndarray) -> np.ndarray:
        (starts, onto), (ends, off) = self.snap(origins), self.snap(destinations)
        last = np.full(len(self.points), np.inf)
        np.minimum.at(last, ends, off + 1e-6)
        # One more node, joined to every destination, makes it a single search.
        joined = sparse.vstack([self.costs.T, sparse.csr_array(np.where(np.isinf(last), 0, last)[None])], "csr")
        joined.resize(len(last) + 1, len(last) + 1)
        costs = dijkstra(joined, indices=len(last))[starts] + onto
        direct = KDTree(destinations).query(origins)[0] * self.off_street
        return np.where(direct <= onto, direct, costs)

    def round(self, centre: np.ndarray, metres: float) -> "Streets | None":
        nodes = np.array(self._tree.query_ball_point(centre, metres, return_sorted=True), int)
        return Streets(self.points[nodes], self.costs[nodes][:, nodes], self.off_street) if len(nodes) else None


@dataclass
class StraightLines:
    detour: float

    def between(self, origins: np.ndarray, destinations: np.ndarray, limit: float = np.inf) -> np.ndarray:
        return self.detour * cdist(origins, destinations)

    def to_nearest(self, origins: np.ndarray, destinations: np.ndarray) -> np.ndarray:
        return self.detour * KDTree(destinations).query(origins)[0]

    def round(self, centre: np.ndarray, metres: float) -> "StraightLines":
        return self


def short_walks(
    paths: Streets | StraightLines, origins: np.ndarray, destinations: np.ndarray, metres: float
) -> sparse.csr_array:
    """The walks no longer than `metres`. Each tile of origins searches only the streets round it."""
    tiles, tree = Grid.under(origins, 1500), KDTree(destinations)
    found = [(np.empty(0), np.empty(0, int), np.empty(0, int))]
    by_tile = pd.DataFrame(origins).groupby(tiles.find(origins)).indices
    for tile, centre in enumerate(tiles.centres):
        rows = by_tile[tile]
        near = np.array(tree.query_ball_point(centre, tiles.side + metres), int)
        if len(near) and (local := paths.round(centre, tiles.side + metres)):
            lengths = local.between(origins[rows], destinations[near], metres)
            i, j = np.nonzero(lengths <= metres)
            found.append((lengths[i, j] + 1e-6, rows[i], near[j]))
    lengths, i, j = map(np.concatenate, zip(*found, strict=True))
    return sparse.csr_array((lengths.astype(np.float32), (i, j)), shape=(len(origins), len(destinations)))


def streets_of(
    nodes: list[np.ndarray], points: list[np.ndarray], rates: np.ndarray, step: float, off: float
) -> Streets:
    """A network with a node at each junction and about every `step` metres between.

    Each road has its nodes' ids, their points, and in `rates` its cost of a metre along it and against it (0 bars it).
    """
    ids, xy = np.concatenate(nodes), np.concatenate(points)
    road = np.repeat(np.arange(len(points)), [len(line) for line in points])
    _, node, uses = np.unique(ids, return_inverse=True, return_counts=True)
    along = np.r_[0, np.cumsum(np.hypot(*np.diff(xy, axis=0).T) + 1e-3)]
    is_last = np.r_[np.diff(road) != 0, True]
    joints = np.flatnonzero((uses[node] > 1) | is_last | np.roll(is_last, 1))

    # Each stretch between joints is cut into equal pieces.
    begins, ends = joints[:-1][~is_last[joints[:-1]]], joints[1:][~is_last[joints[:-1]]]
    pieces = np.ceil((along[ends] - along[begins]) / step).astype(int)
    stretch = np.repeat(np.arange(len(begins)), pieces)
    piece = np.arange(len(stretch)) - (np.cumsum(pieces) - pieces)[stretch]
    length = ((along[ends] - along[begins]) / pieces)[stretch]
    cuts = along[begins][stretch] + piece * length
    places = np.zeros((len(uses) + len(cuts), 2))
    places[node] = xy
    places[len(uses) :] = np.column_stack([np.interp(cuts, along, axis) for axis in xy.T])
    own = len(uses) + np.arange(len(cuts))
    tails = np.where(piece == 0, node[begins][stretch], own)
    heads = np.where(piece == pieces[stretch] - 1, node[ends][stretch], own + 1)

    costs = (length[:, None] * rates[road[begins][stretch]]).T.ravel()
    return _connected(places, np.r_[tails, heads], np.r_[heads, tails], costs, off)


def _connected(places: np.ndarray, tails: np.ndarray, heads: np.ndarray, costs: np.ndarray, off: float) -> Streets:
    order = np.flatnonzero(costs > 0)[np.argsort(costs[costs > 0], kind="stable")]
    # Parallel edges would be summed, so only the cheapest stays.
    kept = order[np.unique(tails[order] * len(places) + heads[order], return_index=True)[1]]
    graph = sparse.csr_array((costs[kept], (tails[kept], heads[kept])), shape=(len(places),) * 2)
    islands = connected_components(graph, connection="strong")[1]
    sizes = np.bincount(islands)
    is_used = np.bincount(np.r_[tails[kept], heads[kept]], minlength=len(places)) > 0
    nodes = np.flatnonzero(is_used & (sizes[islands] >= max(MIN_ISLAND_SHARE * sizes.max(), min(2, sizes.max()))))
    return Streets(places[nodes], graph[nodes][:, nodes], off)
