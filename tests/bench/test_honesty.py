"""Nothing fitted sees a test row, and the ablation finds what is there and no more."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from multimodal_avm import backtest
from multimodal_avm.bench.fold_data import FoldData
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import grouped
from multimodal_avm.config import load_config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.encoders import Encoders
from multimodal_avm.ingest import parse_listings

CONFIG = load_config(preset="fast", threads=1, backtest={"studies": ["comparison", "ablation"]})


def test_no_test_price_and_no_other_test_ad_moves_any_value(town):
    """Heads, the energy proxy, repost weights, scaling and every model would all feel the changed ads."""
    train, test = town
    ads = pd.concat([train, test], ignore_index=True)
    ads["energy_class"] = np.where(ads["year_built"] > 1990, "B", "F")
    is_test = ads.index >= len(train)
    folds = ads[["listing_id"]].assign(fold=np.where(is_test, "test", "train"))
    is_other = ads["listing_id"].str.match(r"home-0-6[5-9]")
    changed = ads.assign(price=ads["price"].mask(is_test, 1.5 * ads["price"]))
    changed.loc[is_other, ["area_m2", "lat", "energy_class", "description"]] = 200, 40.7, "A", "A villa with a pool."
    changed.loc[is_other, "photos"] = ads["photos"][is_other].str.split("|").str[0]

    def values_of(listings):
        found = backtest(listings, CONFIG, folds=folds)
        values = pd.concat([found.predictions, found.single_fits])
        return values[~values["row"].isin(ads.index[is_other])].set_index(["model", "listing_id"])

    before, after = values_of(ads), values_of(changed)
    assert before.index.get_level_values("model").nunique() == 10
    assert (after["price"] == 1.5 * before["price"]).all()
    pd.testing.assert_frame_equal(before[["value", "low", "high"]], after[["value", "low", "high"]], check_exact=True)


def test_tuning_sees_only_the_training_homes_and_every_model_gets_the_budget(monkeypatch):
    import optuna

    class Watched(Ridge):
        search_space = {"alpha": (0.01, 100.0)}  # noqa: RUF012

        def fit(self, X, y):
            learned.update(np.exp(y).round())
            return super().fit(X, y)

    def note_the_budget(study, objective, n_trials, timeout):
        budgets.add((n_trials, timeout))
        study.tell(study.ask(), 0)  # and keep the defaults, as the real search is slow

    learned, budgets, ads = set(), set(), generate_homes(60)
    monkeypatch.setattr(optuna.Study, "optimize", note_the_budget)
    ads["price"] += ads.index
    folds = ads[["listing_id"]].assign(fold=np.where(ads.index < 50, "train", "test"))
    settings = {"threads": 1, "backtest": {"studies": ["comparison"], "trials": 2}}
    found = backtest(ads, settings, rivals=[Watched()], folds=folds)
    assert learned == set(ads["price"][:50])
    assert budgets == {(1 + 2, None)}
    assert "alpha" in found.tuned.set_index("model")["settings"]["Watched"]


def test_a_channel_that_is_off_takes_its_facts_with_it(town):
    encoders = Encoders(CONFIG)
    sample = Sample.of(parse_listings(town[0]), encoders)
    data = FoldData(sample, grouped(sample, CONFIG).folds[0], encoders)
    fields, worded = data.task_without(sample.channels), data.task_without(sample.channels[1:])
    for inputs in (fields.train, fields.test):
        assert not inputs.table.filter(regex="^(bedrooms|renovation|lift|photo_|lat|energy)").notna().any(axis=None)
        assert not any(inputs.texts)
        assert not any(matrix.size for matrix in inputs.embeddings.values())
    assert worded.train.table["bedrooms"].notna().mean() > 0.9


def test_the_ablation_tells_a_planted_photo_effect_from_noise(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "ablation_errors.py"))
    pictures = script["draw_pictures"](tmp_path, 100)
    planted, noise = (script["photo_step"](script["market"](pictures, premium, 0)) for premium in (0.3, 0))
    assert planted["verdict"] == "adopt"
    assert planted["reading_ms"] > 0
    assert not noise["significant"]
