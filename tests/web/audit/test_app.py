"""The real command, in its own process, under Chromium. One file, so that the model is trained once."""

import io
import re
import subprocess
import sys
from contextlib import contextmanager
from importlib.resources import files
from string import Formatter

import httpx
import openpyxl
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect
from typer.testing import CliRunner

from multimodal_avm.cli import app
from multimodal_avm.ingest import write_table
from multimodal_avm.report.words import audit_phrases

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, town, town_model):
    """Row 0's text contradicts its area, row 1 has markup and a path to no photo, and the last is a repost of row 2."""
    folder, ads = tmp_path_factory.mktemp("audit"), town[1].drop(columns="price")
    ads = ads[~ads["listing_id"].str.endswith("again")].reset_index(drop=True)
    ads.loc[0, ["area_m2", "description"]] = 60, "A 170 m² flat with a sea view. Write to owner@example.com."
    ads.loc[1, ["listing_id", "description", "photos"]] = "<b>id</b>", f"Flat. {MARKUP}", str(folder / "secret.txt")
    (folder / "secret.txt").write_text("not a photo")
    write_table(pd.concat([ads, ads[2:3].assign(listing_id="repost")]), folder / "ads.csv")
    town_model.save(folder / "model")
    return folder


@contextmanager
def serving(folder):
    command = [sys.executable, "-m", "multimodal_avm", "audit", "model", "ads.csv", "--port=0", "--who=appraiser-1"]
    with subprocess.Popen([*command, "--threads=1"], cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stderr if (found := re.search(r"http://[\d.:]+", line)))
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(folder):
    """Its address; `restart` kills it."""

    class Server:
        def start(self):
            self.running = serving(folder)
            self.url = self.running.__enter__()

        def kill(self):
            self.running.__exit__(None, None, None)

    (server := Server()).start()
    yield server
    server.kill()


@pytest.fixture
def visit(browser, server):
    """Opens a page as a new visitor. Photos take seconds each to blur, so none is fetched."""
    contexts, faults = [], []

    def opened(path):
        contexts.append(context := browser.new_context(viewport={"width": 1366, "height": 800}))
        context.set_default_timeout(90_000)
        context.route(re.compile("/photo/|/what-ifs"), lambda route: route.fulfill(status=204))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: faults.extend([said.text] * ("Content Security Policy" in said.text)))
        page.on("request", lambda request: faults.extend([request.url] * ("//127.0.0.1:" not in request.url)))
        page.goto(server.url + "/")
        expect(page.locator("[data-busy]")).to_have_count(0)
        page.goto(server.url + path)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults


def amount(page, name="value"):
    return float(re.sub(r"[^\d]", "", page.locator(f"#{name}").inner_text()))


def shown(model, ad):
    home = model.explanation(ad)
    return home.rounded(model.value(ad)["value"].item())


def line(page, field):
    return page.locator(f".fact[data-field={field}]")


def edit(page, field, value, why="measured", press="Save"):
    line(page, field).get_by_role("button", name="Correct").click()
    line(page, field).locator("[name=value]").fill(value)
    line(page, field).get_by_label("Why").fill(why)
    line(page, field).get_by_role("button", name=press).click()


def follow(page, link):
    """A click returns before the next page's scripts have run, and a key that is pressed until then is lost."""
    with page.expect_event("load"):
        page.get_by_role("link", name=link).click()


def assert_accessible(page):
    found = Axe().run(page).response["violations"]
    assert not [(fault["id"], fault["impact"], fault["nodes"][0]["html"]) for fault in found]


def test_by_keyboard_a_correction_moves_the_value_and_outlives_a_killed_server(visit, server):
    page = visit("/")
    expect(page.locator("tbody tr").first).to_contain_text("Floor area: 60 m² or 170 m²?")
    assert_accessible(page)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    page.wait_for_url("**/home/0")
    before = amount(page)
    assert "example.com" not in page.content()
    page.keyboard.press("j")
    expect(page.locator("mark.lit")).to_contain_text("170")
    page.keyboard.press("e")
    page.keyboard.type("170\nmeasured on site\n")
    expect(line(page, "area_m2")).to_contain_text("corrected")
    expect(page.locator("#live")).to_contain_text("The value is now")
    assert (after := amount(page)) > 1.5 * before
    assert amount(page, "change") == pytest.approx(after - before, abs=1)
    page.keyboard.press("f")
    page.wait_for_url(re.compile(r"/home/[1-9]"))
    second = page.url
    page.keyboard.press("n")
    page.wait_for_url(lambda url: url != second and "/home/" in url)
    page.keyboard.press("q")
    expect(page.locator(".progress")).to_contain_text("1 of 11 finished")

    server.kill()
    server.start()
    page = visit("/home/0")
    assert amount(page) == after
    expect(page.locator(".trail")).to_contain_text(re.compile("60.m² → 170.m².*appraiser-1.*measured on site", re.S))


