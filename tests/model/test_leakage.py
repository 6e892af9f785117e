import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM
from multimodal_avm.datasets import generate_homes
from multimodal_avm.ingest import parse_listings
from multimodal_avm.model.leakage import find_leaks

HOMES = generate_homes(500)
NOISE = np.exp(np.random.default_rng(5).normal(0, 1, 500))


def validation_error(model):
    return model.pipeline.record.figures["error"]


def test_shuffled_prices_teach_nothing():
    shuffled = HOMES.assign(price=np.random.default_rng(0).permutation(HOMES["price"]))
    of_the_median = 100 * np.abs(np.log(HOMES["price"] / HOMES["price"].median())).mean()
    assert validation_error(AVM({"read": {"price_per": "home"}}).fit(shuffled)) > 0.98 * of_the_median


def test_posting_every_ad_three_times_does_not_flatter_validation(plain_model):
    copies = [HOMES.assign(listing_id=HOMES["listing_id"] + f"/{n}", price=HOMES["price"] + 500 * n) for n in range(3)]
    model = AVM().fit(pd.concat(copies))
    assert len(model.pipeline.homes) == len(plain_model.pipeline.homes)
    assert validation_error(model) > 0.95 * validation_error(plain_model)


def test_a_renamed_noisy_price_per_m2_is_dropped(plain_model):
    model = AVM().fit(HOMES.assign(quality=HOMES["price"] / HOMES["area_m2"] * NOISE**0.08))
    assert model.pipeline.record.dropped == {"quality": "it gives the price away"}
    assert validation_error(model) == validation_error(plain_model)


@pytest.mark.parametrize(
    "column",
    [
        HOMES["price"] * 0.03,
        np.log(HOMES["price"] / HOMES["area_m2"]),
        (HOMES["price"] * NOISE**0.05).where(NOISE > 2, 0),
        -HOMES["price"].rank(),
        pd.qcut(HOMES["price"], 20, labels=list("abcdefghijklmnopqrst")).astype(str),
    ],
    ids=["fee", "log", "earlier price on a few", "rank", "band"],
)
def test_giveaways_are_found_in_any_shape(column):
    listings = parse_listings(HOMES.assign(x=column, y=column))
    assert set(find_leaks(listings, ())) == {"x", "y"}
    assert set(find_leaks(listings, ("x",))) <= {"y"}


def test_columns_that_together_give_the_price_are_found():
    listings, part = parse_listings(HOMES), (HOMES["price"] * NOISE / (1 + NOISE)).round()
    assert set(find_leaks(listings.assign(x=part, y=HOMES["price"] - part), ())) == {"x", "y"}
    assert set(find_leaks(listings.assign(x=HOMES["price"] * NOISE, y=NOISE), ())) == {"x", "y"}
    no_area = listings.rename(columns={"area_m2": "x"}).assign(y=HOMES["price"] / HOMES["area_m2"] * 3.3)
    assert set(find_leaks(no_area, ())) == {"y"}


def test_a_price_in_a_column_of_text_or_under_a_fact_s_header_is_found():
    listings = parse_listings(HOMES)
    quoted = HOMES["price"].round(-3).map("from {:,.0f} today".format).astype("str")
    assert set(find_leaks(listings.assign(x=quoted), ())) == {"x"}
    assert set(find_leaks(listings.assign(lot_m2=HOMES["price"] / HOMES["area_m2"]), ())) == {"lot_m2"}


def test_strong_honest_columns_are_kept():
    honest = HOMES.assign(
        gross=HOMES["area_m2"] * 1.15 * NOISE**0.03, out=np.hypot(HOMES["lat"] - 40.62, HOMES["lon"] - 22.94)
    )
    assert find_leaks(parse_listings(honest.drop(columns=["lat", "lon"])), ()) == {}
    assert find_leaks(parse_listings(honest.drop(columns="area_m2")), ()) == {}


def test_identifiers_are_dropped():
    listings = parse_listings(HOMES.assign(row_no=range(500), token=[f"k{n}x" for n in range(500)]))
    assert set(listings) & {"row_no", "token"} == set(find_leaks(listings, ()))


def test_a_trained_home_does_not_lean_on_its_own_price(plain_model):
    dearer = HOMES.assign(price=HOMES["price"] * np.where(HOMES.index == 7, 1.4, 1))
    repost = HOMES.iloc[[7]].assign(listing_id="again")
    before, after = plain_model.value(repost).iloc[0], AVM().fit(dearer).value(repost).iloc[0]
    assert before["seen_in_training"]
    assert after["value"] == pytest.approx(before["value"], rel=0.01)


def test_a_fit_learns_nothing_from_the_homes_it_leaves_out(large_model):
    ensemble = large_model.pipeline.ensemble
    for fold, fit in enumerate(ensemble.fold_models[:-1]):
        assert fold not in ensemble.folds[fit.comparables.homes]


@pytest.mark.parametrize(("name", "count"), [("plain_model", 500), ("large_model", 4200)])
def test_the_training_file_scores_like_validation(name, count, request):
    model, homes = request.getfixturevalue(name), generate_homes(count)
    found = model.value(homes)
    assert found["seen_in_training"].all()
    assert 100 * np.abs(np.log(found["value"] / homes["price"])).mean() == pytest.approx(
        validation_error(model), rel=0.15
    )
    comparables = model.comparables(homes.iloc[:200], count=32)
    assert not (comparables["subject_id"] == comparables["listing_id"]).any()
    assert not comparables.duplicated(["subject_id", "property_id"]).any()
