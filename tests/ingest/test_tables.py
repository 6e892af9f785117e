"""File formats, in and out."""

import codecs
import csv
import gzip
import io
import json
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pyarrow import parquet

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import Conventions, check_output, parse_listings, read_listings, write_table
from multimodal_avm.ingest.delimited import read_delimited
from multimodal_avm.ingest.stream import stream_listings
from multimodal_avm.ingest.write import FORMATS, table_writer
from multimodal_avm.reasons import briefly, unpacked

ROWS = '007,2024-01-31,150000,85.5,1.125,true,"Θέα, ""sea""\nview"\nb,2024-02-01,90000,40,2,false,x\n'
CLEAN = "id,date,price,area_m2,km,lift,description\n" + ROWS


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace(",x\n", ",x\r\n\r\n,,,,,,\n"),
        "Ads of January\nExported:,2024-02-02\n\n" + CLEAN + "Total,,240000,,,,\n",
        "sep=;\n" + CLEAN.replace(",", ";").replace("Θέα;", "Θέα,").replace("85.5", "85,5").replace("1.125", "1,125"),
        CLEAN.replace(",", "\t").replace("Θέα\t", "Θέα,"),
        CLEAN.replace(",", ", ").replace("Θέα, ", "Θέα,"),
        ",,Money,Size,,,\nID , Date,PRICE,Area (m²),km,Lift,Description\n" + ROWS,
        "id,date,price,area,km,lift,description\n,,,m²,km,,\n" + ROWS,
        CLEAN.replace("\nb,", "\nid,date,price,area_m2,km,lift,description\nb,"),
        CLEAN.replace("description", "description,").replace(",x", ",x,"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text):
    assert_frame_equal(read(text), read(CLEAN))


@given(st.lists(st.lists(st.text('ab,;"\n é', max_size=6).map("x{}x".format), min_size=2, max_size=2), min_size=1))
def test_any_cells_written_as_csv_read_back(rows):
    text = pd.DataFrame(rows, columns=["title", "description"]).to_csv(index=False)
    assert next(read_delimited(iter([text.encode()]))).to_numpy().tolist() == rows


def test_a_broken_row_is_rejected_and_takes_no_other_with_it(read):
    listings = read('id,price,title\na,1,"open\nb,2,fine\nc,3,"ok, too"\nd,4\ne,5,one,more\nf,6,"Sunny" flat')
    assert listings["listing_id"].tolist() == list("abcdef")
    assert listings["price"].fillna(0).tolist() == [0, 2, 3, 0, 0, 6]
    assert listings["_rejected"][[0, 3]].map(unpacked).map(briefly).tolist() == [
        "the row has an unclosed quote",
        "the row has 2 cells for 3 headers",
    ]


def test_a_short_row_keeps_its_place_among_blank_lines_and_long_cells(read):
    listings = read('id,price,title\n\na,1,"two\nlines"\n\r\n\nb,2\nc,3,x,\n# note\nd,4,y\ne,"5\n"\nf,6,z')
    assert listings["listing_id"].tolist() == list("abcdef")
    assert listings["price"].fillna(0).tolist() == [1, 0, 3, 4, 0, 6]


@pytest.mark.parametrize("suffix", FORMATS)
def test_what_we_write_reads_back(read, tmp_path, suffix):
    listings = read(CLEAN + "=c,,,bad,,,\n").assign(photos=[["/p/1.jpg", "/p/2.jpg"], [], []])
    write_table(listings, tmp_path / f"out{suffix}")
    assert_frame_equal(read_listings(tmp_path / f"out{suffix}"), listings, check_like=True)


@pytest.mark.parametrize(
    "document",
    [
        {"count": 2, "data": {"results": [{"id": "a", "price": {"amount": 5}}, {"ID": "b", "price": {"amount": 6}}]}},
        {"id": {"0": "a", "1": "b"}, "price": {"0": 5, "1": 6}},
        {"a": {"price": 5}, "b": {"price": 6}},
        {"type": "FeatureCollection", "features": [{"properties": {"id": i, "price": p}} for i, p in ("a5", "b6")]},
    ],
)
def test_shapes_of_json(read, document):
    assert read(json.dumps(document), "ads.json")[["listing_id", "price"]].to_numpy().tolist() == [["a", 5], ["b", 6]]


def test_a_broken_json_line_is_rejected_alone(read):
    deep = '{"a":' * 50 + "1" + "}" * 50
    listings = read(f'{{"price": 5, "title": "\\ud83d"}}\n{{"price": \n7\n{deep}', "ads.jsonl")
    assert listings["_rejected"].map(unpacked).map(briefly).str[:6].tolist() == ["", "line 2", "line 3", "line 4"]


