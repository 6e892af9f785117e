import os
import subprocess
import sys

import numpy as np
import pytest

from multimodal_avm import AVM
from multimodal_avm.config import Config, ModelConfig
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError
from multimodal_avm.features.featurizer import Featurizer
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.ingest import parse_listings
from multimodal_avm.model.modalities import judge_modalities
from multimodal_avm.model.trees import Trees, trees_device

HOMES, NEW = generate_homes(200), generate_homes(600, seed=1)


def error_of(model, homes=NEW):
    return np.abs(np.log(model.value(homes)["value"] / homes["price"])).mean()


@pytest.mark.parametrize("name", ["plain_model", "large_model"])
def test_it_comes_near_the_noise_of_a_generated_market(name, request):
    # A lift there adds more on each floor, which its one premium can't follow.
    noise = 0.07 * np.sqrt(2 / np.pi)
    assert error_of(request.getfixturevalue(name)) < 1.25 * noise


@pytest.mark.parametrize(
    "columns", [["area_m2"], ["district"], ["lat", "lon"], ["date"], ["district", "bedrooms"]], ids="+".join
)
def test_any_few_columns_will_do(columns):
    model = AVM().fit(HOMES[["listing_id", "price", *columns]].iloc[:120])
    found = model.explain(NEW[columns].iloc[:50])
    if columns == ["date"]:  # a date says nothing of the home
        assert set(found["reason"]) == {"too little is known: the ad has nothing that the model uses"}
    else:
        assert found["value"].between(HOMES["price"].min() / 2, HOMES["price"].max() * 2).sum() == 50


def test_the_smallest_market_and_a_single_price_train():
    assert AVM().fit(HOMES.iloc[:20]).value(NEW.iloc[:5])["value"].notna().all()
    values = AVM({"read": {"price_per": "home"}}).fit(HOMES.assign(price=1e5)).value(NEW.iloc[:50])["value"]
    np.testing.assert_allclose(values, 1e5, rtol=0.05)


def test_wrong_prices_are_listed_and_do_little_harm():
    slips = np.select([HOMES.index < 4, HOMES.index < 8, HOMES.index < 10], [4, 0.25, 1000], 1)
    dirty = HOMES.assign(price=HOMES["price"] * slips, auction=HOMES.index == 10)
    model = AVM().fit(dirty)
    changes = model.pipeline.record.changes.set_index("listing_id")["change"].str.partition(":")[0]
    assert changes[HOMES["listing_id"][:11]].tolist() == ["winsorised"] * 8 + ["left out"] * 3
    assert error_of(model) < 0.08


def test_let_homes_teach_their_discount_and_not_an_ordinary_price():
    is_let = HOMES.index % 4 == 0
    model = AVM().fit(HOMES.assign(sitting_tenant=is_let, price=HOMES["price"] * np.where(is_let, 0.7, 1)))
    free, let = model.value(NEW), model.value(NEW.assign(sitting_tenant=True))
    assert np.median(free["value"] / NEW["price"]) == pytest.approx(1, abs=0.03)
    assert np.median(let["value"] / free["value"]) == pytest.approx(0.7, abs=0.05)


def test_shares_teach_no_ordinary_price_and_are_valued_at_their_discount():
    is_share = HOMES.index % 15 == 0
    halved, fifth = (
        HOMES.assign(
            partial_ownership=is_share, sitting_tenant=is_share, price=HOMES["price"] * np.where(is_share, part, 1)
        )
        for part in (0.5, 0.2)
    )
    model = AVM().fit(halved)
    whole, share = model.explain(NEW), model.explain(NEW.assign(partial_ownership=True))
    np.testing.assert_allclose(whole["value"], AVM().fit(fifth).value(NEW)["value"], rtol=0.01)
    np.testing.assert_allclose(share["value"] / whole["value"], 0.5, atol=0.04)
    is_new = model.appraise(NEW).routes.shares[:, -1] == 1  # A doubtful twin is partly valued by another fit.
    assert is_new.mean() > 0.99
    whole, share = whole[is_new], share[is_new]
    np.testing.assert_allclose(share["base_value"], whole["base_value"])
    np.testing.assert_allclose(model.value(NEW[is_new].assign(sitting_tenant=True))["value"], whole["value"])
    assert set(share["status"]) <= {"review", "refused"}


