"""Change one thing in an ad, and its value moves as a valuer would expect, whatever the market taught."""

import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM
from multimodal_avm.datasets import generate_homes, generate_town
from multimodal_avm.errors import InputError

METRE = 1 / 111_320
SCALES = {
    "renovation": ["none", "partial", "full"],
    "condition": ["unfinished", "needs_work", "good", "new"],
    "glazing": ["single", "double", "triple"],
    "energy_class": ["Η", "Ζ", "Ε", "Δ", "Γ", "Β", "Β+", "Α", "Α+"],
    "lift": ["false", "true"],
    "parking": ["false", "true"],
    "bathrooms": [1, 2, 3, 4, 9],
    "finish": ["plain", "fine", "rich"],
    "km_to_metro": [9, 3, 1, 0.2],
}
SETTINGS = {"model": {"monotone": {"finish": SCALES["finish"], "km_to_metro": "falling"}}}


def perverse_market(count, seed):
    """Each level has a random premium, so that better is often cheaper. The best is never seen, and cells are empty."""
    random, homes = np.random.default_rng(seed), generate_homes(count, seed).drop(columns="lift")
    for name, scale in SCALES.items():
        levels = random.integers(max(len(scale) - 1, 2), size=count)
        homes[name] = pd.Series(np.array(scale, object)[levels]).mask(random.random(count) < 0.2)
        homes["price"] *= np.exp(random.normal(0, 0.08, len(scale)))[levels]
    homes["source"] = random.choice(["dear", "cheap"], count)
    homes["price"] *= np.where(homes["source"] == "dear", 1.1, 1)
    homes.loc[random.random(count) < 0.1, "area_m2"] = np.nan
    homes.loc[random.random(count) < 0.1, "year_built"] = np.nan
    return homes.assign(price=homes["price"].round(-2))


@pytest.fixture(scope="module", params=[(300, 1), (300, 2), (3800, 3)], ids=str)
def market(request):
    """A model, its training ads, and ads to value: new ones, training ads, and those again under other ids."""
    homes = perverse_market(*request.param)
    train, new = homes[40:], homes[:40]
    ads = pd.concat([new, train[:20], train[20:40].assign(listing_id="repost-" + train["listing_id"][20:40])])
    return AVM(SETTINGS).fit(train), train, ads.drop(columns="price").reset_index(drop=True)


def logs(model, ads):
    return model.appraise(ads).log_values


@pytest.mark.parametrize("name", SCALES)
def test_better_is_never_worth_less(market, name):
    model, _, ads = market
    values = np.array([logs(model, ads.assign(**{name: level})) for level in SCALES[name]])
    assert np.diff(values, axis=0).min() > -1e-6
    if isinstance(SCALES[name][0], str):
        unknown = logs(model, ads.assign(**{name: None}))
        assert (values[0] - 1e-6 <= unknown).all()
        assert (unknown <= values[-1] + 1e-6).all()


def test_more_area_is_always_worth_more_and_never_by_a_leap(market):
    model, _, ads = market
    areas = np.geomspace(12, 500, 40)
    rises = np.diff([logs(model, ads.assign(area_m2=area)) for area in areas], axis=0) / np.diff(np.log(areas))[:, None]
    assert 0 < rises.min() < rises.max() < 3


def test_a_few_steps_make_no_cliff(market):
    model, _, ads = market
    moves = np.abs(logs(model, ads.assign(lat=ads["lat"] + 20 * METRE)) - logs(model, ads))
    assert np.median(moves) < 0.005
    assert moves.max() < 0.05


def test_look_alike_classes_and_facts_that_training_lacked_change_nothing(market):
    model, _, ads = market
    greek = logs(model, ads.assign(energy_class="Α"))
    np.testing.assert_allclose(logs(model, ads.assign(energy_class="A")), greek)
    np.testing.assert_allclose(logs(model, ads.assign(energy_class="Α", insulation="true", windows="pvc")), greek)


def test_a_source_is_an_effect_of_its_own_and_no_source_is_the_average(market):
    model, _, ads = market
    dear, cheap, none = (model.appraise(ads[:40].assign(source=name)) for name in ("dear", "cheap", None))
    assert 0.05 < np.median(dear.log_values - cheap.log_values) < 0.14
    np.testing.assert_allclose(dear.log_values - none.log_values, dear.column_effects["source"])
    np.testing.assert_allclose((dear.log_values + cheap.log_values) / 2, none.log_values, atol=0.01)
    assert (none.effects["effect_source"] == 0).all()


def test_an_edited_ad_is_still_itself_and_a_repost_is_kept_from_its_price(market):
    model, train, ads = market
    own = model.appraise(train[:40])
    edited = model.appraise(train[:40].assign(area_m2=150, floor=9, lat=train["lat"][:40] + 500 * METRE))
    assert edited.values["seen_in_training"].all()
    np.testing.assert_array_equal(edited.routes.shares, own.routes.shares)
    assert np.median(np.abs(logs(model, ads[60:]) - own.log_values[20:])) < 1e-3


def test_a_doubtful_repost_counts_by_its_chance(plain_model):
    home = generate_homes(500)[:1].drop(columns="price").assign(listing_id="repost")
    further = pd.concat([home.assign(lat=home["lat"] + metres * METRE) for metres in range(0, 9000, 20)])
    as_new = plain_model.appraise(further).routes.shares[:, -1]
    assert (as_new[0], as_new[-1]) == (0, 1)
    assert np.abs(np.diff(as_new)).max() < 0.1


