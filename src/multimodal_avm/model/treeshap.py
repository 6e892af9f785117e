"""TreeSHAP for many rows at once, in a time that grows with a tree's nodes and depth rather than its depth squared.

A row enters a leaf's Shapley value only through whether it meets the path's splits on each column. With `o` for that,
and `z` for the share of training rows that meet them, column i gets from a leaf of value v

    v (o_i - z_i) ∫ ∏ (z_j (1 - t) + o_j t) dt, over the path's other columns j, for t from 0 to 1.

That is a polynomial, which a few Gauss-Legendre points integrate exactly. The products are passed down the trees and
their sums back up, so that leaves share the work on their common path (Yu, Bifet, Read and Xu: Linear TreeSHAP).
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

# The bits of a split's `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _NAN_IS_MISSING = 1, 2, 8


# These keep the working arrays in the processor's cache.
ROWS_AT_A_TIME, SPLITS_AT_A_TIME = 128, 512


@dataclass
class Splits:
    columns: int
    tree: np.ndarray
    column: np.ndarray
    source: np.ndarray  # the row of `tested` that goes left if it is at most the threshold
    threshold: np.ndarray
    children: np.ndarray  # left and right; -1 for a leaf
    leaves: np.ndarray  # the value of a child that is a leaf, and 1 for the others
    shares: np.ndarray  # of the training rows that came to the split, those that went to each child
    sets: list[tuple[int, np.ndarray]]  # for each categorical split, its column and the categories that go left

    @classmethod
    def of(cls, model_text: str) -> "Splits":
        head, *texts = model_text.partition("\nend of trees")[0].split("\nTree=")
        trees = [tree for tree in map(_fields, texts) if tree["num_leaves"] != "1"]

        def joined(name: str, kind: type = int) -> np.ndarray:
            return np.array(" ".join(tree[name] for tree in trees).split(), kind)

        columns, sizes = int(_fields(head)["max_feature_idx"]) + 1, joined("num_leaves") - 1
        tree = np.arange(len(trees)).repeat(sizes)
        first = (sizes.cumsum() - sizes)[tree, None]
        children = np.column_stack([joined("left_child"), joined("right_child")])
        is_leaf = children < 0
        leaf, split = np.where(is_leaf, first + tree[:, None] + ~children, 0), np.where(is_leaf, -1, first + children)
        counts = joined("internal_count")
        shares = np.where(is_leaf, joined("leaf_count")[leaf], counts[split]) / counts[:, None]

        column, threshold, kind = joined("split_feature"), joined("threshold", float), joined("decision_type")
        # A column that training never saw empty takes a gap for a zero.
        gaps_go_left = np.where(kind & _NAN_IS_MISSING, kind & _DEFAULT_LEFT > 0, threshold >= 0)
        source, by_category = column + columns * gaps_go_left, np.flatnonzero(kind & _CATEGORICAL)
        sets = [(column[at], _categories(trees[tree[at]], int(threshold[at]))) for at in by_category]
        source[by_category], threshold[by_category] = 2 * columns + np.arange(len(sets)), 0
        leaves = np.where(is_leaf, joined("leaf_value", float)[leaf], 1)
        return cls(columns, tree, column, source, threshold, split, leaves, shares, sets)

    def tested(self, matrix: np.ndarray) -> np.ndarray:
        """Each column as a row with its gaps sent right, then with them sent left, then each categorical test."""
        cells = matrix.T.astype(float)
        outside = [~np.isin(np.trunc(cells[column]), categories) for column, categories in self.sets]
        return np.vstack([cells, np.where(np.isnan(cells), -np.inf, cells), *outside])


def _fields(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def _categories(tree: dict[str, str], number: int) -> np.ndarray:
    start, end = map(int, tree["cat_boundaries"].split()[number : number + 2])
    bits = np.array(tree["cat_threshold"].split()[start:end], "<u4").view(np.uint8)
    return np.flatnonzero(np.unpackbits(bits, bitorder="little"))


class TreeShap:
    """Gives what LightGBM's `pred_contrib` and `shap.TreeExplainer` do, but for the base value."""

    def __init__(self, model_text: str) -> None:
        self.splits = splits = Splits.of(model_text)
        paths = _Paths.of(splits)
        # Trees of like depth need the same number of points.
        points = np.zeros(splits.tree.max(initial=-1) + 1, int)
        np.maximum.at(points, splits.tree, (paths.columns_passed + 1) // 2)
        order = np.lexsort((splits.tree, points[splits.tree]))
        starts = np.flatnonzero(np.diff(splits.tree[order], prepend=-1))
        cuts = starts[np.flatnonzero(np.diff(starts // SPLITS_AT_A_TIME, prepend=-1))]
        parts = [order[start:end] for start, end in pairwise([*cuts, len(order)])]
        self.groves = [_Grove(splits, paths, part, points[splits.tree[part]].max()) for part in parts]

    def values(self, matrix: np.ndarray) -> np.ndarray:
        found = np.zeros(matrix.shape[::-1])
        starts = range(0, len(matrix), ROWS_AT_A_TIME)
        tested = [self.splits.tested(matrix[start : start + ROWS_AT_A_TIME]) for start in starts]
        for grove in self.groves:
            for start, cells in zip(starts, tested, strict=True):
                found[:, start : start + ROWS_AT_A_TIME] += grove.values(cells)
        return found.T


@dataclass
class _Paths:
    """What lies between each split and its root. Split s has the branches 2s and 2s + 1; -1 is no branch."""

    above: np.ndarray  # the branch that leads to it
    earlier: np.ndarray  # the last branch on the way that tests the same column
    depth: np.ndarray
    columns_passed: np.ndarray  # how many different ones, with its own
    shares: np.ndarray  # for each branch, z of its column; then 1, for no branch

    @classmethod
    def of(cls, splits: Splits) -> "_Paths":
        count, children = len(splits.column), splits.children.ravel()
        above, earlier = np.full((2, count), -1)
        above[children[children >= 0]] = np.flatnonzero(children >= 0)
        depth, passed, shares = np.zeros(count, int), np.ones(count, int), np.append(splits.shares, 1)
        climbing = np.flatnonzero(above >= 0)
        branches = above[climbing]
        while len(climbing):
            depth[climbing] += 1
            same = (splits.column[branches // 2] == splits.column[climbing]) & (earlier[climbing] < 0)
            earlier[climbing[same]] = branches[same]
            branches = above[branches // 2]
            climbing, branches = climbing[branches >= 0], branches[branches >= 0]
        for level in range(1, depth.max(initial=0) + 1):
            at = np.flatnonzero(depth == level)
            passed[at] = passed[above[at] // 2] + (earlier[at] < 0)
            shares[:-1].reshape(-1, 2)[at] *= shares[earlier[at], None]
        return cls(above, earlier, depth, passed, shares)


class _Grove:
    """Some whole trees, with their splits in order of depth so that each level is one step.

    At a split a row is in one of three states: it failed an earlier test of that column, goes left, or goes right.
    """

    def __init__(self, splits: Splits, paths: _Paths, part: np.ndarray, points: int) -> None:
        part = part[np.argsort(paths.depth[part], kind="stable")]
        by_number = np.argsort(part)

        def renumbered(branches: np.ndarray) -> np.ndarray:
            return np.where(
                branches < 0, -1, 2 * by_number[np.searchsorted(part[by_number], branches // 2)] + branches % 2
            )

        self.above, self.earlier = renumbered(paths.above[part]), renumbered(paths.earlier[part])
        edges = np.searchsorted(paths.depth[part], np.arange(paths.depth[part[-1]] + 2))
        self.levels = [slice(start, end) for start, end in pairwise(edges)]
        self.source, self.threshold = splits.source[part], splits.threshold[part, None]
        self.to_columns = sparse.csr_array(
            (np.ones(len(part)), (splits.column[part], np.arange(len(part)))), (splits.columns, len(part))
        )

        nodes, weights = np.polynomial.legendre.leggauss(points)
        t = ((nodes + 1) / 2)[:, None]
        # The axes are split, side, point and state. Each branch replaces the factor of its column's earlier branch.
        z_before = paths.shares[paths.earlier[part]][:, None, None, None]
        z_now = paths.shares[:-1].reshape(-1, 2)[part][:, :, None, None]
        met_before, met_now = np.array([0, 1, 1]), np.array([[0, 1, 0], [0, 0, 1]])[:, None]
        before, now = z_before * (1 - t) + met_before * t, z_now * (1 - t) + met_now * t
        self.steps = (now / before * splits.leaves[part][:, :, None, None]).reshape(len(part), -1, 3)
        gains = weights[:, None] / 2 * ((met_now - z_now) / now - (met_before - z_before) / before)
        # A row that has already failed this column gains nothing.
        self.gains = np.ascontiguousarray(gains.reshape(len(part), -1, 3)[..., 1:].swapaxes(1, 2))

    def values(self, cells: np.ndarray) -> np.ndarray:
        """From tested cells by rows, to columns by rows."""
        count, rows = len(self.source), cells.shape[1]
        goes_left = cells[self.source] <= self.threshold
        met = np.ones((2 * count + 1, rows), bool)
        sides = met[:-1].reshape(count, 2, rows)
        for level in self.levels:
            so_far = met[self.earlier[level]]
            np.logical_and(so_far, goes_left[level], out=sides[level, 0])
            np.logical_xor(so_far, sides[level, 0], out=sides[level, 1])
        states = np.empty((count, 3, rows))
        states[:, 0], states[:, 1:] = ~met[self.earlier], sides

        products = (self.steps @ states).reshape(count, 2, -1)
        of_branches = products.reshape(2 * count, -1)
        for level in self.levels[1:]:
            products[level] *= of_branches[self.above[level], None]
        for level in self.levels[:0:-1]:
            of_branches[self.above[level]] = products[level, 0] + products[level, 1]
        gained = self.gains @ products.reshape(count, -1, rows)
        return self.to_columns @ np.einsum("skr,skr->sr", gained, states[:, 1:])
