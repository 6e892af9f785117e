import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multimodal_avm import AVM
from multimodal_avm.config import load_config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.ingest import parse_listings
from multimodal_avm.reasons import unpacked
from multimodal_avm.registry import changes, promotion
from multimodal_avm.registry.deployment import Deployment
from multimodal_avm.registry.ledger import Ledger, Signature
from multimodal_avm.web.guards import listen, server_of, url_of
from multimodal_avm.web.service import reloader as reloading
from multimodal_avm.web.service.app import service_app
from multimodal_avm.web.service.parsing import Ad, RequestParser
from multimodal_avm.web.service.predictor import MicroBatcher, Predictor

TOKEN = "0123456789abcdef"
SIGNED = Signature("appraiser-1", "a test")


def as_json(ads):
    return json.loads(ads.assign(date=ads["date"].astype(str)).to_json(orient="records"))


HOMES = generate_homes(150, seed=1)
ADS = as_json(HOMES)


@contextmanager
def serving(reference, **limits):
    reloader = reloading.ModelReloader.of(Path(reference), load_config(threads=1, service=limits))
    server = server_of(service_app(reloader, None))
    with (
        listen("127.0.0.1", 0) as listener,
        httpx.Client(base_url=url_of(listener), trust_env=False, timeout=120) as http,
    ):
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield http
        finally:
            server.should_exit = True
            thread.join()


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never happened")


@pytest.fixture(scope="module")
def folder(plain_model, tmp_path_factory):
    plain_model.save(folder := tmp_path_factory.mktemp("served") / "model")
    return folder


@pytest.fixture(scope="module")
def http(folder):
    with serving(folder, max_body_mb=17, max_batch=150, max_queue=4) as http:
        yield http


@pytest.fixture(scope="module")
def dearer(plain_model):
    ads = generate_homes(60, seed=2)
    return plain_model.recalibrate(ads.assign(price=ads["price"] * 1.4))


@pytest.fixture
def quick(monkeypatch):
    for name in ("LOOK_SECONDS", "RETRY_SECONDS", "TRIAL_SECONDS"):
        monkeypatch.setattr(reloading, name, 0.1)


def test_it_gives_the_librarys_values(http, plain_model):
    expected, found = plain_model.value(HOMES), pd.DataFrame(http.post("/value", json=ADS).json())
    columns = expected.columns.drop(["valued_at", "property_id"])
    pd.testing.assert_frame_equal(found[columns], expected[columns], check_dtype=False, rtol=1e-9)
    assert http.post("/value", json=ADS[7]).json()["value"] == pytest.approx(expected["value"][7], rel=1e-9)
    assert http.post("/value", json=[]).json() == []


def test_effects_sum_to_the_value_and_comparables_stay_with_their_ad(http, plain_model):
    refused, answer = http.post("/explain", json=[ADS[0] | {"lat": 10}, ADS[1] | {"listing_id": "home-1-0"}]).json()
    parts = [amount for name, amount in answer.items() if name.startswith("effect_")]
    assert answer["base_value"] + sum(parts) == pytest.approx(answer["value"])
    expected = plain_model.comparables(HOMES[1:2])["listing_id"].tolist()
    assert [home["listing_id"] for home in answer["comparables"]] == expected
    assert (refused["status"], refused["value"], refused["comparables"]) == ("refused", None, [])


def test_a_market_without_dates_or_places_is_served(tmp_path):
    AVM({"threads": 1}).fit(HOMES[["price", "area_m2"]][:40]).save(tmp_path / "model")
    with serving(tmp_path / "model") as http:
        answer = http.post("/explain", json={"area_m2": 80}).json()
    assert answer["value"] > 0
    assert [(one["date"], one["km"]) for one in answer["comparables"]] == [(None, None)] * 5


def test_a_column_of_vectors_is_served_as_json_lists(tmp_path):
    looks = np.random.default_rng(0).normal(size=(60, 4)).round(3)
    homes = HOMES[["listing_id", "area_m2"]][:60].assign(look=looks.tolist())
    model = AVM({"threads": 1}).fit(homes.assign(price=2000 * homes["area_m2"] * np.exp(0.3 * looks[:, 0])))
    model.save(tmp_path / "model")
    ads = [{"area_m2": 80, "look": look} for look in ([1, 0, 0, 0], [-1.0, 0, 0, 0], [1, 0], None)]
    ads.append({"area_m2": "70 m²"})
    with serving(tmp_path / "model") as http:
        answers, alone = http.post("/value", json=ads).json(), http.post("/explain", json=ads[0]).json()
        assert "a list of 4 numbers" in http.get("/docs").text
    values = [answer["value"] for answer in answers]
    assert values == pytest.approx(model.value(pd.DataFrame(ads))["value"].tolist(), rel=1e-9)
    assert alone["value"] == pytest.approx(values[0], rel=1e-9)
    assert values[0] > 1.3 * values[1]
    assert answers[2]["status"] == "review"
    assert answers[2]["reason"].startswith("look: '1|0' can't be read")


