import numpy as np
import pandas as pd
import pytest

from multimodal_avm import stored
from multimodal_avm.ingest import parse_listings
from multimodal_avm.link import RepostMatcher, find_homes
from multimodal_avm.link.linker import property_ids
from multimodal_avm.link.records import Records


def recognise(matcher, ads):
    return matcher.predict(Records.of(parse_listings(ads.reset_index(drop=True)), None, None))


@pytest.fixture(scope="module")
def trained(link, town, repost):
    ads = town(1000)
    return ads, link(pd.concat([ads, repost(ads[:300], "b", 0.1, 0.01, 30)]))


def test_reposts_are_recognised_and_new_homes_are_not(trained, town, repost):
    ads, links = trained
    found, _ = recognise(links.matcher, repost(ads, "new", 0.1, 0.01, 30))
    assert (found == links.homes[:1000]).mean() > 0.95
    assert (recognise(links.matcher, town(1000, seed=5))[0] == -1).mean() > 0.995
    assert property_ids(links.matcher.home_ids[links.homes]).tolist() == links.table["property_id"].tolist()


def test_price_and_batch_change_nothing_nor_does_saving(trained, repost, tmp_path):
    ads, links = trained
    asked = repost(ads[:40], "new", 0.1, 0.04, 200)
    stored.dump(links.matcher, tmp_path)
    matcher = stored.restore(RepostMatcher, tmp_path)
    together = recognise(links.matcher, asked)
    alone = np.hstack([recognise(matcher, asked[row : row + 1].assign(price=900)) for row in range(40)])
    assert np.array_equal(together, alone)
    assert "price" not in matcher.population.records.fields


@pytest.mark.parametrize("columns", [["area_m2", "bedrooms"], ["bedrooms"], []])
def test_a_training_row_finds_itself_however_little_it_says(link, town, columns):
    ads = town(500)[["listing_id", "price", *columns]]
    links = link(ads)
    assert (recognise(links.matcher, ads.drop(columns="price"))[0] == links.homes).all()


def test_learned_weights_find_homes_among_new_ads_and_a_lone_ad_keeps_its_id(trained, town, repost):
    def homes(ads):
        listings = parse_listings(ads.reset_index(drop=True))
        return find_homes(listings, Records.of(listings, None, None), trained[1].matcher.weights, 0.5)

    ads = town(20, seed=7)
    found = homes(pd.concat([ads, repost(ads[:5], "new", 0.05, 0, 10)]))
    assert len(set(found)) == 20
    assert (found[20:] == found[:5]).all()
    assert homes(ads[9:10]).tolist() == [found[9]]


def test_a_forgotten_home_is_not_recognised(trained):
    ads, links = trained
    found, _ = recognise(links.matcher.without(links.homes[:2]), ads[:4])
    assert found.tolist() == [-1, -1, *links.homes[2:4]]
    assert (recognise(links.matcher.without(links.homes), ads[:4])[0] == -1).all()


def test_ads_with_no_fields_or_no_rows_are_answered(trained):
    ads, links = trained
    assert recognise(links.matcher, pd.DataFrame({"listing_id": ["a"], "address": ["Mill Lane"]}))[0].tolist() == [-1]
    assert len(links.matcher.predict(Records.of(parse_listings(ads)[:0], [], None))[0]) == 0
