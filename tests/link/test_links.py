import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multimodal_avm import deduplicate
from multimodal_avm.datasets import generate_homes
from multimodal_avm.ingest import read_listings

FLAT = {"price": 200_000, "area_m2": 85, "bedrooms": 2, "floor": 3, "year_built": 1985, "lat": 40.63, "lon": 22.95}


def flats(*changes):
    return [FLAT | {"listing_id": f"f{number}"} | change for number, change in enumerate(changes)]


def homes(links):
    return len(set(links.homes))


def test_one_row_is_one_home(link):
    assert link(flats({})).table["match_probability"].tolist() == [0]


def test_a_file_of_one_ad_repeated_is_one_home(link):
    links = link(flats(*[{}] * 3000))
    assert homes(links) == 1
    assert (links.table["match_probability"] == 1).all()


def test_ads_that_give_only_a_price_stay_apart(link):
    assert homes(link([{"listing_id": name, "price": 100_000} for name in "abc"])) == 3


@pytest.mark.parametrize("count", [2, 20, 3000])
def test_a_file_with_no_reposts_merges_nothing(link, town, count):
    assert homes(link(town(count))) == count


@pytest.mark.parametrize("cut", [0, 0.05])
@pytest.mark.parametrize(
    "columns", [("area_m2", "bedrooms", "floor", "year_built", "lat", "lon"), ("area_m2", "year_built"), ("area_m2",)]
)
def test_every_ad_posted_three_times_is_one_home(link, town, repost, columns, cut):
    ads = town(300)[["listing_id", "price", *columns]]
    found = link(pd.concat([repost(ads, tag, cut) for tag in "abc"])).homes.reshape(3, -1)
    assert (found == found[0]).all()
    assert len(set(found[0])) >= {6: 300, 2: 290, 1: 120}[len(columns)]


def test_a_reference_and_a_price_per_metre_do_not_hide_a_copy(link, town, repost):
    ads = pd.concat([repost(town(200)[["listing_id", "price", "area_m2", "year_built"]], tag, 0.05) for tag in "abc"])
    links = link(ads.assign(zq=np.arange(600) * 7.0, kx=ads["price"] / ads["area_m2"]))
    assert (links.homes.reshape(3, -1) == links.homes[:200]).all()
    assert "number:kx" not in links.matcher.names


def test_noise_is_learned_from_the_file(link, town, repost):
    ads = town(2000)
    found = link(pd.concat([ads, repost(ads[:800], "b", cut=0.1, area=0.02, metres=150)])).homes
    assert (found[:800] == found[2000:]).mean() > 0.95
    assert len(set(found[:2000])) > 1990


@pytest.mark.parametrize("wrong", [{"area_m2": 850}, {"lat": 41.2}, {"price": 320_000}, {"bedrooms": 5}])
def test_no_single_wrong_field_hides_a_pair_from_blocking(link, town, wrong):
    ads = town(500).assign(address=[f"{number} Street{number % 50:x}name Road" for number in range(500)])
    again = ads[:1].assign(listing_id="again", **wrong)
    assert "again" in link(pd.concat([ads, again])).pairs[["listing_id_a", "listing_id_b"]].to_numpy()


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ({"price": 180_000, "date": "2025-06-01"}, 1),
        ({"area_m2": 84, "lat": 40.63002}, 1),
        ({"floor": None, "year_built": None}, 1),
        ({"floor": 4}, 2),
        ({"price": 700}, 2),
        ({"lat": 40.7, "year_built": 2010}, 2),
    ],
)
def test_two_ads_are_judged_by_the_priors(link, change, count):
    assert homes(link(flats({"date": "2024-01-01"}, change))) == count


@pytest.mark.parametrize("count", [4, 12])
def test_a_small_file_may_be_all_one_home(link, count):
    assert (
        homes(link(flats(*({"lat": 40.63 + step * 1e-6, "price": 200_000 - step * 500} for step in range(count))))) == 1
    )


def test_doors_keep_like_homes_apart(link):
    addresses = ("Flat 3, 12 Mill Lane, Leeds", "Flat 4, 12 Mill Lane, Leeds", "flat 3 , 12 MILL LANE")
    found = link(flats(*({"address": address} for address in addresses))).homes
    assert found[0] == found[2] != found[1]


def test_an_ad_with_no_floor_does_not_bridge_two_floors(link):
    links = link(flats({"floor": 2}, {"floor": 5}, {"floor": None}))
    assert links.homes[0] != links.homes[1]
    assert homes(links) == 2


def test_a_chain_of_small_steps_does_not_join_its_ends(link):
    found = link(flats(*({"area_m2": 60 + 2 * step, "price": 150_000 + 5000 * step} for step in range(25)))).homes
    assert np.bincount(found).max() <= 5


def test_families_hold_doubtful_pairs_but_stay_small(link):
    links = link(flats(*({"area_m2": 60 + step, "price": 150_000 + 2500 * step} for step in range(120))))
    sizes = pd.Series(links.homes).groupby(links.families).nunique()
    assert sizes.sum() == homes(links)
    assert 1 < sizes.max() <= 10


def test_the_public_function_takes_a_raw_frame():
    table = deduplicate(pd.DataFrame(flats({}, {"price": "€195,000"}, {"floor": 7})))
    assert table["property_id"].duplicated().tolist() == [False, True, False]