def test_a_bad_ad_costs_only_itself(http):
    deep = json.loads('{"a":' * 30 + "1" + "}" * 30)
    bad = [{"id": "x", "date": "01/02/2024"}, ADS[0] | {"area_m2": "large"}, deep, dict.fromkeys(map(str, range(3000)))]
    answers = http.post("/value", json=[*bad, ADS[1] | {"date": "13/02/2024"}]).json()
    assert [answer["status"] for answer in answers] == ["rejected"] * 4 + ["valued"]
    assert answers[0]["listing_id"] == "x"
    for answer, cause in zip(answers, ("its month first", "area_m2: 'large'", "nested", "2000 keys"), strict=False):
        assert cause in answer["reason"]


def test_an_ambiguous_cell_is_a_reason_with_a_code(plain_model):
    listings, _ = RequestParser(plain_model).read([Ad({"date": "01/02/2024"})], None)
    [reason] = unpacked(listings["_rejected"][0])
    assert (reason.code, reason.field) == ("ambiguous_date", "date")
    assert str(reason).startswith("column 'date': '01/02/2024' could have its day or its month first")


def test_unknown_and_reserved_keys_are_named_and_do_nothing(http):
    extra = {"are_m2": 1, "_rejected": "no", "_appraisers_word": '{"area_m2": 200}'}
    plain, other = http.post("/value", json=[ADS[0], ADS[0] | extra]).json()
    assert (other["status"], other["value"]) == ("valued", pytest.approx(plain["value"]))
    assert other["ignored"] == list(extra)


NUMBERS = st.sampled_from([85, 85.125, 1200, "85", "85.5", "85,5", "1.200", "1,200", "85.125", "900 sq ft", "?", None])
ANY_AD = st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(["area_m2", "Surface", "lot_m2", "bedrooms", "price", "parking", "lat"], NUMBERS),
        "date": st.sampled_from(["2024-02-01", "01/02/2024", "13/02/2024", "02/13/2024"]),
        "condition": st.sampled_from([3, "4", "new"]),
        "heating": st.sampled_from([True, "central", 1]),
    },
)


@settings(max_examples=25)
@given(st.lists(ANY_AD, min_size=1, max_size=3), st.data())
def test_an_ad_is_read_alike_in_any_company(plain_model, ads, data):
    cells = [data.draw(st.fixed_dictionaries(dict.fromkeys(ad.keys() - {"date"}, NUMBERS))) for ad in ads]
    ads, parser = (
        [*map(Ad, ads), *(Ad(ad | other) for ad, other in zip(ads, cells, strict=True))],
        RequestParser(plain_model),
    )
    together = parser.read(ads, None)[0]
    for row, ad in enumerate(ads):
        assert together.iloc[row].dropna().to_dict() == parser.read([ad], None)[0].iloc[0].dropna().to_dict()


def test_ads_with_different_gaps_are_valued_alike_together_and_alone(http):
    ads = [{key: cell for key, cell in ADS[n].items() if key != gap} for n, gap in enumerate(ADS[0])]
    alone = pd.DataFrame([http.post("/value", json=ad).json() for ad in ads]).drop(columns="valued_at")
    together = pd.DataFrame(http.post("/value", json=ads).json()).drop(columns="valued_at")
    pd.testing.assert_frame_equal(together, alone, rtol=1e-9)


def test_callers_who_wait_together_get_their_own_answers(http, plain_model):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda ad: http.post("/value", json=ad).json()["value"], ADS[:24]))
    assert found == pytest.approx(plain_model.value(HOMES[:24])["value"].tolist(), rel=1e-9)


