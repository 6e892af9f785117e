import pandas as pd
import pytest

from multimodal_avm import schema
from multimodal_avm.datasets import generate_town
from multimodal_avm.evidence import carried
from multimodal_avm.ingest import parse_listings
from multimodal_avm.review.corrections import corrected
from multimodal_avm.review.journal import Entry, Journal
from multimodal_avm.store.database import Store


@pytest.fixture
def ads():
    town = generate_town(12)
    town = town[~town["listing_id"].str.endswith("again")].reset_index(drop=True)
    return town.assign(listing_id=[f"portal-{81_000_017 + 977 * row}" for row in range(len(town))])


@pytest.fixture
def found(store):
    """Corrects row 3 of one file, and gives the rows of a later one that get the correction."""

    def rows(then, now, entry=None):
        journal = Journal(parse_listings(then))
        with Store(store, create=True) as opened:
            journal.append(opened, 3, [entry or Entry("correct", "view", "sea")], "appraiser-1", "")
        return list(carried(corrected(parse_listings(now), store)))

    return rows


def edited(ads, **cells):
    ads = ads.copy()
    ads.loc[3, list(cells)] = list(cells.values())
    return ads


def test_a_listing_is_found_in_another_order_price_and_set_of_columns(ads, found):
    assert found(ads, ads[::-1].assign(price=1, extra="x").drop(columns=["date", "district"])) == [8]


def test_a_portals_id_holds_through_a_rewritten_ad(ads, found):
    assert found(ads, edited(ads, description="All new words.", area_m2=222)) == [3]


def test_an_id_holds_when_a_spreadsheet_drops_its_zeros(ads, found):
    padded = ads.assign(listing_id=[f"00{9100 + row}" for row in range(12)])
    assert found(padded, edited(padded, area_m2=222).assign(listing_id=range(9100, 9112))) == [3]


def test_an_id_that_now_names_another_home_gets_nothing(ads, found):
    assert found(ads, ads.assign(listing_id=ads["listing_id"][::-1].to_numpy())) == []


def test_another_portals_equal_id_is_another_listing(ads, found):
    assert found(ads.assign(source="one"), pd.concat([ads.assign(source="two"), ads.assign(source="one")])) == [15]


def test_with_row_numbers_for_ids_the_correction_follows_the_ad(ads, found):
    assert found(ads.assign(listing_id=range(12)), ads[2:].assign(listing_id=range(10))) == [1]


def test_a_row_number_does_not_pass_a_correction_to_the_flat_upstairs(ads, found):
    numbered = ads.assign(listing_id=range(12))
    assert found(numbered, edited(numbered, floor=9)) == []


def test_without_ids_it_survives_a_new_price_and_date(ads, found):
    unnamed = ads.drop(columns="listing_id")
    assert found(unnamed, unnamed.assign(price=5e5, date="2026-01-01")[1:]) == [2]


def test_a_repeated_id_reaches_only_the_ad_that_was_reviewed(ads, found):
    twins = pd.concat([ads.assign(listing_id="same"), edited(ads, floor=9)[3:4].assign(listing_id="same")])
    assert found(twins, twins) == [3]


def test_copies_under_two_ids_are_corrected_one_by_one(ads, found):
    copies = pd.concat([ads, ads[3:4]]).assign(listing_id=range(13))
    assert found(copies, copies) == [3]


@pytest.mark.parametrize(("action", "rows"), [("accept", []), ("correct", [3])])
def test_when_the_ad_changes_a_cell_an_acceptance_lapses_and_a_correction_stands(ads, found, action, rows):
    entry = Entry(action, "floor", 2.0, stated=str(ads["floor"][3]))
    assert found(ads, edited(ads, floor=30), entry) == rows


def test_a_store_with_nothing_to_say_adds_no_column(ads, store):
    with Store(store, create=True):
        pass
    assert schema.CORRECTED not in corrected(parse_listings(ads), store)
