import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from multimodal_avm import AVM
from multimodal_avm.cli import app
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import parse_listings
from multimodal_avm.monitoring.check import check_drift

NEW = generate_homes(300, seed=1)
LAST_MONTHS = NEW["date"] >= "2025-05-01"


def drift_of(model, ads, **options):
    return check_drift(model, parse_listings(ads, model.settings, model.pipeline.conventions), **options)


def test_it_is_silent_on_an_unchanged_market_at_any_size(plain_model):
    taught = generate_homes(500)
    for ads in (NEW, NEW[:1], NEW[:5], NEW[50:80], NEW.drop(columns="price"), taught[:200], pd.concat([NEW[:9]] * 20)):
        assert drift_of(plain_model, ads).reasons == []


@pytest.mark.parametrize(
    ("changed", "advice", "reason"),
    [
        ({"price": NEW["price"] * 1.1}, "recalibrate", "above the values"),
        ({"price": NEW["price"] * 0.9}, "recalibrate", "below the values"),
        ({"price": NEW["price"] * np.where(LAST_MONTHS, 1.2, 1)}, "recalibrate", "in 2025-0"),
        ({"price": NEW["price"] * np.exp(0.2 * (-1) ** np.arange(300))}, "retrain", "even without the shift"),
        ({"year_built": NEW["year_built"] // 4 + 1510, "price": np.nan}, "retrain", "year_built has moved"),
        ({"lat": NEW["lat"] + 1}, "retrain", "refuses 100%"),
        ({"area_m2": NEW["area_m2"] * 10.764}, "fix_input", "area_m2 looks like square feet"),
        ({"year_built": np.nan}, "fix_input", "year_built has all but vanished"),
        ({"price": NEW["price"] / 1000}, "fix_input", "another currency"),
        ({"area_m2": "large"}, "fix_input", "100% of the rows can't be read"),
    ],
)
def test_each_change_gets_its_own_advice(plain_model, changed, advice, reason):
    found = drift_of(plain_model, NEW.assign(**changed))
    assert (found.drifted, found.advice) == (True, advice)
    assert reason in "; ".join(found.reasons[:2])


def test_one_zone_that_moves_is_named(plain_model):
    found = drift_of(plain_model, NEW.assign(price=NEW["price"] * np.where(NEW["district"] == "Κήποι", 1.2, 1)))
    assert [zone.group for zone in found.prices.zones if "level" in zone.alarms] == ["Κήποι"]


def test_other_homes_whose_values_hold_need_only_watching(plain_model):
    high = NEW[NEW["floor"] > 3]
    assert drift_of(plain_model, high).advice == "watch"
    assert drift_of(plain_model, high, ignored=["floor"]).advice == "none"
    with pytest.raises(InputError, match="no input 'flor'"):
        drift_of(plain_model, high, ignored=["flor"])


def test_recalibrating_as_advised_ends_the_alarm(plain_model):
    risen, later = (ads.assign(price=ads["price"] * 1.1) for ads in (NEW, generate_homes(200, seed=2)))
    assert drift_of(plain_model.recalibrate(risen), later).advice == "none"


def test_a_discount_and_a_date_of_valuation_are_not_drift(plain_model):
    model = AVM({"score": {"asking_discount": 0.2, "as_of": "2020-01-01"}})._take(plain_model.pipeline)
    assert drift_of(model, NEW).advice == "none"


@pytest.mark.parametrize("has_sketches", [True, False])
def test_other_prose_and_lost_photos_are_seen_with_or_without_sketches(town, town_model, has_sketches):
    model = town_model if has_sketches else AVM(town_model.settings)._take(replace(town_model.pipeline, sketches={}))
    ads = town[0][:40].drop(columns="price")
    assert drift_of(model, ads).advice == "none"
    notices = [f"Cookies must be accepted to see this page. Request {number} was denied." for number in range(40)]
    found = drift_of(model, ads.assign(description=notices, photos="moved/away.jpg"))
    drifted = {shift.name for shift in found.inputs if shift.drifted}
    assert "photos" in drifted
    assert ({"text: mean", "text: axis 1"} <= drifted) == has_sketches
    one_photo = drift_of(model, ads.assign(photos=ads["photos"][0].split("|")[0]))
    assert "photos: mean" in {shift.name for shift in one_photo.inputs if shift.drifted}
    assert any(reason.startswith("photos has all but vanished") for reason in found.reasons)


def test_a_learned_energy_proxy_is_watched():
    homes = generate_homes(200)
    model = AVM().fit(homes.assign(energy_class=np.where(homes["year_built"] > homes["year_built"].median(), "B", "F")))
    found = drift_of(model, NEW.assign(year_built=2020))
    assert [shift.drifted for shift in found.inputs if shift.kind == "energy proxy"] == [True]


def test_the_command_writes_json_and_a_page_and_exits_3(plain_model, browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain_model.save("model")
    NEW.to_csv("same.csv", index=False)
    zone = "<b id=zone>$x$</b>"
    NEW.assign(price=NEW["price"] * 1.1, district=NEW["district"].replace("Κήποι", zone)).to_csv("up.csv", index=False)

    def run(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False)

    assert run("drift model same.csv").exit_code == 0
    result = run("drift model up.csv --out drift.html --out drift.json --ignore district")
    found = json.loads(result.stdout, parse_constant=pytest.fail)
    assert (result.exit_code, found) == (3, json.loads((tmp_path / "drift.json").read_text()))
    assert found["prices"]["whole"]["shift"] == pytest.approx(10, abs=2)
    assert {shift["kind"] for shift in found["inputs"]} == {"column"}

    page = browser.new_page(viewport={"width": 400, "height": 800})
    page.goto((tmp_path / "drift.html").as_uri())
    assert page.inner_text(".notice h2") == "Recalibrate"
    assert zone in page.inner_text("main")
    assert page.locator("svg").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    for out in ("up.csv", "drift.txt", "model/state.json"):
        with pytest.raises(InputError, match=out):
            run(f"drift model up.csv --out {out}")