def test_waiting_ads_share_a_turn_and_one_that_fails_or_leaves_costs_no_other():
    batcher, is_free, turns = MicroBatcher(), threading.Event(), []

    def work(ads):
        turns.append([ad.fields["rooms"] for ad in ads])
        return [{"share": 6 / ad.fields["rooms"]} for ad in ads]

    async def ask():
        calls = [batcher.do(lambda ads: [is_free.wait()], [Ad({})])]
        calls += [batcher.do(work, [Ad({"rooms": rooms})]) for rooms in (1, 2, 0, 3)]
        tasks = list(map(asyncio.create_task, calls))
        await asyncio.sleep(0)
        tasks[1].cancel()
        await asyncio.sleep(0)
        is_free.set()
        return await asyncio.gather(*tasks[2:], return_exceptions=True)

    with ThreadPoolExecutor() as pool:  # The browser's loop may be running in this thread.
        two, none, three = pool.submit(asyncio.run, ask()).result()
    assert turns[0] == [1, 2, 0, 3]
    assert (two, type(none), three) == ([{"share": 3}], ZeroDivisionError, [{"share": 2}])


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        (b"", 422, "not JSON"),
        (b"\xff\xfe\xfd", 422, "not JSON"),
        (b"[{}, 3]", 422, "item 2 is not an object"),
        (b"[" * 100_000, 422, "nested too deeply"),
        (b"[" + b"{}," * 150 + b"{}]", 422, "151 ads are more than the 150"),
        (b" " * (16 * 2**20 + 1), 413, "the JSON is larger"),
        (b" " * (17 * 2**20 + 1), 413, "the body is larger"),
    ],
    ids=range(7),
)
def test_a_wrong_body_is_refused_with_its_cause(http, body, code, cause):
    response = http.post("/value", content=body)
    assert (response.status_code, cause in response.json()["detail"]) == (code, True)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"photos": ("a.jpg", b"")}, "needs one part of JSON"),
        ({"ads": (None, "[{}, {}]"), "photos": ("a.jpg", b"")}, "`photos.0` to `photos.1`"),
        ({"ads": (None, "[{}, {}]"), "photos.2": ("a.jpg", b"")}, "`photos.0` to `photos.1`"),
        ({"ad": (None, "[{}]")}, "holds one ad"),
        ({"ad": (None, "{}"), "photos": (None, "a.jpg")}, "opens no path"),
    ],
)
def test_a_wrong_form_is_refused_with_its_cause(http, parts, cause):
    response = http.post("/value", files=parts)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)


def test_a_full_queue_answers_503_and_recovers(http):
    release = threading.Event()

    def slow_body():
        yield b"{"
        release.wait()
        yield b"}"

    with ThreadPoolExecutor(4) as pool:
        held = [pool.submit(http.post, "/value", content=slow_body()) for _ in range(4)]
        try:
            wait_for(lambda: "mavm_queue_length 4.0" in http.get("/metrics").text)
            refused = http.post("/value", json=ADS[0])
        finally:
            release.set()
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert [call.result().status_code for call in held] == [200] * 4
    assert 'mavm_requests_total{code="503",path="/value"} 1.0' in http.get("/metrics").text


def test_its_page_loads_nothing_from_elsewhere(http):
    page = http.get("/", follow_redirects=True).text
    assert "POST /explain" in page
    assert "<script" not in page
    assert "//" not in page


def test_the_components_have_the_names_that_generated_clients_know(http):
    names = http.get("/openapi.json").json()["components"]["schemas"]
    assert set(names) == {"Value", "Explanation", "Facts", "Claim", "Comparable", "Refusal", "Health"}