def test_columns_that_repeat_each_other_count_once(link, town):
    rng = np.random.default_rng(1)
    buildings = town(300)
    buildings["height"] = rng.integers(3, 12, 300)
    ads = pd.concat([buildings] * 4, ignore_index=True).drop(columns="floor")
    own = town(1200, seed=2)
    ads = ads.assign(**{name: own[name] for name in ("listing_id", "price", "area_m2", "bedrooms")})
    ads = ads.assign(**{f"of_building_{k}": ads["height"] * (k + 2) for k in range(12)})
    ads["to_centre"] = np.hypot(ads["lat"] - 40.6, ads["lon"] - 22.9)
    links = link(ads)
    assert homes(links) > 1190
    assert "number:to_centre" not in links.matcher.names
    weights = links.matcher.weights
    assert weights.independence[weights.names.index("number:height")] < 0.15


def prose(seed, words):
    rng = np.random.default_rng(seed)
    return " ".join("".join(rng.choice(list("abcdefghiklmnoprstu"), 6)) for _ in range(words))


def test_own_words_link_ads_and_an_agencys_do_not(link, town):
    ads = town(60)[["listing_id", "price", "area_m2"]]
    ads["description"] = [f"{prose(seed, 30)}. {prose(999, 60)}" for seed in range(60)]
    edited = {"price": ads["price"][0] * 0.9, "area_m2": ads["area_m2"][0] + 1, "description": prose(0, 30).upper()}
    other = ads.loc[1].to_dict() | {
        "description": f"{prose(500, 30)}. {prose(999, 60)}",
        "price": ads["price"][1] + 9e3,
    }
    found = link(pd.concat([ads, pd.DataFrame([edited, other]).assign(listing_id=["x", "y"])])).homes
    assert found[60] == found[0]
    assert len(set(found)) == 61


def test_a_pairs_weights_add_up_and_a_rare_value_counts_for_more(link, town, repost):
    ads = town(1000).assign(year_built=[1923, *[1980] * 900, *range(1930, 2029)])
    pairs = link(pd.concat([ads, repost(ads[:2], "b", metres=2)])).pairs
    parts = pairs.filter(regex="^weight_").sum(axis=1) + pairs["prior_weight"]
    assert np.allclose(parts, pairs["match_weight"], atol=0.01)
    by_home = pairs.set_index(pairs["listing_id_a"].str.rstrip("b"))["weight_year_built"]
    assert by_home["t0-0"] > by_home["t0-1"]


def test_an_empty_field_has_no_weight(link):
    assert link(flats({}, {"year_built": None})).pairs["weight_year_built"].tolist() == [0]


def test_a_property_id_does_not_depend_on_price_and_is_never_shared(link, town):
    assert link(town(50)).table["property_id"].equals(link(town(50).assign(price=123_000)).table["property_id"])
    assert link([{"price": price, "bedrooms": 2} for price in (100_000, 400_000)]).table["property_id"].is_unique


def test_repeated_ids_are_reported_and_no_row_is_lost(link, town, caplog):
    with caplog.at_level(logging.WARNING):
        links = link(town(6).assign(listing_id=list("aabbcd")))
    assert "2 listing ids are repeated ('a', 'b')" in caplog.text
    assert links.table["listing_id"].tolist() == list("aabbcd")
    assert links.table["property_id"].nunique() == 6


@settings(max_examples=10)
@given(seed=st.integers(0, 1000))
def test_the_order_of_rows_and_columns_changes_nothing(link, town, repost, seed):
    ads = town(80, seed)
    ads = pd.concat([ads, repost(ads[:40], "b", 0.2, 0.05, 300), repost(ads[:20], "c")], ignore_index=True)
    shuffled = ads.sample(frac=1, random_state=seed).iloc[:, ::-1]
    straight, mixed = link(ads), link(shuffled)
    assert mixed.table.set_axis(shuffled.index).sort_index().equals(straight.table)
    assert (mixed.homes == straight.homes[shuffled.index]).all()
    assert (mixed.families == straight.families[shuffled.index]).all()


@pytest.mark.parametrize(("name", "goal"), [("valencia", 0.80), ("dublin", 0.96)])
def test_real_reposts_are_found(link, shared_data, name, goal):
    listings = read_listings(shared_data / "reposts" / name / "ads.csv")
    answers = pd.read_csv(shared_data / "reposts" / name / "answers.csv", index_col="listing_id")
    both = pd.DataFrame({"true": answers["property_id"][listings["listing_id"]].array, "found": link(listings).homes})
    right, true, found = ((both.value_counts(by) ** 2).sum() - len(both) for by in (["true", "found"], "true", "found"))
    assert 2 * right / (true + found) >= goal


@pytest.mark.parametrize("name", ["king-county", "melbourne"])
def test_real_sales_keep_their_neighbours_apart(link, repost, shared_data, name):
    sales = read_listings(shared_data / "markets" / name / "train.csv")
    found = link(pd.concat([repost(sales, tag, 0.03) for tag in "abc"])).homes.reshape(3, -1)
    assert (found == found[0]).all()
    assert len(set(found[0])) > 0.99 * len(sales)


def test_a_table_of_few_columns_is_not_taken_for_reposts():
    for count, column in ((120, "district"), (2000, "area_m2")):
        homes = generate_homes(count + 80)[["listing_id", "price", column]].iloc[:count]
        found = deduplicate(homes)["property_id"]
        assert found.nunique() == len(homes.drop_duplicates(["price", column]))
