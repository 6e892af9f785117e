"""Registers of sales, and whether a file's prices were asked or paid."""

import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.ingest import basis_of, choose_market, conventions_of, parse_listings
from multimodal_avm.ingest.check import check_file
from multimodal_avm.report.cards import model_card


def sales(rows=60):
    random = np.random.default_rng(1)
    area = random.integers(35, 130, rows).astype(float)
    return pd.DataFrame(
        {
            "deed": [f"d{n}" for n in range(rows)],
            "sale_date": pd.date_range("2023-01-01", periods=rows),
            "price": (area * 3000 * random.lognormal(0, 0.1, rows)).round(-2),
            "area": area,
            "type": "Flat",
        }
    )


def left_out(ads):
    why = choose_market(parse_listings(ads), Config()).left_out
    return why[why != ""].to_dict()


@pytest.mark.parametrize(
    ("ads", "basis"),
    [
        ({"price_paid": 9}, "sales"),
        ({"price": 9, "deed_date": "2024-05-06"}, "sales"),
        ({"price": 9, "status": "Sold"}, "sales"),
        ({"valeur_fonciere": 9}, "sales"),
        ({"SalePrice": 9}, "sales"),
        ({"SalePrice": 9, "description": "Bright flat"}, "asking"),
        ({"price": 9, "SOLD DATE": None, "STATUS": "Active"}, "asking"),
        ({"list_price": 9, "status": "Sold"}, "asking"),
        ({"price": 9, "date_posted": "2024-05-06"}, "asking"),
        ({"price": 9, "date": "2024-05-06"}, "not stated"),
        ({"price": 9, "SOLD DATE": None}, "not stated"),
    ],
)
def test_the_basis_is_what_the_file_shows(ads, basis):
    listings = parse_listings(pd.DataFrame(ads, index=[0]))
    assert (
        basis_of(listings, "sale", Config()) == basis_of(parse_listings(listings.assign(km=1)), None, Config()) == basis
    )
    assert basis_of(listings, "rent", Config()) == "rents"
    assert basis_of(listings, "sale", Config(model={"basis": "sales"})) == "sales"


def test_a_model_says_that_its_basis_is_not_stated_and_may_still_be_discounted(plain_model):
    ads = generate_homes(3)
    assert set(plain_model.value(ads)["basis"]) == {"not stated"}
    assert "whether the prices were asked or paid" in model_card(plain_model.pipeline)
    assert set(AVM(asking_discount=0.1).fit(generate_homes(60)).value(ads)["basis"]) == {"asking less 10%"}


def test_the_lots_of_one_deed_are_left_out():
    ads = sales()
    ads.loc[:2, ["deed", "sale_date", "price"]] = "d0", ads["sale_date"][0], 3000 * ads["area"][:3].sum()
    assert left_out(ads) == dict.fromkeys(range(3), "one price for several lots of a deed")
    assert left_out(ads.rename(columns={"deed": "address"})).keys() == {0, 1, 2}


def test_twin_flats_at_one_price_are_kept():
    ads = sales().rename(columns={"deed": "address"})
    ads.loc[1] = ads.loc[0]
    ads.loc[1, "area"] += 1
    assert left_out(ads) == {}


def test_lots_that_are_no_homes_are_named_and_left_out_unless_they_are_the_market():
    ads = sales()
    ads.loc[:3, "type"] = ["Vacant land", "Θέσεις Στάθμευσης", "Dépendance", "Office"]
    assert parse_listings(ads)["property_type"][:5].tolist() == ["land", "garage", "garage", "commercial", "Flat"]
    assert left_out(ads) == dict.fromkeys(range(4), "not a home")
    assert left_out(ads.assign(type="Office")) == {}


def test_a_share_or_a_lesser_right_is_partial_ownership():
    ads = sales(5).assign(share=["100", "50", "1/2", "100%", "100"])
    ads["kind of title"] = ["Full ownership"] * 3 + ["Usufruct", None]
    listings = parse_listings(ads)
    assert listings["partial_ownership"].fillna("").tolist() == ["false", "true", "true", "true", ""]
    assert parse_listings(ads[1:2], known=conventions_of(listings))["partial_ownership"][0] == "true"
    assert "partial_ownership" not in parse_listings(sales(4).assign(ownership=[1, 2, 1, 1]))


def test_a_date_split_over_columns():
    ads = sales(3).drop(columns="sale_date").assign(year=[2021, 2022, 2022], month=[3, 11, 7])
    assert parse_listings(ads)["date"].astype(str).tolist() == ["2021-03-01", "2022-11-01", "2022-07-01"]
    assert parse_listings(ads.assign(day=[9, 30, 2]))["date"][1] == pd.Timestamp("2022-11-30")
    assert "date" not in parse_listings(ads.drop(columns="month"))


def test_the_greek_register(shared_data):
    checked = check_file(shared_data / "as-found" / "greek-registry.xlsx", Config())
    listings = checked.listings
    whole = (listings["partial_ownership"] == "false") & listings["property_type"].str.contains("ατοικία")
    assert whole.sum() == 977
    assert whole[checked.market.left_out == ""].all()
    assert (checked.market.left_out == "").sum() > 960
    assert listings["date"].notna().all()
    assert basis_of(listings, checked.market.deal, Config()) == "sales"