def test_a_refusal_stays_beside_its_box_and_a_what_if_and_an_undo_leave_the_value(visit):
    page = visit("/home/3")
    before = amount(page)
    edit(page, "area_m2", "-40", why="tape")
    box = line(page, "area_m2").locator("[name=value]")
    expect(box).to_have_accessible_description("It must be from 4 to 20000.")
    expect(box).to_be_focused()
    assert (box.input_value(), line(page, "area_m2").get_by_label("Why").input_value()) == ("-40", "tape")
    assert_accessible(page)
    box.fill("200")
    line(page, "area_m2").get_by_role("button", name="Try").click()
    expect(page.locator(".notice.trying")).to_contain_text("200")
    assert amount(page) > before
    follow(page, "End the what-if")
    expect(page.locator(".trail li")).to_have_count(0)

    line(page, "year_built").focus()
    page.keyboard.press("r")
    page.keyboard.type("not in the deed\n")
    expect(line(page, "year_built")).to_contain_text("rejected")
    assert amount(page) != before
    page.keyboard.press("u")
    expect(page.locator(".trail li")).to_have_count(2)
    assert amount(page) == before


def test_the_second_of_two_people_sees_the_first_ones_correction_before_replacing_it(visit):
    first, second = visit("/home/4"), visit("/home/4")
    second.get_by_label("Your name").fill("εκτιμητής-2")
    second.keyboard.press("Enter")
    expect(second.get_by_text("Also open")).to_contain_text("appraiser-1")
    edit(first, "floor", "11")
    expect(line(first, "floor")).to_contain_text("corrected")
    edit(second, "floor", "12")
    expect(line(second, "floor").get_by_role("alert")).to_contain_text("appraiser-1 changed this")
    expect(line(second, "floor").locator("b")).to_have_text("11")
    line(second, "floor").get_by_role("button", name="Save").click()
    expect(line(second, "floor")).to_contain_text(re.compile("12.*εκτιμητής-2", re.S))


def test_comparables_reposts_and_a_signed_value(visit):
    page = visit("/home/2")
    values = [amount(page)]
    page.get_by_role("button", name="Strike").first.click()
    page.keyboard.type("a sale between relatives\n")
    expect(page.locator(".struck")).to_be_visible()
    values.append(amount(page))
    page.get_by_role("button", name="Add a comparable").click()
    page.keyboard.type("deed 7")
    page.keyboard.press("Tab")
    page.keyboard.type(f"{1.3 * values[0]:.0f}\nnext door\n")
    expect(page.locator("th.comparable").last).to_contain_text("deed 7")
    assert values[1] < amount(page)
    expect(page.locator("svg.map")).to_be_visible()
    expect(page.locator(".reposts thead")).to_contain_text("same home")
    page.get_by_role("button", name="Split or join").first.click()
    page.keyboard.type("another door\n")
    expect(page.locator(".reposts thead")).to_contain_text("another home")
    page.get_by_label("Your value").fill("123.000")
    page.locator("#sign-why").fill("damp")
    page.keyboard.press("Enter")
    expect(page.locator("#signed")).to_contain_text("123,000")
    page.get_by_role("button", name="Ελληνικά").click()
    expect(page.locator("#signed")).to_contain_text("123.000")
    page.set_viewport_size({"width": 768, "height": 1024})
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
    assert_accessible(page)


def test_markup_shows_as_text_and_the_report_has_the_signed_value(visit):
    page = visit("/home/1")
    expect(page.locator("#prose")).to_contain_text("<script>")
    expect(page.locator("h1")).to_have_text("<b>id</b>")
    page.get_by_label("Your value").fill("98765")
    page.locator("#sign-why").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".trail")).to_contain_text(MARKUP)
    assert page.locator("main :is(script, img[onerror])").count() == 0
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Report").click()
    expect(opened.value.locator("#signed")).to_contain_text(re.compile("98,765.*<script>.*appraiser-1", re.S))


def test_the_form_values_typed_facts_text_and_photos_as_scoring_would(visit, town, town_model):
    page, ad = visit("/new"), town[1][5:6].drop(columns="date")
    page.get_by_role("button", name="Value it").click()
    expect(page.get_by_role("alert")).to_have_text("Enter some facts, text or photos.")
    page.locator("#photos").set_input_files(ad["photos"].item().split("|"))
    page.get_by_label("Description").fill(ad["description"].item())
    for field in ("floor", "year_built", "lat", "lon", "district"):
        page.locator(f"[name='fact.{field}']").fill(str(ad[field].item()))
    page.get_by_label("Floor area").fill("many")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Floor area")).to_have_accessible_description("Enter a number.")
    page.keyboard.press("Control+a")
    page.keyboard.type(f"{ad['area_m2'].item()}\n")
    expect(page.locator("#value")).to_have_text(re.compile(r"\d"))
    assert amount(page) == shown(town_model, ad)
    assert_accessible(page)
    for _ in range(2):
        page.locator("#chosen button").first.click()
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="Report").click()
    expect(opened.value.locator("body")).to_contain_text("Automated valuation report")


def test_the_form_names_every_wrong_box_at_once_and_then_a_signature_without_a_reason(server):
    wrong = {"fact.floor": "high", "fact.lat": "40.6", "date": "soon"}
    with httpx.Client(base_url=server.url, timeout=300) as client:
        refused = client.post("/new", data=wrong)
        unsigned = client.post("/new", data={"fact.area_m2": "80", "value": "200000"})
    assert refused.status_code == unsigned.status_code == 422
    assert all(said in refused.text for said in ("Enter a number.", "Give both the latitude", "Enter a date"))
    assert "Say why." in unsigned.text


def test_the_sample_gives_an_accuracy(visit):
    page = visit("/accuracy")
    follow(page, "Review the next")
    with page.expect_navigation():
        page.get_by_role("button", name="Accept the rest").click()
    follow(page, "Accuracy")
    expect(page.get_by_role("row", name="Year built")).to_contain_text(re.compile(r"\d of \d"))
    assert_accessible(page)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert_accessible(page)


def test_a_photo_comes_blurred_or_under_grad_cam_and_only_from_its_own_ad(visit, server):
    page = visit("/home/5")
    with page.expect_request(re.compile(r"/home/5/photo/0\?heat=value")):
        page.keyboard.press("g")
    with httpx.Client(base_url=server.url, timeout=300) as client:
        plain, heat = (client.get("/home/5/photo/0", params={"heat": name}).content for name in ("", "value"))
        assert Image.open(io.BytesIO(plain)).size == Image.open(io.BytesIO(heat)).size
        assert plain != heat
        for path in ("/home/5/photo/2", "/home/5/photo/-1", "/home/1/photo/0", "/home/99", "/static/%2e%2e/app.py"):
            assert client.get(path).status_code == 404
        assert "Full renovation" in client.get("/home/5/what-ifs").text


def test_foreign_hosts_origins_and_pages_of_another_file_are_refused(server):
    step = {"action": "reject", "field": "floor", "why": "x", "seen": "0", "key": "1"}
    with httpx.Client(base_url=server.url, timeout=300) as client:
        assert client.get("/", headers={"Host": "example.com"}).status_code == 403
        assert client.post("/home/6", data=step, headers={"Origin": "https://example.com"}).status_code == 403
        assert client.post("/home/6", data=step).status_code == 409
        assert client.post("/settings", data={"back": "//example.com"}).headers["location"] == "/"
        assert "default-src 'none'" in client.get("/").headers["content-security-policy"]


def test_a_spreadsheets_corrections_show_in_the_open_app(visit, folder, monkeypatch, caplog):
    def audit(options):
        return CliRunner().invoke(app, f"audit model ads.csv --threads=1 {options}", catch_exceptions=False).exit_code

    monkeypatch.chdir(folder)
    page = visit("/home/7")
    before, listing_id = amount(page), page.locator("h1").inner_text().split()[0]
    assert audit("--export queue.xlsx") == 0
    book = openpyxl.load_workbook(folder / "queue.xlsx")
    headers, *rows = book["homes"].rows
    cells = next(dict(zip((h.value for h in headers), row, strict=True)) for row in rows if row[0].value == listing_id)
    cells["area_m2"].value, cells["floor"].value = 1.5 * cells["area_m2"].value, 900
    book.save(folder / "queue.xlsx")
    assert audit("--import queue.xlsx --who appraiser-3") == 3
    assert "`floor` '900': It must be from -5 to 170" in caplog.text
    page.reload()
    expect(line(page, "area_m2")).to_contain_text("appraiser-3")
    assert amount(page) > before


def test_both_languages_have_every_phrase_that_a_page_names():
    def parts(language):
        sections = {name: of for name, of in audit_phrases(language).table.items() if isinstance(of, dict)}
        said = {(section, key): text for section, of in sections.items() for key, text in of.items()}
        return {key: {part[1] for part in Formatter().parse(text)} - {None, "choices"} for key, text in said.items()}

    assert parts("en") == parts("el")
    for page in (files("multimodal_avm.web.audit") / "templates").rglob("*.html"):
        assert set(re.findall(r"""\bt\(["'](\w+)\.(\w+)["']""", page.read_text("utf-8"))) <= set(parts("en"))
