import pandas as pd

from multimodal_avm.ingest import parse_listings
from multimodal_avm.link import merge_homes

HOME = {"bedrooms": 2, "floor": 3, "lat": 40.63, "lon": 22.95, "address": "12 Mill Lane"}
ADS = [
    HOME | {"listing_id": "b", "source": "two", "date": "2025-03-15", "price": 190_000, "area_m2": 86},
    HOME | {"listing_id": "a", "source": "one", "date": "2025-01-15", "price": 200_000, "area_m2": 85, "lift": "yes"},
    HOME | {"listing_id": "c", "source": "one", "date": "2025-05-15", "area_m2": 85},
    {"listing_id": "z", "price": 90_000, "area_m2": 30, "floor": 0},
]


def test_a_home_has_its_latest_price_median_area_and_their_sources(link):
    listings = parse_listings(pd.DataFrame(ADS))
    links = link(listings)
    merged = merge_homes(listings, links, None)
    home = merged.loc[links.homes[0]]
    assert links.homes[merged["row"]].tolist() == [0, 1]
    assert home[["row", "listing_id", "price", "area_m2", "ads", "lift"]].tolist() == [0, "b", 190_000, 85, 3, "yes"]
    assert (home["first_date"], home["date"]) == (pd.Timestamp("2025-01-15"), pd.Timestamp("2025-03-15"))
    assert home["price_history"] == "2025-01-15=200000|2025-03-15=190000"
    assert (home["sources"], home["area_from"], home["filled_from"]) == ("one|two", "a=85|b=86|c=85", "lift=a")


def test_merging_does_not_depend_on_the_order_of_rows(link, town, repost):
    ads = pd.concat([repost(town(30), tag, cut) for tag, cut in (("a", 0), ("b", 0.05), ("c", 0))], ignore_index=True)
    one, other = (parse_listings(rows.reset_index(drop=True)) for rows in (ads, ads[::-1]))
    assert (
        merge_homes(one, link(one), None)
        .drop(columns="row")
        .equals(merge_homes(other, link(other), None).drop(columns="row"))
    )
