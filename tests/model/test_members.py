import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from multimodal_avm import AVM, generate_homes
from multimodal_avm.config import ModelConfig
from multimodal_avm.errors import InputError
from multimodal_avm.model.members import ESTIMATE, FitOptions, members_of

HOMES, NEW = generate_homes(150), generate_homes(30, seed=1)


@pytest.mark.parametrize("name", ["comparables", "trees", "corrected comparables", "forest"])
def test_a_members_contributions_add_up_to_its_predictions(name):
    random, config = np.random.default_rng(0), ModelConfig(members={"forest": ExtraTreesRegressor(5)})
    X = pd.DataFrame(random.normal(size=(200, 4)), columns=["a", "b", "idle", ESTIMATE])
    y = X["a"] * X["b"] + X[ESTIMATE]
    X = X.assign(idle=0.0, b=X["b"].mask(X.index % 9 == 0))
    member = members_of(config)[name].fit(X, y.to_numpy(), np.ones(200), FitOptions(config, 0))
    contributions = member.contributions(X)
    assert np.ptp(member.predict(X) - contributions.sum(1) - member.corrects * X[ESTIMATE]) < 1e-9
    assert not contributions[:, 2].any()
    np.testing.assert_allclose(member.contributions(X[5:6]), contributions[5:6], atol=1e-9)


def test_a_useless_member_gets_next_to_no_weight():
    model = AVM(model={"members": {"far off": DummyRegressor(strategy="constant", constant=15)}}).fit(HOMES)
    assert model.pipeline.ensemble.weights["far off"] < 0.001


def test_a_member_is_saved_and_opened_only_if_its_types_are_trusted(tmp_path, monkeypatch):
    model = AVM(members={"forest": ExtraTreesRegressor(5)}).fit(HOMES)
    with pytest.raises(InputError, match=r"MAVM_TRUST=sklearn\.tree\._tree\.Tree"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())

    monkeypatch.setenv("MAVM_TRUST", "sklearn.tree._tree.Tree")
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(AVM.load(tmp_path / "model").predict(NEW), model.predict(NEW))
    np.testing.assert_array_equal(AVM(members=model.members).fit(HOMES).predict(NEW), model.predict(NEW))
    monkeypatch.delenv("MAVM_TRUST")
    with pytest.raises(InputError, match="not trusted"):
        AVM.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"trees": Ridge()}, "own members"),
        ({"mine": Ridge}, "must be a scikit-learn regressor"),
        ({"mine": "sklearn.linear_model:Rigde"}, "can't be made"),
        (dict.fromkeys("abcd", Ridge()), "at most 3"),
    ],
)
def test_a_wrong_member_is_a_clear_error(members, cause):
    with pytest.raises(InputError, match=cause):
        AVM(members=members).fit(HOMES)