def test_the_sheet_of_ads_is_found_and_two_are_ambiguous(read, tmp_path):
    def book(*sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx", engine="xlsxwriter") as writer:
            for number, sheet in enumerate(sheets):
                pd.DataFrame(sheet).to_excel(writer, sheet_name=f"S{number}", index=False, startrow=2)
        return (tmp_path / "book.xlsx").read_bytes()

    ads = {"price": [5], "lot_m2": [12.125]}
    assert read(book({"Notes": ["hello"]}, ads), "ads.xlsx")["lot_m2"][0] == 12.125
    with pytest.raises(InputError, match=r"read\.sheet"):
        read(book(ads, ads), "ads.xlsx")
    assert len(read(book(ads, ads), "ads.xlsx", sheet="S1")) == 1


def test_a_kyero_feed(read):
    feed = """<root><agent><tel>600111222</tel></agent><property><id>K1</id><price>700</price>
    <price_freq>month</price_freq><surface_area><built>80</built><plot>0</plot></surface_area>
    <desc><de>Hell</de><es>Luminoso</es></desc><contact_number>600111222</contact_number>
    <images><image><url>https://x.example/1.jpg</url></image></images></property></root>"""
    listings = read(feed, "feed.xml")
    wanted = ["K1", 700, "rent", 80, "Luminoso", ["https://x.example/1.jpg"]]
    assert listings.loc[0, ["listing_id", "price", "deal", "area_m2", "description", "photos"]].tolist() == wanted
    assert "600111222" not in listings.to_csv()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_compressed_file_reads_as_the_plain_one_whole_or_streamed(read, tmp_path, suffix):
    write_table(listings := read(CLEAN), tmp_path / f"out{suffix}")
    content = (tmp_path / f"out{suffix}").read_bytes()
    beside = dict.fromkeys(("README.txt", f"__MACOSX/._ads{suffix}", "photos/1.jpg"), "x")
    for name, packed in {
        f"ads{suffix}.GZ": gzip.compress(content[:50]) + gzip.compress(content[50:]),
        f"ads{suffix}.zst": zstd(content[:50]) + zstd(content[50:]),
        "ads.zip": zipped({f"export/ads{suffix}": content} | beside),
    }.items():
        assert_frame_equal(read(packed, name), listings, check_like=True)
        assert_frame_equal(next(stream_listings(tmp_path / name, Config(), Conventions())), listings, check_like=True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], "can't be unpacked"),
        ("a.csv.zst", zstd(CLEAN.encode())[:-20], "can't be unpacked"),
        ("a.csv.gz", CLEAN, "can't be unpacked"),
        ("a.csv.gz", gzip.compress(b""), "empty"),
        ("a.gz", gzip.compress(CLEAN.encode()), "extension"),
        ("a.zip", CLEAN, "can't be unpacked"),
        ("a.zip", zipped({"a.csv": CLEAN}, zipfile.ZIP_STORED).replace(b"150000", b"950000"), "CRC"),
        ("a.zip", zipped({"a.csv": CLEAN}, zipfile.ZIP_BZIP2), "deflate"),
        ("a.zip", zipped({"1.jpg": "x", "inner.zip": "x"}), "holds none"),
        ("a.zip", zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "'a.csv', 'b.csv'"),
    ],
    ids=lambda _: "",
)
def test_a_compressed_file_that_can_t_be_read_is_named_with_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(content, name)


def test_a_small_file_that_unpacks_to_64_gigabytes_is_refused(read):
    with pytest.raises(InputError, match="unpacks to more than 256 MB"):
        read(zstd(bytes(2**26)) * 2**10, "ads.csv.zst")


def test_parquet_s_binary_strings_and_nested_structs_read_as_json_s_do(read, tmp_path):
    place = {"location": {"lat": 37.9, "lon": 23.7}}
    ad = {"id": "07", "price": {"amount": 5}, "title": "Θέα", "photos": ["/1.jpg"], "home": place}
    binary = ad | {"id": b"07", "title": "Θέα".encode(), "photos": [b"/1.jpg"]}
    table = pa.Table.from_pylist([binary, {"id": b"\xff"}])
    parquet.write_table(table, tmp_path / "ads.parquet")
    wanted = read(json.dumps([ad, {"id": "\\xff"}]), "ads.json")
    assert wanted.loc[0, ["title", "lat"]].tolist() == ["Θέα", 37.9]
    assert_frame_equal(read_listings(tmp_path / "ads.parquet"), wanted)
    assert_frame_equal(parse_listings(table), wanted)
    for _ in range(21):
        place = {"in": place}
    with pytest.raises(InputError, match="nested more than 20"):
        parse_listings(pa.Table.from_pylist([place]))


@pytest.mark.parametrize(("district", "mark"), [("Κυψέλη", codecs.BOM_UTF8), ("Kypseli", b"")])
def test_csv_is_marked_for_excel_unless_it_is_ascii(tmp_path, district, mark):
    with table_writer(tmp_path / "out.csv") as write:
        write(pd.DataFrame({"district": ["Plaka"]}))
        write(pd.DataFrame({"district": [district]}))
    assert (tmp_path / "out.csv").read_bytes() == mark + f"district\r\nPlaka\r\n{district}\r\n".encode()
    assert pd.read_csv(tmp_path / "out.csv")["district"].tolist() == ["Plaka", district]
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_another_encoding_is_named_and_can_be_set(read):
    with pytest.raises(InputError, match=r"line 2.*read\.encoding"):
        read(CLEAN.encode("cp1253"))
    assert_frame_equal(read(CLEAN.encode("cp1253"), encoding="cp1253"), read(CLEAN))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "id,price\n", "no ads"),
        ("a.csv", "price,Price\n1,2", "both"),
        ("a.csv", "a," * 3000 + "\n1", "columns"),
        ("a.json", "[{", "not JSON"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.xlsx", "text", "not a workbook"),
        ("a.parquet", "text", "not a Parquet"),
        ("a.xml", "<root>", "not XML"),
        ("a.xml", '<!DOCTYPE r [<!ENTITY a "b">]><r>&a;</r>', "entities"),
        ("a.pdf", "text", "extension"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_can_t_be_read_is_named_with_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(content, name)


def test_no_output_holds_a_live_formula(tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "{=1+1}", "a;=1+1", "<r><t>x</t></r>"]
    frame = pd.DataFrame({"=head": texts, "value": -1.5, "kind": pd.Categorical(texts)})
    write_table(frame, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    for separator in ",;":
        cells = [cell for row in csv.reader(lines, delimiter=separator) for cell in row if cell != "-1.5"]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]
    assert pd.read_csv(tmp_path / "out.csv")["value"].eq(-1.5).all()
    write_table(frame, tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet
    assert b"<r>" not in sheet


def test_an_unknown_output_format_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.csv"):
        check_output(tmp_path / "out.doc")
