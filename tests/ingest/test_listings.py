"""From a table to listings: columns, faults in rows, and reading a later file as the first was read."""

import logging

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from multimodal_avm import stored
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import Conventions, conventions_of, parse_listings, read_listings
from multimodal_avm.reasons import briefly, unpacked

MESSY = [
    "Ref;Date;Price;Size;Plot;view;Garage;Distance;Zone code;Location",
    "007;13/02/2024;150.000 €;1.250;12.500;0;1;1.250;01;40.61, 22.95",
    "008;01/02/2024;98.500,50 €;900,5;800,5;3;2;0,5;A2;40.62, 22.96",
    *(f"{n};20/02/2024;200.000 €;1.{n}00;1.500;1;0;2;B{n};40.63, 22.97" for n in range(1, 5)),
]


@pytest.mark.parametrize(
    "headers",
    [
        "Asking Price (€),Living Area (m²),No. of Bedrooms,Floor Level,yearBuilt",
        "ΤΙΜΗ,Εμβαδόν (τ.μ.),Υπνοδωμάτια,Όροφος,Έτος κατασκευής",
        "Prix,Surface habitable,Nombre de chambres,Étage,Année de construction",
        "Precio,Superficie m2,Habitaciones,Planta,Año de construcción",
        "Preço,Área útil,Quartos,Andar,Ano de construção",
    ],
)
def test_headers_in_five_languages(read, headers):
    listing = read(f"{headers}\n150000,85,2,3,1978").iloc[0]
    assert listing[["price", "area_m2", "bedrooms", "floor", "year_built"]].tolist() == [150_000, 85, 2, 3, 1978]


def test_cells_decide_what_a_vague_header_means(read):
    assert {"district", "deal"} <= set(read("area,type\nSoho,To let"))
    assert {"area_m2", "property_type"} <= set(read("area,type\n85,Flat"))
    assert read("id,condition\na,4")["condition_score"][0] == 4
    assert read("id,heating\na,none")["heating"][0] == "none"


def test_the_config_maps_and_ignores_and_a_wrong_header_is_named(read):
    listings = read("X,Y,id\n5,6,a", columns={"x": "price"}, ignore=["y"])
    assert listings.columns.tolist() == ["listing_id", "price", "_rejected", "_doubts"]
    with pytest.raises(InputError, match="'Z'"):
        read("X,Y\n5,6", columns={"Z": "rooms"})


def test_columns_that_must_not_be_features_are_left_out_and_named(read, caplog):
    unusable = ["days_on_market", "Agent Name", "Τηλέφωνο", "price_per_m2", "€/m²", "Previous price", "notes"]
    with caplog.at_level(logging.INFO):
        listings = read(f"price,{','.join(unusable)},parking_price,Ακίνητο\n9000,3,Somebody,2310,5,5,6,a@b.example,7,x")
    assert listings.columns.tolist() == ["listing_id", "price", "parking_price", "Ακίνητο", "_rejected", "_doubts"]
    assert all(header in caplog.text for header in unusable)
    assert "Somebody" not in caplog.text


def test_a_price_per_area_becomes_a_total(read):
    assert read("area_m2,Prix au m²\n50,3000")["price"][0] == 150_000
    assert read("area_m2,price\n50,3.000 €/m²\n60,200.000 €")["price"].tolist() == [150_000, 200_000]
    assert read("area_m2,price\n50,3000", price_per="m2")["price"][0] == 150_000


def test_a_bad_cell_marks_its_own_row_only_and_a_bad_price_marks_none(read):
    listings = read("id,price,area_m2,floor\na,ask,80,1\nb,1,huge,1\nc,1,80,up high\nd,1,-3,1\ne,1,call 6941234567,1")
    assert listings["_rejected"].map(unpacked).map(briefly).tolist() == [
        *("", "area_m2: 'huge' can't be read", ""),
        *("area_m2: '-3' can't describe a home", "area_m2: 'call …' can't describe a home"),
    ]
    assert listings["_doubts"].map(unpacked).map(briefly).tolist() == ["", "", "floor: 'up high' can't be read", "", ""]


def test_coordinates(read):
    listings = read("lat;lon\n0;0\n51.48;0\n0,001;32,58\n145.1;-37.8\n33°30'S;70°39'36\"W\n4500000;410000\n40.6;")
    expected = [[np.nan] * 2, [51.48, 0], [0.001, 32.58], [-37.8, 145.1], [-33.5, -70.66], [np.nan] * 2, [np.nan] * 2]
    np.testing.assert_allclose(listings[["lat", "lon"]], expected)
    assert (listings["_rejected"] == "").all()
    assert np.flatnonzero(listings["_doubts"] != "").tolist() == [5, 6]


