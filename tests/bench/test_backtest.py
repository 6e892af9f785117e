"""One whole study of a generated market, stopped once on the way."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from typer.testing import CliRunner

from multimodal_avm import backtest
from multimodal_avm.bench.output.tracking import Tracker
from multimodal_avm.cli import app
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError
from multimodal_avm.evaluate.figures import figures

MARKUP = "<b>50% & $up$"
SETTINGS = {"threads": 1, "model": {"drop": ["origin"]}, "backtest": {"splits": ["time", "area"], "by": ["Origin"]}}
SETTINGS["backtest"] |= {"folds": 2, "latest_share": 0.6}


class Broken(Ridge):
    def fit(self, X, y):
        raise ZeroDivisionError("no luck")


class Stopped(Ridge):
    def fit(self, X, y):
        raise KeyboardInterrupt


@pytest.fixture(scope="module")
def ads():
    """Homes of one origin are priced lower, and no model is told."""
    homes = generate_homes(130).drop(columns=["lat", "lon"])
    is_marked = np.arange(130) % 2 == 0
    return homes.assign(origin=np.where(is_marked, MARKUP, "plain"), price=homes["price"] * np.where(is_marked, 0.7, 1))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def study(ads, folder):
    with pytest.raises(KeyboardInterrupt):
        backtest(ads, SETTINGS, rivals=[Stopped()], out=folder)
    before = {path: path.stat().st_mtime_ns for path in (folder / "fits").iterdir()}
    found = backtest(ads, SETTINGS, rivals={"ridge": Ridge(), "broken": Broken()}, out=folder)
    assert len(before) == 3
    assert before == {path: path.stat().st_mtime_ns for path in before}
    return found


def test_what_cannot_run_is_named_and_loses_nothing_else(study):
    skipped = dict(study.skipped.to_numpy())
    assert skipped["the area split"] == "the ads have no coordinates"
    assert skipped["the rival broken"] == "ZeroDivisionError: no luck"
    assert study.accuracy["model"].tolist() == ["mavm", "ols", "comparative", "ridge"]
    assert study.accuracy[["error", "cod", "coverage", "interval_score", "crps"]].notna().all(axis=None)


def test_the_figures_follow_from_the_written_predictions(ads, study, folder):
    written = pd.read_csv(folder / "predictions.csv")
    assert (ads["listing_id"][written["row"]].to_numpy() == written["listing_id"]).all()
    for row in pd.read_csv(folder / "tables" / "accuracy.csv").itertuples():
        again = figures(written[written["model"] == row.model])
        assert (row.error, row.prd, row.coverage) == pytest.approx(again[["error", "prd", "coverage"]].tolist())
        assert row.error_low < row.error < row.error_high


def test_a_planted_bias_is_found_by_a_column_that_no_model_saw(study):
    groups = study.groups.query("model == 'mavm' and by == 'Origin'").set_index("group")
    assert groups.loc[MARKUP, "verdict"].startswith("valued higher")
    assert groups.loc[MARKUP, "level_gap"] == pytest.approx(-100 * np.log(0.7), abs=10)


def test_the_studies_of_single_fits(study):
    assert study.importance["group"][0] == "size"
    assert study.learning["error"].iloc[-1] < study.learning["error"].iloc[0]
    assert study.learning["error"].iloc[-1] == pytest.approx(study.ablation["error"].iloc[-1])
    assert study.robustness["model"].str.contains("seed|bootstrap|trimmed|winsor|target|off by|monotone").sum() == 9
    assert study.stability["figure"][:2].min() > 0.7
    assert study.collinearity.set_index("column")["vif"]["area_m2"] > 3
    assert study.balance["smd"].abs().max() < 1


def test_the_report_and_the_latex_keep_users_text_as_text(study, folder, browser):
    page, asked = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((folder / "report.html").as_uri())
    text = page.inner_text("body")
    assert MARKUP in text
    assert "Skipped the area split: the ads have no coordinates" in text
    assert " nan" not in text
    assert page.locator("svg.plot").count() > 12
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert len(asked) == 1
    assert r"\textless{}b\textgreater{}50\% \& \$up\$" in (folder / "tables" / "groups.tex").read_text()


def test_a_run_is_logged_locally(study, folder, tmp_path, monkeypatch):
    pytest.importorskip("mlflow")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    tracker = Tracker()
    run = tracker.client.get_run(tracker.log(study, folder))
    assert (tmp_path / "mlflow.db").is_file()
    assert run.data.metrics["time/mavm/error"] == study.accuracy["error"][0]
    assert run.data.params["settings.backtest.folds"] == "2"
    kept = {artifact.path for artifact in tracker.client.list_artifacts(run.info.run_id)}
    assert kept == {"backtest.json", "report.html", "tables"}


def test_the_command_reuses_the_fits_and_replaces_only_its_own_files(ads, study, folder, tmp_path, caplog):
    ads.to_parquet(tmp_path / "ads.parquet")
    (tmp_path / "study.toml").write_text("model.drop = ['origin']\nbacktest.latest_share = 0.6")
    (folder / "tables" / "mine.csv").write_text("kept")
    options = "--config", tmp_path / "study.toml", "--splits", "time,area", "--folds", 2, "--studies", "learning"
    caplog.set_level(logging.INFO, "multimodal_avm")
    done = CliRunner().invoke(app, list(map(str, ["backtest", tmp_path / "ads.parquet", "--out", folder, *options])))
    assert done.exit_code == 0, done
    assert caplog.text.count("0 of 4 jobs to do") == 2
    assert pd.read_csv(folder / "tables" / "learning.csv")["error"].tolist() == pytest.approx(study.learning["error"])
    files = {str(path.relative_to(folder)) for path in folder.glob("tables/*")} | {"predictions.csv"}
    assert files - set(json.loads((folder / "backtest.json").read_text())["files"]) == {
        "tables/mine.csv",
        "predictions.csv",
    }
    assert not (folder / "predictions.csv").exists()


def test_changed_ads_are_fitted_afresh(ads, study, folder, caplog):
    def stop_at_the_first_fold(record):
        if "jobs to do" in record.getMessage():
            raise KeyboardInterrupt(record.getMessage())

    caplog.set_level(logging.INFO, "multimodal_avm")
    caplog.handler.addFilter(stop_at_the_first_fold)
    try:
        with pytest.raises(KeyboardInterrupt, match=r"(\b\d+) of \1 jobs"):
            backtest(ads.assign(price=ads["price"] + 1), SETTINGS, out=folder)
    finally:
        caplog.handler.removeFilter(stop_at_the_first_fold)


def test_too_few_ads_still_get_a_report_that_says_why(tmp_path):
    found = backtest(generate_homes(12), out=tmp_path)
    assert found.skipped["why"].str.contains("too few homes").sum() == 3
    assert "support no split" in (tmp_path / "report.html").read_text()


def test_wrong_usage_is_refused_before_any_work(ads, study, folder, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        backtest(ads, out=tmp_path)
    with pytest.raises(InputError, match="would replace it"):
        backtest(ads, folds=folder / "folds.csv", out=folder)
    with pytest.raises(InputError, match="no column 'colour'"):
        backtest(ads, {"backtest": {"by": ["colour"]}})
    with pytest.raises(InputError, match="no rival is called 'osl'"):
        backtest(ads, rivals=["osl"])
    with pytest.raises(InputError, match="two models are called 'ols'"):
        backtest(ads, rivals={"ols": Ridge()})
