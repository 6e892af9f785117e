"""A backtest measures the model that a user would train, with all that the user has added to it."""

import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from multimodal_avm import AVM, backtest, generate_homes
from multimodal_avm.bench.comparison import load_rivals
from multimodal_avm.bench.fold_data import FoldData
from multimodal_avm.bench.running import JobCache
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Fold
from multimodal_avm.config import load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import parse_listings


def assert_whole_is_the_product(ads, config):
    """Of the latest ten homes."""
    encoders = Encoders(config)
    sample = Sample.of(parse_listings(ads, config), encoders)
    is_test = np.isin(np.arange(len(sample.ads)), sample.first_ads()[-10:])
    fold = Fold.of(1, ~is_test, is_test, sample, config)
    model = AVM(config).fit(ads.iloc[sample.rows[fold.train]])
    expected = model.value(ads.iloc[sample.rows[fold.test]])
    assert not expected["seen_in_training"].any()
    assert np.ptp(list(model.pipeline.ensemble.weights.values())) > 0.05, "an even blend would give other values"
    np.testing.assert_allclose(FoldData(sample, fold, encoders).whole.values(), expected["value"], rtol=1e-12)
    return model


def test_with_nothing_changed_a_variant_gives_the_products_values(tmp_path):
    """Addresses count without coordinates too, and so do a price index, a target mix and a user's member."""
    ads = generate_homes(120).drop(columns=["lat", "lon"]).assign(address=np.resize(["Egnatia", "Tsimiski"], 120))
    ads.nlargest(60, "area_m2").to_csv(tmp_path / "large.csv", index=False)
    months = pd.date_range(ads["date"].min() - pd.Timedelta(days=40), periods=60, freq="MS")
    pd.DataFrame({"date": months, "cpi": 100 + np.arange(60)}).to_csv(tmp_path / "cpi.csv", index=False)
    model = {"cpi": tmp_path / "cpi.csv", "target_mix": tmp_path / "large.csv", "members": {"ridge": Ridge()}}
    assert_whole_is_the_product(ads, load_config(threads=1, model=model))


def test_it_leaves_out_wording_that_the_product_leaves_out():
    words = np.random.default_rng(1).choice(["calm", "street", "near", "shops", "nice", "call", "today"], (70, 4))
    ads = generate_homes(70).assign(description=[" ".join(row) for row in words])
    model = assert_whole_is_the_product(ads, load_config(preset="fast", threads=1))
    assert not model.pipeline.record.modalities["text"].used


class Stopping(Ridge):
    """As a rival, it stops the study."""

    def fit(self, X, y):
        raise KeyboardInterrupt


def test_a_users_member_and_a_column_of_vectors_go_through_a_stopped_study(tmp_path, caplog):
    """Only the vectors tell of the renovation."""
    ads, random = generate_homes(90), np.random.default_rng(0)
    ads["look"] = list(np.outer(ads.pop("renovated"), np.ones(6)) + random.normal(0, 0.1, (90, 6)))
    folds = ads[["listing_id"]].assign(fold=np.where(ads.index < 60, "train", "test"))
    settings = {"threads": 1, "model": {"members": {"ridge": Ridge(3)}}}
    with pytest.raises(KeyboardInterrupt):
        backtest(ads, settings, rivals=[Stopping()], folds=folds, out=tmp_path)
    caplog.set_level(logging.INFO, "multimodal_avm")
    found = backtest(ads, settings, rivals=["gwr"], folds=folds, out=tmp_path)
    assert "21 of 24 jobs to do" in caplog.text

    values = found.single_fits.query("model == 'as it is'")["value"]
    np.testing.assert_allclose(values, found.predictions.query("model == 'mavm'")["value"], rtol=1e-12)
    assert found.importance.set_index("group")["change"]["other"] > 10
    report = (tmp_path / "report.html").read_text()
    assert "Residuals of mavm, own split" in report
    assert "gwr: The coefficient of area_m2" in report
    with pytest.raises(InputError, match="no column 'look'"):
        backtest(ads, {"backtest": {"by": ["look"]}})


def test_a_rival_in_a_file_is_known_again_until_the_file_changes(tmp_path):
    def origin(text):
        (tmp_path / "mine.py").write_text(f"from sklearn.linear_model import Ridge\nclass Mine(Ridge): {text}\n")
        return repr(load_rivals([f"{tmp_path}/mine.py:Mine"], load_config())[0]["Mine"][1])

    assert origin("pass") == origin("pass") != origin("tol = 1")


def test_jobs_are_reused_only_while_the_members_and_the_vectors_are_the_same(tmp_path, monkeypatch):
    def basis(regressor, ads):
        config = load_config(model={"members": {"mine": make_pipeline(regressor)}})
        return JobCache(tmp_path, Sample.of(parse_listings(ads), Encoders(config)), config).basis

    source, ads = tmp_path / "my_member.py", generate_homes(30).assign(look=list(np.eye(30)))
    source.write_text("from sklearn.linear_model import Ridge\nclass Mine(Ridge): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    from my_member import Mine

    first = basis(Mine(1), ads)
    assert basis(Mine(1), ads) == first
    assert basis(Mine(2), ads) != first
    assert basis(Mine(1), ads.assign(look=list(2 * np.eye(30)))) != first
    source.write_text(source.read_text() + "Mine.tol = 1\n")
    assert basis(Mine(1), ads) != first