def test_row_numbers_are_not_ids():
    model = AVM().fit(generate_homes(60).assign(listing_id=range(60)))
    assert not model.value(generate_homes(20, seed=1).assign(listing_id=range(20)))["seen_in_training"].any()


def test_comparables_are_near_and_alike_or_the_status_says_that_there_are_none():
    homes = generate_homes(200).assign(property_type=["house"] * 20 + ["apartment"] * 180)
    homes.loc[:19, "lat"] += 0.3
    subjects = homes.loc[[0, 30, 30]].assign(listing_id=["house", "flat", "lone house"], floor=0, year_built=1990)
    subjects["property_type"] = ["house", "apartment", "house"]
    found = AVM().fit(homes).appraise(subjects.drop(columns="price").reset_index(drop=True))
    listed = found.comparables().merge(homes[["listing_id", "property_type"]])
    assert listed.groupby("subject_id")["property_type"].agg(set).to_dict() == {
        "house": {"house"},
        "flat": {"apartment"},
    }
    assert listed["km"].max() <= 20
    assert found.values.loc[2, ["status", "confidence"]].tolist() == ["review", "low"]
    assert found.values.loc[2, "reason"] == "no training home of this kind and size is near"


def test_the_same_data_written_another_way_give_the_same_values():
    homes, new = generate_homes(300), generate_homes(50, seed=1)
    rewritten = homes.sample(frac=1, random_state=0).iloc[:, ::-1]
    rewritten["price"] = rewritten["price"].map("€{:,.0f}".format)
    values = logs(AVM().fit(homes), new)
    np.testing.assert_allclose(logs(AVM().fit(rewritten), new), values, atol=1e-9)
    assert np.median(np.abs(logs(AVM(seed=1).fit(homes), new) - values)) < 0.01


@pytest.mark.parametrize("header", ["sale_date", "date"])
def test_two_sales_of_one_home_are_both_learned_in_one_fold(header):
    first = generate_homes(100).assign(date=lambda homes: homes["date"] - pd.DateOffset(years=8))
    second = generate_homes(100).assign(price=lambda homes: (1.6 * homes["price"]).round(-3))
    model = AVM().fit(pd.concat([first, second], ignore_index=True).rename(columns={"date": header}))
    homes = model.pipeline.homes.assign(fold=model.pipeline.ensemble.folds)
    assert len(homes) == 200
    assert (homes.groupby("listing_id")["fold"].nunique() == 1).all()
    then, now = (np.median(logs(model, generate_homes(30, seed=1).assign(date=day))) for day in ("2016-09", "2024-09"))
    assert np.exp(now - then) == pytest.approx(1.6, rel=0.1)


def test_like_flats_of_one_block_are_not_reposts():
    random = np.random.default_rng(0)
    flats = generate_homes(60).assign(building_id=range(60)).sample(600, replace=True, random_state=0)
    flats = flats.assign(listing_id=[f"flat-{n}" for n in range(600)], floor=random.choice([2, 5, 8, 11], 600))
    flats["price"] = (flats["price"] * random.normal(1, 0.04, 600)).round(-2)
    model = AVM().fit(flats.reset_index(drop=True))
    assert len(model.pipeline.homes) > 590
    assert not model.value(flats[:50].assign(listing_id="later", date="2026-01-01"))["seen_in_training"].any()


def test_a_column_of_words_needs_its_order_and_an_unknown_one_is_named():
    with pytest.raises(InputError, match="'district' holds words"):
        AVM({"model": {"monotone": {"district": "rising"}}}).fit(generate_homes(40))
    with pytest.raises(InputError, match="names the column 'gade'"):
        AVM({"model": {"monotone": {"gade": "rising"}}}).fit(generate_homes(40))


@pytest.fixture(scope="module")
def praised():
    """Dear homes are praised in a language that has no word lists, and one agency's template is on others."""
    ads, random = generate_town(200), np.random.default_rng(0)
    for words, factor in ((PRAISE, 1.3), (TEMPLATE, 1.2), ("It has a sauna.", 1.25)):
        rows = random.random(len(ads)) < 0.3
        ads.loc[rows, "description"] += "\n" + words
        ads.loc[rows, "price"] *= factor
    return AVM({"preset": "fast", "model": {"text": "on"}}).fit(ads), generate_town(25, seed=1).drop(columns="price")


PRAISE = "Luksusowy, wspaniały, przepiękny."
TEMPLATE = "Harbour Keys has been selling property in the city since the war."


@pytest.mark.parametrize("words", [PRAISE, TEMPLATE, "Thank you for reading this listing.", "Stunning, prestigious."])
def test_the_author_does_not_set_the_value(praised, words):
    model, ads = praised
    moves = np.abs(logs(model, ads.assign(description=ads["description"] + "\n" + words)) - logs(model, ads))
    assert np.median(moves) < 0.001
    assert moves.max() < 0.05


def test_words_about_the_home_count_and_an_ad_without_any_is_less_sure(praised):
    model, ads = praised
    assert np.median(logs(model, ads.assign(description=ads["description"] + " Sauna.")) - logs(model, ads)) > 0.03
    worded, bare = model.appraise(ads), model.appraise(ads.drop(columns="description"))
    assert np.abs(bare.column_effects["words"]).median() < 0.02
    assert bare.missing["text"].min() > 0 == worded.missing["text"].max()
