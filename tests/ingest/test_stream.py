"""A file read in pieces must be the file read whole, wherever the pieces end."""

import io
import json

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from multimodal_avm import read_listings
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import Conventions, delimited, stream, tables
from multimodal_avm.ingest.delimited import NoAdsError, read_delimited
from multimodal_avm.ingest.stream import stream_listings
from multimodal_avm.reasons import briefly, unpacked

ROWS = 60


def in_pieces(path, known=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", 300)
        patch.setattr(delimited, "_HEAD", 200)
        patch.setattr(tables, "PARQUET_ROWS", 25)
        # So that a lone telling cell is found in its piece, and not by the sample's luck.
        patch.setattr(stream, "SAMPLE_ROWS", 4)
        patch.setattr(stream, "CELLS_A_COLUMN", 6)
        return list(stream_listings(path, Config(), known or Conventions()))


def assert_read_alike(path, known=None):
    pieces, whole = in_pieces(path, known), read_listings(path, known=known or Conventions())
    assert len(pieces) > 1
    assert_frame_equal(pd.concat(pieces, ignore_index=True), whole)
    return whole


def table(tmp_path, usual, odd, row=ROWS - 2, end=""):
    """Many rows alike, and one late row that changes how all are read."""
    lines = [f"a{n};{odd if n == row else usual}" for n in range(ROWS)]
    return lambda headers: written(tmp_path / "ads.csv", "\n".join([f"id;{headers}", *lines, end]))


def written(path, text):
    path.write_text(text, encoding="utf-8", newline="")
    return path


@pytest.mark.parametrize(
    ("headers", "usual", "odd", "column", "first"),
    [
        ("date", "01/02/2024", "01/31/2024", "date", pd.Timestamp("2024-01-02")),
        ("date", "01/02/2024", "31/01/2024", "date", pd.Timestamp("2024-02-01")),
        ("lot_m2", "12.500", "300,5", "lot_m2", 12_500),
        ("lot_m2", "12.500", "300.5", "lot_m2", 12.5),
        ("lot_m2", "12.500", "1.200", "lot_m2", 12_500),
        ("lot_m2", "12.500", "1500", "lot_m2", 12.5),
        ("lot_m2;km", "12.500;3", "12.500;2,5", "lot_m2", 12_500),
        ("area", "1000", "1000 m²", "area_m2", 1000),
        ("area", "1000", "80", "area_m2", 92.9),
        ("area;code", "80;some words", "80;7", "code", "some words"),
        ("area;km", "80;2.5", "80;far", "km", 2.5),
        ("area;km;km", "80;2.5;2.5", "80;2.5;9", "km (2)", 2.5),
    ],
)
def test_one_late_cell_decides_for_every_piece(tmp_path, headers, usual, odd, column, first):
    assert assert_read_alike(table(tmp_path, usual, odd)(headers))[column][0] == first


def test_a_column_that_proves_both_marks_falls_back_on_training_in_every_piece(tmp_path):
    rows = ["300,5", *["12.500"] * 200, "300.5", "12.500"]
    path = written(tmp_path / "ads.csv", "id;lot_m2\n" + "".join(f"a{n};{cell}\n" for n, cell in enumerate(rows)))
    assert set(assert_read_alike(path, Conventions(decimals={"lot_m2": ","}))["lot_m2"]) == {300.5, 12_500}


@pytest.mark.parametrize(
    ("usual", "odd", "first"), [("£300 pw", "£1300 pcm", 1300), ("1.250", "0.95", 1.25), ("1.250", "99500.50", 1250)]
)
def test_one_late_price_decides_for_every_piece(tmp_path, usual, odd, first):
    assert assert_read_alike(table(tmp_path, usual, odd)("price"))["price"][0] == pytest.approx(first)


def test_vectors_in_pieces(tmp_path):
    ads = [{"area": 50 + n, "look": "broken" if n == 50 else [n, 0.5, 1], "gps": [38.5, 23.5]} for n in range(ROWS)]
    whole = assert_read_alike(written(tmp_path / "ads.jsonl", "\n".join(map(json.dumps, ads))))
    assert whole["look"][7].tolist() == [7, 0.5, 1]
    assert whole["look"][50] is None


def test_an_open_question_names_its_row_in_the_file(tmp_path):
    path = table(tmp_path, "2024-03-04", "01/02/2024")("date")
    with pytest.raises(InputError, match=rf"ads.csv: column 'date', row {ROWS - 1}: '01/02/2024'"):
        in_pieces(path)


def test_an_open_question_is_raised_before_the_first_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    monkeypatch.setattr(delimited, "_HEAD", 200)
    with pytest.raises(InputError, match=f"row {ROWS - 1}: '12.500'"):
        next(stream_listings(table(tmp_path, "300", "12.500")("lot_m2"), Config(), Conventions()))


def test_titles_units_totals_and_broken_rows(tmp_path):
    rows = [f'a{n},{900 + n},"Line one\nline two, {n}"\r\n' for n in range(ROWS)]
    rows[20], rows[30], rows[40] = 'a20,5,"open\r\n', "id,size,description\r\n\r\n,,\r\n", "a40,1,2,3\r\n"
    text = "Ads of May\n\nid,size,description\r\n,sq ft,\r\n" + "".join(rows) + "Total,54000,\r\n" + ",,\r\n" * 200
    whole = assert_read_alike(written(tmp_path / "ads.csv", text))
    assert whole["listing_id"].tolist() == [f"a{n}" for n in range(ROWS) if n != 30]
    assert whole["area_m2"][0] == pytest.approx(83.61)


def test_json_lines_with_late_keys_and_made_up_ids(tmp_path, monkeypatch):
    ads = [{"Area": 50 + n, "photos": ["a.jpg"]} if n < 40 else {"area": 50 + n, "floor": "3rd"} for n in range(ROWS)]
    lines = [*map(json.dumps, ads), "not JSON"]
    whole = assert_read_alike(path := written(tmp_path / "ads.jsonl", "\r\n".join(lines)))
    assert briefly(unpacked(whole["_rejected"][ROWS])) == f"line {ROWS + 1} is not JSON"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    assert_frame_equal(pd.concat(in_pieces(tables.STANDARD_INPUT), ignore_index=True), whole)


def test_parquet_whose_gaps_are_all_in_one_piece(tmp_path):
    ads = pd.DataFrame({"id": range(ROWS), "lift": True, "rooms": 3, "date": pd.Timestamp("2024-05-06"), "km": 1.125})
    ads = ads.convert_dtypes().mask(ads["id"] == 55)
    ads.assign(km=1.125, district=pd.Categorical(["a", "b"] * 30)).to_parquet(tmp_path / "ads.parquet")
    assert assert_read_alike(tmp_path / "ads.parquet")["rooms"].count() == ROWS - 1


@pytest.mark.parametrize("text", ["", " \n", "id,area\n", "id,area\n" + ",\n" * 500])
def test_a_file_without_ads_says_so(tmp_path, text):
    with pytest.raises(NoAdsError, match=r"ads\.csv: it"):
        in_pieces(written(tmp_path / "ads.csv", text))


def test_a_late_byte_of_another_encoding_names_its_line(tmp_path):
    (tmp_path / "ads.csv").write_bytes(b"id,district\n" + b"a,Centre\n" * 99 + b"b,Pr\xe9\n")
    with pytest.raises(InputError, match="line 101 is not utf-8"):
        in_pieces(tmp_path / "ads.csv")


@settings(max_examples=60)
@given(st.lists(st.sampled_from(['"', '""', ",", "\n", "\r\n", "x", "é"]), max_size=30), st.integers(1, 12))
def test_where_a_block_ends_changes_no_row_of_any_csv(parts, size):
    def rows(*content):
        found = tables.joined(list(read_delimited(iter(content))))
        return tables.widened(found, 3).fillna("").to_numpy().tolist()

    head = b"title,description\n" + b"a,b\n" * 2
    body = [part.encode() for part in parts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_HEAD", len(head))
        cut = [b"".join(body[start : start + size]) for start in range(0, len(body), size)]
        assert rows(head, *cut) == rows(head + b"".join(body))
