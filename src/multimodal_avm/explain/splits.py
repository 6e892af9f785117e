"""A LightGBM model's splits, as arrays over all its trees."""

from dataclasses import dataclass

import numpy as np

# The bits of a split's `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _NAN_IS_MISSING = 1, 2, 8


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