def test_photos_are_absolute_paths_or_urls(read, tmp_path):
    listings = read('id,photos\na,p/1.jpg|p\\2.jpg\nb,\nc,"[""https://x.example/a,b.jpg"", ""3.jpg""]"')
    first = [str(tmp_path / "p/1.jpg"), str(tmp_path / "p/2.jpg")]
    assert listings["photos"].tolist() == [first, [], ["https://x.example/a,b.jpg", str(tmp_path / "3.jpg")]]


def test_a_made_id_ignores_position_and_price(read):
    both = read("price,area_m2,description\n100,50,Only 100 €\n200,60,Nice")["listing_id"]
    assert both[0] != both[1]
    assert read("description,area_m2\nNice,60\nOnly 1.900 €,50")["listing_id"].tolist() == [both[1], both[0]]


def test_each_row_alone_is_read_as_it_was_in_the_whole_file(read, tmp_path):
    whole = read("\n".join(MESSY))
    assert whole.loc[0, ["listing_id", "area_m2", "Distance", "Zone code", "lon"]].tolist() == [
        "007",
        116.13,
        1250,
        "01",
        22.95,
    ]
    stored.dump(conventions_of(whole), tmp_path / "model")
    known = stored.restore(Conventions, tmp_path / "model")
    for row, line in enumerate(MESSY[1:]):
        alone = read(f"{MESSY[0].upper()}\n{line}", known=known)
        assert_frame_equal(alone, whole.drop(columns="currency").iloc[[row]].reset_index(drop=True), check_like=True)


def test_a_later_file_s_own_evidence_beats_what_training_saw(read):
    known = conventions_of(read("\n".join(MESSY)))
    later = read("Date,Plot,Distance,area_m2\n01/02/2024,10.5,1.250,90\n01/31/2024,12.500,1,90", known=known)
    assert later.loc[0, ["date", "Distance", "area_m2"]].tolist() == [pd.Timestamp("2024-01-02"), 1.25, 90]


def test_a_price_cell_changes_nothing_else_when_scoring(read):
    known = conventions_of(read("id,price,Distance\na,100000,0.5"))
    plain = read("id;price;Distance\na;100000;1.250", known=known).drop(columns="price")
    odd = "id;price;Distance\na;£1.234,5 pcm;1.250"
    assert_frame_equal(read(odd, known=known).drop(columns="price"), plain)
    assert "deal" not in parse_listings(read(odd), known=known)


def test_parsing_a_frame_leaves_it_alone_and_twice_changes_nothing(read):
    raw = pd.DataFrame({"ID": [7.0, 8.0], "Price": ["€1,000", 2000], "sqft": [1000, 0], "pool": [True, None]}, [5, 3])
    before = raw.copy()
    once = parse_listings(raw)
    assert_frame_equal(raw, before)
    assert once.loc[0, ["listing_id", "price", "area_m2", "pool"]].tolist() == ["7", 1000, 92.9, 1]
    for listings in (once, read("\n".join(MESSY))):
        assert_frame_equal(parse_listings(listings), listings)
        forgetful = pd.DataFrame(listings)
        assert_frame_equal(parse_listings(forgetful), listings)
    assert parse_listings(once.assign(area_m2=[-1.0, 50]))["_rejected"][0]
    assert parse_listings(once.assign(floor="ΙΣ"))["floor"].tolist() == [0, 0]
    assert parse_listings(raw.iloc[:0]).empty


def test_real_files_as_found(shared_data):
    king, rents, city, feed = (
        read_listings(shared_data / "as-found" / name)
        for name in ("king-county.csv", "heraklion-rent.csv", "sao-paulo.csv", "kyero.xml")
    )
    assert king["area_m2"].median() == pytest.approx(175, abs=10)
    assert king["date"].between("2014-05-01", "2015-06-01").all()
    assert set(rents["deal"]) == {"rent"}
    assert rents["price"].between(100, 5000).all()
    assert rents["floor"].notna().all()
    assert set(city["deal"]) == {"rent", "sale"}
    assert not (city["lat"] == 0).any()
    assert len(feed) == 40
    assert all((listings["_rejected"] == "").all() for listings in (king, rents, city, feed))