def test_schemathesis_finds_nothing(http, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{http.base_url}/openapi.json", "--checks", "all"]
    command += ["--seed", "0", "--max-examples", "5", "--suppress-health-check", "all"]
    command += ["--phases", "examples,fuzzing", "--request-timeout", "300", "--max-response-time", "300"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=600)
    assert done.returncode == 0, done.stdout


def test_a_new_model_is_taken_up_without_dropping_a_request(plain_model, dearer, tmp_path, quick):
    plain_model.save(tmp_path)
    answers = []

    def is_served(model):
        answers.append(http.post("/value", json=ADS[0]))
        return answers[-1].json()["model_version"] == model.pipeline.version

    with serving(tmp_path) as http, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(wait_for, lambda: is_served(dearer))
        dearer.save(tmp_path)
        asking.result()
        (tmp_path / "manifest.json").write_text('{"format": 99}')
        wait_for(lambda: http.get("/health").json()["status"] == "stale")
        assert is_served(dearer)
    assert {answer.status_code for answer in answers} == {200}


def test_a_bad_canary_is_rolled_back_on_priced_requests(folder, plain_model, dearer, tmp_path, quick):
    registry, production = tmp_path / "registry", tmp_path / "registry@production"
    dearer.save(tmp_path / "dearer")
    rise = generate_homes(130, seed=3)
    rise.assign(price=rise["price"] * 1.4).to_csv(tmp_path / "ads.csv", index=False)
    for number, (model, share) in enumerate([(folder, None), (tmp_path / "dearer", 0.5)], 1):
        changes.add(registry, model, SIGNED)
        promotion.promote(registry, str(number), tmp_path / "ads.csv", share, SIGNED, load_config())
    models = Deployment.of(production).load(load_config())
    versions = models.route(parse_listings(HOMES), lambda model, rows: model.value(HOMES.iloc[rows])["model_version"])
    with serving(production) as http:
        served = pd.DataFrame(http.post("/value", json=ADS).json())
        assert served["model_version"].tolist() == versions
        assert served["model_version"].nunique() == 2
        wait_for(lambda: http.get("/health").json()["models"] == {"production": plain_model.pipeline.version})
    assert Ledger.read(registry).events[-1].action == "rolled back from canary"


def test_a_failure_is_logged_without_the_ad(folder, monkeypatch, caplog):
    def failing(_, ads):
        raise KeyError(ads[0].fields["title"])

    with serving(folder) as http:
        with monkeypatch.context() as patch:
            patch.setattr(Predictor, "value", failing)
            assert http.post("/value", json={"title": "private words"}).status_code == 500
        assert http.post("/value", json=ADS[0]).status_code == 200
    assert "KeyError" in caplog.text
    assert "private words" not in caplog.text


def test_the_command_takes_photos_only_as_uploads_and_keeps_none(town, town_model, cache_folder, tmp_path):
    town_model.save(tmp_path / "model")
    for name in ("scratch", "cache"):
        (tmp_path / name).mkdir()
    (tmp_path / "cache" / "encoders").symlink_to(cache_folder / "encoders")
    (tmp_path / "config.toml").write_text('[read]\nfetch_photos = true\ncolumns = {"Bilder" = "photos"}')
    places = {"TMPDIR": str(tmp_path / "scratch"), "MAVM_CACHE": str(tmp_path / "cache"), "MAVM_TOKEN": TOKEN}
    command = [sys.executable, "-m", "multimodal_avm", "serve", "model", "--port", "0", "--config", "config.toml"]
    ads = as_json(town[1][:2])
    paths = [ad.pop("photos").split("|") for ad in ads]
    files = [[(Path(path).name, Path(path).read_bytes()) for path in own] for own in paths]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | places, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = server.stderr.readline() + server.stderr.readline()
            assert "listening on" in said
            url = said.split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as http:
                assert http.post("/value", json={}).status_code == 401
                http.headers["Authorization"] = f"Bearer {TOKEN}"
                parts = [(f"photos.{row}", file) for row, own in enumerate(files) for file in own]
                uploaded = http.post("/value", files=[("ads", (None, json.dumps(ads))), *parts]).json()
                form = [("ad", ("ad.json", json.dumps(ads[0]))), ("photos", files[0][0]), ("photos", ("b.jpg", b"no"))]
                facts = http.post("/extract", files=form).json()
                spellings = ["photos", "Images", "image_urls", "Bilder", "PHOTOS"]
                named = [{key: paths[0]} for key in spellings] + [{"media": {"photos": [{"src": paths[0][0]}]}}]
                named += [{"photos": f"{url}/health"}, {"photos": None, "images": paths[0][0]}]
                bare, *others = http.post("/value", json=[ads[0] | extra for extra in ({}, *named)]).json()
                metrics = http.get("/metrics").text
        finally:
            server.terminate()
        assert server.wait() in (0, -signal.SIGTERM)

    expected = town_model.value(town[1][:2])["value"].tolist()
    assert [answer["value"] for answer in uploaded] == pytest.approx(expected, rel=1e-6)
    assert facts["reason"] == "skipped the photo b.jpg: not an image"
    assert {"rule", "field"} <= {claim["origin"] for claim in facts["evidence"]}
    assert "mavm-upload" not in json.dumps(facts)
    assert bare["value"] != pytest.approx(expected[0], rel=1e-6)
    assert [answer["value"] for answer in others] == pytest.approx([bare["value"]] * len(others), rel=1e-9)
    assert all("opens no path or URL" in answer["reason"] for answer in others[:-1])
    assert 'path="/health"' not in metrics
    assert not list((tmp_path / "scratch").iterdir())
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["encoders"]
