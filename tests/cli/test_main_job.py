import json
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from multimodal_avm.cli import app
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError

COLUMNS = (  # noqa: SIM905
    "listing_id status reason value low high fsd confidence property_id model_version feature_version snapshot_id "
    "as_of valued_at basis seen_in_training"
).split()


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code
    return result.stdout


@pytest.fixture(scope="module")
def work(tmp_path_factory, mavm):
    folder = tmp_path_factory.mktemp("job")
    homes = generate_homes(150)
    messy = homes.assign(price=homes["price"].map("€{:,.0f}".format), bedrooms=homes["bedrooms"].map("{} Bed".format))
    messy.to_csv(folder / "ads.csv", index=False)
    new = generate_homes(40, seed=1).astype({"area_m2": object})
    new.loc[2, "area_m2"] = "ask us"
    new.to_csv(folder / "new.csv", index=False)
    assert "LightGBM trains on" in mavm("train", folder / "ads.csv", "--out", folder / "model").stderr
    return folder


def test_score_gives_every_row_in_order(work):
    options = "--explain", "--level", 90, "--comparables", work / "comparables.csv"
    printed = run("score", work / "model", work / "new.csv", "--out", work / "values.parquet", *options)
    values = pd.read_parquet(work / "values.parquet")
    assert json.loads(printed)["statuses"]["rejected"] == 1
    assert list(values)[: len(COLUMNS) + 1] == [*COLUMNS, "base_value"]
    assert values["listing_id"].tolist() == generate_homes(40, seed=1)["listing_id"].tolist()
    assert (values["status"] == "rejected").tolist() == [row == 2 for row in range(40)]
    assert "area_m2" in values["reason"][2]
    assert len(pd.read_csv(work / "comparables.csv")) == 5 * values["value"].count()


def test_too_many_rejected_rows_exit_3_with_the_output_written(work):
    run("score", work / "model", work / "new.csv", "--out", work / "strict.csv", "--max-rejected", 0, code=3)
    assert len(pd.read_csv(work / "strict.csv")) == 40


def test_recalibrate_writes_a_new_version(work):
    run("recalibrate", work / "model", work / "new.csv", "--out", work / "newer")
    assert "Recalibrated on 39 homes" in (work / "newer" / "model_card.md").read_text()


def test_wrong_files_exit_2_and_name_the_cause(work, mavm, monkeypatch):
    monkeypatch.chdir(work)
    generate_homes(50).drop(columns="price").to_csv(work / "unpriced.csv", index=False)
    (work / "config.toml").write_text("sede = 1\n[model]\ntext = 'maybe'\n")
    for arguments, cause in [
        (("train", "unpriced.csv", "--out", "m"), "no price column"),
        (("train", "ads.csv", "--out", "m", "--config", "config.toml"), "unknown key `sede`"),
        (("train", "ads.csv", "--out", "."), "would be lost"),
        (("score", "nowhere", "new.csv", "--out", "v.csv"), "nowhere: no such folder"),
        (("score", "model", "new.csv", "--out", "new.csv"), "different files"),
        (("score", "nowhere", "new.csv", "--out", "v.doc"), "v.doc: the extension"),
        (("score", "model", "new.csv", "--out", "v.csv", "--as-of", "soon"), "`score.as_of`"),
        (("explain", "model", "--out", "model/page.html"), "inside the model's folder"),
        (("explain", "nowhere", "--out", "page.html", "--language", "xx"), "en and el, not in 'xx'"),
        (("audit", "nowhere", "new.csv", "--language", "xx"), "en and el, not in 'xx'"),
    ]:
        with pytest.raises(InputError, match=cause) as raised:
            run(*arguments)
        assert len(str(raised.value).splitlines()) == 1
    [line] = mavm("train", "nowhere.csv", "--out", "m", code=2).stderr.splitlines()
    assert "nowhere.csv" in line


def test_an_option_outranks_the_config_file_which_outranks_the_default(work):
    (work / "level.toml").write_text("[score]\nlevel = 0.5\nasking_discount = 0.1\n")
    command, tables = ("score", work / "model", work / "new.csv", "--config", work / "level.toml"), []
    for options in ((), ("--level", 99)):
        run(*command, "--out", work / "leveled.csv", *options)
        tables.append(pd.read_csv(work / "leveled.csv").dropna(subset="value"))
    assert (tables[0]["high"] < tables[1]["high"]).all()
    assert set(tables[1]["basis"]) == {"asking less 10%"}


def test_help_imports_nothing_heavy():
    script = "import sys, multimodal_avm.cli; print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_demo_ends_in_a_page_and_its_model_scores_without_torch(tmp_path):
    run("demo", "--homes", 40, "--out", tmp_path, "--preset", "fast")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "are generated" in page
    for name, part in {
        "home.html": 'id="effects"',
        "home-el.html": 'lang="el"',
        "model.html": 'id="stability"',
    }.items():
        assert f'href="{name}"' in page
        assert part in (tmp_path / name).read_text(encoding="utf-8")
    script = (
        "import sys; from multimodal_avm import AVM, read_listings; ads = read_listings('new_ads.csv');"
        "AVM.load('model', {'device': 'cpu'}).value(ads.assign(description='A new text'));"
        "print('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=tmp_path)
    assert done.stdout == "False\n"