def test_row_weights_decide_between_two_sources():
    is_trusted = HOMES.index % 2 == 0
    mixed = HOMES.assign(price=HOMES["price"] * np.where(is_trusted, 1, 1.3), w=np.where(is_trusted, 1, 0.02))
    values = AVM({"model": {"weight_column": "w"}}).fit(mixed).value(NEW)["value"]
    assert np.median(values / NEW["price"]) == pytest.approx(1, abs=0.04)
    with pytest.raises(InputError, match="home-0-3: w: a weight must be above 0"):
        AVM({"model": {"weight_column": "w"}}).fit(mixed.assign(w=np.where(HOMES.index == 3, -1, 1.5)))


def test_a_target_mix_weighs_like_homes_up(tmp_path):
    NEW[NEW["area_m2"] > 100].drop(columns="price").to_csv(tmp_path / "large.csv", index=False)
    pipeline = AVM({"model": {"target_mix": tmp_path / "large.csv"}}).fit(HOMES).pipeline
    weights, is_large = pipeline.ensemble.fold_models[-1].comparables.weights, pipeline.homes["area_m2"] > 100
    assert weights[is_large].mean() > 5 * weights[~is_large].mean()


def test_tuning_and_elimination_keep_the_accuracy():
    model = AVM({"model": {"tune_seconds": 3, "eliminate_features": True}}).fit(HOMES)
    assert len({len(fit.members["trees"].trees.columns) for fit in model.pipeline.ensemble.fold_models}) > 1
    assert error_of(model) < 0.08


@pytest.mark.parametrize("worth", [0, 0.15])
def test_a_modality_is_kept_only_where_it_helps(worth):
    random, homes = np.random.default_rng(1), parse_listings(generate_homes(400))
    embeddings = random.normal(size=(400, 24))
    inputs = Inputs(homes.drop(columns=["listing_id", "price", "lift"]), [""] * 400, {"photos": embeddings})
    featurizer = Featurizer.fit(inputs)
    log_prices = np.log(homes["price"].to_numpy()) + worth * embeddings[:, 0]

    def judged(switch):
        config = ModelConfig(photos=switch)
        return judge_modalities(featurizer.transform(inputs), featurizer.number_columns, log_prices, config, 0)[
            "photos"
        ]

    assert judged("auto").used == bool(worth)
    assert judged("on").used


def test_a_modality_switched_off_is_never_read(town):
    model = AVM({"model": {"text": "off", "photos": "off"}}).fit(town[0])
    assert model.value(town[1])["value"].notna().all()
    assert model.encoders.text_spec is model.encoders.photo_spec is None


def test_opencl_trains_the_same_trees_as_the_cpu():
    try:
        device = trees_device(Config(model={"trees_device": "gpu"}), 2000)
    except InputError as error:
        if "CI" in os.environ:
            raise
        pytest.skip(str(error))
    random = np.random.default_rng(0)
    matrix = random.normal(size=(2000, 6))
    settings = {"objective": "huber", "rounds": 20}
    cpu, gpu = (Trees.fit(matrix, np.sin(matrix[:, 0]), None, settings | {"device_type": d}) for d in ("cpu", device))
    np.testing.assert_allclose(gpu.predict(matrix), cpu.predict(matrix), atol=1e-5)
    assert "[device_type: gpu]" in gpu.text


def test_plain_columns_never_import_torch(tmp_path):
    script = (
        "import sys; from multimodal_avm import AVM; from multimodal_avm.datasets import generate_homes as homes;"
        "AVM().fit(homes(60)).explain(homes(5, 1)); print({'torch', 'onnxruntime', 'transformers'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )
