from dataclasses import dataclass, make_dataclass

import numpy as np
import pytest
from scipy import sparse

from multimodal_avm import migrations, stored
from multimodal_avm.files import atomic


@dataclass
class Leaf:
    text: stored.Document
    pair: tuple[int, float]


@dataclass
class Tree:
    by_name: dict[str, Leaf]
    arrays: list[np.ndarray]
    matrix: sparse.csr_array
    missing: Leaf | None


def test_a_tree_of_dataclasses_comes_back_whole(tmp_path):
    leaf, strided = Leaf(stored.Document("a\r\nb"), (1, np.inf)), np.arange(12.0).reshape(3, 4).T[::2]
    stored.dump(Tree({"../user's: name": leaf}, [strided], sparse.csr_array(np.eye(2)), None), tmp_path / "out")
    tree = stored.restore(Tree, tmp_path / "out")
    assert tree.by_name["../user's: name"].pair == leaf.pair
    assert tree.missing is None
    np.testing.assert_array_equal(tree.arrays[0], strided)
    np.testing.assert_array_equal(tree.matrix.toarray(), np.eye(2))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out.txt").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic(tmp_path / "out.txt") as scratch:
        scratch.write_text("half")
        _ = 1 / 0
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.txt", "old")]


@dataclass
class Renamed:
    STAGE = stored.Stage("example", 2)

    words: list[str]
    weights: np.ndarray


def test_a_renamed_field_is_found_through_its_migration(tmp_path, monkeypatch):
    before = make_dataclass("Before", ["words", "pulls"], namespace={"STAGE": stored.Stage("example", 1)})
    stored.dump(before(["pulls", "state.json"], np.ones(2)), tmp_path)
    monkeypatch.setitem(migrations.STEPS, "example", (lambda state: migrations._rename(state, pulls="weights"),))
    after = stored.restore(Renamed, tmp_path)
    assert (after.words, after.weights.tolist()) == (["pulls", "state.json"], [1, 1])
