"""The parser as a stage, users' own frames, columns of vectors, and a language and facts from outside."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.ingest import ListingParser, conventions_of, parse_listings, path_of, read_listings, write_table
from multimodal_avm.ingest.extras import MAX_VECTOR
from multimodal_avm.reasons import unpacked

ADS = pd.DataFrame(
    {
        "Ref": ["a", "b", "c"],
        "Listed": ["31/01/2024", "01/02/2024", "2024-03-04"],
        "Price": ["£300 pw", "£1,300 pcm", "£900"],
        "Plot": ["300,5", "12.500", "400"],
        "Garage": ["0", "1", "2"],
    }
)
VECTORS = np.array([[0.1, -2, 3e-8], [4, 5, 6], [7, 8, 9.5]], np.float32)
FACTS = """
pool = { type = "yes_or_no", group = "amenities", words.en.headers = ["swimming pool"] }
balcony_m2 = { type = "number", group = "size", range = [1, 500], words.en.headers = ["terrace"] }
cellar_m2 = { type = "number", group = "size", range = [1, 500] }
"""


def test_a_fitted_parser_reads_a_row_as_it_does_in_the_whole_table():
    parser, whole = ListingParser().fit(ADS), ListingParser().fit_transform(ADS)
    assert whole.loc[1, ["date", "lot_m2", "parking_count"]].tolist() == [pd.Timestamp("2024-02-01"), 12_500, 1]
    assert whole["price"].tolist() == pytest.approx([1300, 1300, 900])
    assert_frame_equal(pd.concat([parser.transform(ADS[n : n + 1]) for n in range(3)], ignore_index=True), whole)
    with pytest.raises(MavmError, match="call `fit`"):
        ListingParser().transform(ADS)


def test_ambiguous_rows_are_those_that_a_neighbour_could_change():
    parser = ListingParser(known=ListingParser().fit(ADS).conventions)
    ads = pd.DataFrame({"Listed": ["31/01/2024", "01/02/2024", None, None], "Plot": ["3,5", "9", "1.200", "2 ha"]})
    assert parser.ambiguous_rows(ads).tolist() == [False, True, True, True]


def test_listings_remember_their_file_through_a_user_s_changes(read, tmp_path):
    ads = read(ADS.to_csv(index=False))
    for changed in (
        ads[1:],
        ads[ads["price"] > 1000].copy(),
        ads.assign(km=1.0).sample(frac=1, random_state=0),
        ads.drop(columns="date").set_index("listing_id"),
        pd.concat([ads[:1], ads[2:]]),
        pickle.loads(pickle.dumps(ads)),
    ):
        for listings in (changed, parse_listings(changed)):
            assert path_of(listings) == str(tmp_path / "ads.csv")
            assert conventions_of(listings).columns["Plot"] == "lot_m2"
            assert conventions_of(listings).day_first
    assert path_of(pd.concat([ads, read("id,price\na,1", "other.csv")])) is None


def test_every_row_of_a_frame_keeps_its_place():
    rows = [[None, "sq ft", None], ["a", "1000", "a.jpg"], [None] * 3, ["id", "size", "photos"], ["b", "500", None]]
    frame = pd.DataFrame([*rows, ["Total", "1500", None]], [9, 9, 7, 5, 3, 1], ["id", "size", "photos"])
    listings = parse_listings(frame)
    assert listings.index.equals(pd.RangeIndex(6))
    assert np.flatnonzero(listings["_rejected"] == "").tolist() == [1, 4]
    assert listings.loc[[1, 4], ["listing_id", "area_m2"]].to_numpy().tolist() == [["a", 92.9], ["b", 46.45]]
    assert listings["photos"].map(len).tolist() == [0, 1, 0, 0, 0, 0]
    assert conventions_of(listings).units == {"size (sq ft)": "sqft"}
    assert_frame_equal(parse_listings(listings), listings)
    for empty in (pd.DataFrame(index=range(2)), pd.DataFrame({"price": [None, None], "km": np.nan})):
        assert (parse_listings(empty)["_rejected"] != "").tolist() == [True, True]


def test_a_named_index_is_a_column():
    whole = parse_listings(ADS)
    for frame in (ADS.set_index("Ref"), ADS.set_index(["Listed", "Ref"]), ADS.set_index("Ref", drop=False)):
        assert_frame_equal(parse_listings(frame), whole)
    assert_frame_equal(parse_listings(whole.set_index("listing_id")), whole)
    assert_frame_equal(parse_listings(ADS.rename_axis("row")), whole)


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_polars_and_arrow_tables(convert):
    cells = ADS.to_dict("list") | {"photos": [["a.jpg"], [], None], "rooms": [1, None, 3], "look": VECTORS.tolist()}
    assert_frame_equal(parse_listings(convert(cells)), parse_listings(pd.DataFrame(cells)))


def test_polars_own_types():
    frame = pl.DataFrame({"district": pl.Series(["x", "y", None], dtype=pl.Categorical), "look": VECTORS})
    listings = parse_listings(frame)
    assert listings["district"][:2].tolist() == ["x", "y"]
    np.testing.assert_array_equal(np.stack(listings["look"]), VECTORS)
    with pytest.raises(InputError, match="not Series"):
        parse_listings(frame["district"])


def test_labels_need_not_be_text():
    listings = parse_listings(pd.DataFrame({0: [1.5], ("a", 1): ["x"], "price": [9]}))
    assert listings.loc[0, ["0", "a|1", "price"]].tolist() == [1.5, "x", 9]


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".parquet", ".xlsx"])
def test_vectors_come_back_from_every_format(tmp_path, suffix):
    listings = parse_listings(pd.DataFrame({"rooms": [1, 2, 3, 4], "look": [*VECTORS.tolist(), None]}))
    write_table(listings[["rooms", "look"]], path := tmp_path / f"ads{suffix}")
    for found in (listings, parse_listings(listings.assign(km=1)), read_listings(path)):
        assert conventions_of(found).vectors == {"look": 3}
        np.testing.assert_array_equal(np.stack(found["look"][:3]), VECTORS, strict=True)
        assert found["look"][3] is None


def test_a_wrong_vector_is_emptied_and_doubted():
    known = conventions_of(parse_listings(pd.DataFrame({"id": list("abc"), "look": list(VECTORS)})))
    cells = ["[1 2 3]", [1, 2], [1, np.nan, 3], [1e300, 2, 3], "[a, b, c]", [], None]
    listings = parse_listings(pd.DataFrame({"id": range(7), "look": cells}), known=known)
    assert listings["look"].notna().tolist() == [True] + [False] * 6
    codes = [[reason.code for reason in unpacked(cell)] for cell in listings["_doubts"]]
    assert codes == [[], *[["unreadable"]] * 4, [], []]


def test_other_lists_are_no_vectors():
    lists = {"location": [[38.5, 23.5]] * 3, "photos": [[1, 2]] * 3, "lines": [[1, 2], [1, 2, 3], [4]]}
    found = conventions_of(parse_listings(pd.DataFrame(lists | {"vast": [np.zeros(MAX_VECTOR + 1)] * 3})))
    assert not found.vectors
    assert found.dropped == {"vast": "its vectors have more than 16,384 numbers"}


def read_with_extensions(folder):
    """The first ad of the folder's `ads.csv`, in a new process, as extensions are read only once."""
    program = (
        "from multimodal_avm import read_listings as read; print(read('ads.csv').iloc[0].to_json(date_format='iso'))"
    )
    environment = os.environ | {"MAVM_EXTENSIONS": str(folder)}
    return subprocess.run([sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True)


@pytest.fixture(scope="module")
def extended_ad(tmp_path_factory):
    root = tmp_path_factory.mktemp("extensions")
    (folder := root / "languages" / "fi").mkdir(parents=True)
    (folder / "columns.toml").write_text('[columns]\nprice = "hinta"\nfloor = "kerros"')
    (folder / "cells.toml").write_text("[floors]\n0 = 'pohjakerros'\n[multiples]\n1e3 = 'tuhatta'")
    (root / "facts.toml").write_text(FACTS)
    (root / "ads.csv").write_text(
        "date,Hinta,Kerros,Swimming Pool,Terrace (sq ft),cellar_m2\n"
        "3. toukokuuta 2024,150 tuhatta,Pohjakerros,True,100,200 sq ft"
    )
    done = read_with_extensions(root)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_language_is_a_folder(extended_ad):
    assert [extended_ad[name] for name in ("date", "price", "floor")] == ["2024-05-03T00:00:00.000", 150_000, 0]


def test_added_facts_have_their_headers_and_those_in_m2_are_areas(extended_ad):
    assert [extended_ad[name] for name in ("pool", "balcony_m2", "cellar_m2")] == ["true", 9.29, 18.58]


def test_a_language_s_wrong_pattern_is_named(tmp_path):
    (folder := tmp_path / "languages" / "fi").mkdir(parents=True)
    (folder / "cells.toml").write_text("[floors]\n0 = 'pohja('")
    assert b"cells.toml: `floors.0` is no regular expression" in read_with_extensions(tmp_path).stderr
