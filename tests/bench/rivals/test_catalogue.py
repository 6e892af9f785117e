import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline

from multimodal_avm.bench.rivals import NAMES, PAPERS, CannotRun, expand, rival, tuned
from multimodal_avm.bench.rivals.base import inner_splits
from multimodal_avm.config import Config, load_config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError

RECIPES = Path(__file__).parents[3] / "models" / "papers"


def test_groups_open_and_names_come_once():
    assert expand(["KNN", " hong-kong", "my.py:Mine"]) == [
        *("knn", "ols", "ols-plain", "random-forest", "extra-trees", "my.py:Mine")
    ]


def test_a_typo_gets_the_nearest_name():
    with pytest.raises(InputError, match=r"no rival is called 'xgbost'; did you mean xgboost\?"):
        expand(["xgbost"])


def test_each_paper_has_a_recipe_and_together_they_run_every_rival():
    recipes = {path.stem: expand(load_config(path).backtest.rivals) for path in RECIPES.glob("*.toml")}
    assert set(recipes) == set(PAPERS) - {"all"}
    assert {name for names in recipes.values() for name in names} == set(NAMES)


def test_the_base_install_runs_the_defaults_and_names_the_extra_for_the_rest():
    program = """
import sys
sys.modules.update(dict.fromkeys(["xgboost", "catboost", "ngboost", "pytorch_tabnet", "spreg"]))
import numpy, pandas
from multimodal_avm.bench.rivals import DEFAULT, CannotRun, rival
X = pandas.DataFrame({"area_m2": numpy.arange(30.0, 90)})
assert all(rival(name).fit(X, numpy.log(X["area_m2"]) + numpy.sin(X.index) / 9).findings().tables for name in DEFAULT)
assert "torch" not in sys.modules
for name in ("xgboost", "catboost", "ngboost", "stack", "tabnet"):
    try:
        rival(name)
    except CannotRun as reason:
        print(reason)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.stdout.count('is not installed; in a clone of multimodal-avm, run: pip install ".[baselines]"') == 5, (
        done
    )


def test_a_booster_needs_only_its_own_library(monkeypatch, market):
    for library in ("catboost", "ngboost"):
        monkeypatch.setitem(sys.modules, library, None)
    X, y, new, prices = market
    assert np.abs(rival("xgboost").fit(X, y).predict(new) - prices)[:-1].mean() < 0.15
    with pytest.raises(CannotRun, match="catboost is not installed"):
        rival("stack")


@pytest.mark.parametrize("path", ["sklearn.linear_model:Ridge", "sklearn.linear_model.Ridge"])
def test_a_plain_regressor_works_as_it_is(path, market):
    X, y, new, prices = market
    assert np.abs(rival(path).fit(X, y).predict(new) - prices)[:-1].mean() < 0.08


def test_a_file_of_ones_own_with_a_search_space(tmp_path, market):
    (tmp_path / "mine.py").write_text(
        "from sklearn.linear_model import Ridge\n"
        "def stiff():\n"
        "    model = Ridge(alpha=1e5)\n"
        "    model.search_space = {'alpha': (0.1, 100.0)}\n"
        "    return model\n"
    )
    X, y, new, prices = market
    stiff = rival(f"{tmp_path}/mine.py:stiff")
    errors = [np.abs(tuned(stiff, X, y, trials).fit(X, y).predict(new) - prices).mean() for trials in (0, 2)]
    assert errors[1] < errors[0] / 2
    assert stiff.regressor.alpha == 1e5


def test_tuning_keeps_the_defaults_where_nothing_beats_them(market):
    class Mean:
        search_space = {"shift": (1.0, 2.0)}  # noqa: RUF012
        shift = 0.0

        def set_params(self, shift):
            self.shift = shift

        def fit(self, X, y):
            self.mean = y.mean()

        def predict(self, X):
            return np.full(len(X), self.mean + self.shift)

    assert tuned(rival(Mean), *market[:2], trials=2).regressor.shift == 0


def test_a_large_dated_market_is_tuned_out_of_time(as_table):
    X, _ = as_table(generate_homes(3000))
    ((used, left),) = inner_splits(X, 0)
    assert X["date"].iloc[used].max() < X["date"].iloc[left].min()
    assert len(inner_splits(X[:300], 0)) == 5


def test_an_open_seed_is_set_even_inside_a_pipeline(market):
    X, y, new, _ = market
    pipeline = make_pipeline(ExtraTreesRegressor(3))
    first, again, other = (rival(pipeline, Config(seed=seed)).fit(X, y).predict(new) for seed in (1, 1, 2))
    np.testing.assert_allclose(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("text", "attribute", "error", "message"),
    [
        (None, "A", InputError, "no such file"),
        ("B = 1", "A", InputError, "defines no 'A'"),
        ("A = 1", "A", InputError, "needs `fit` and `predict`, and int lacks one"),
        ("A = (", "A", InputError, "can't be loaded: SyntaxError"),
        ("def A(size): ...", "A", InputError, "can't be loaded: TypeError.*size"),
        ("import a_library_that_is_absent", "A", CannotRun, "a_library_that_is_absent is not installed"),
    ],
)
def test_a_bad_import_path_says_what_is_wrong(tmp_path, text, attribute, error, message):
    if text:
        (tmp_path / "mine.py").write_text(text)
    with pytest.raises(error, match=message):
        rival(f"{tmp_path}/mine.py:{attribute}")
