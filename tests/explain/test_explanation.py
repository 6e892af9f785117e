"""One home's evidence, what-ifs and report. They share a file so that they share its models."""

import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM, schema
from multimodal_avm.datasets import generate_homes
from multimodal_avm.encoders import cache
from multimodal_avm.encoders.text import text_digest
from multimodal_avm.errors import MavmError
from multimodal_avm.explain import pictures, removal
from multimodal_avm.explain.explanation import Signed
from multimodal_avm.explain.removal import copies_of, read_variants
from multimodal_avm.facts.corrections import with_corrections
from multimodal_avm.ingest import parse_listings
from multimodal_avm.report.home import home_report
from multimodal_avm.report.words import words_in

MARKUP = '<script>document.title = "run"</script><img src="x.png" onerror="document.title = 1"></style>'
TEXT = f"A flat on floor 3. Needs renovation. With a sea view. Ring Maria on 6971234567. {MARKUP} Close to the market."
PLAIN = generate_homes(40, seed=2)


def subject_of(model, ad, **corrections):
    said = pd.DataFrame([(0, *pair) for pair in corrections.items()], columns=["row", "field", "value"], dtype=object)
    listings = with_corrections(parse_listings(ad, model.settings, model.pipeline.conventions), said)
    return model.appraise(listings, parsed=True)


def quick_explanation(model, ad, **corrections):
    return subject_of(model, ad, **corrections).explanation(experiments=False)


def numbers_in(cells):
    return [float(re.sub(r"[^\d-]", "", text.replace("−", "-"))) for text in cells.all_inner_texts()]


@pytest.fixture(scope="module")
def ad(town):
    first = town[1].head(1)
    one_photo = first["photos"].str.split("|").str[0]
    return first.assign(listing_id=MARKUP, description=TEXT, district=MARKUP, floor=5, currency="EUR", photos=one_photo)


@pytest.fixture(scope="module")
def home(town_model, ad):
    return town_model.explanation(ad)


@pytest.fixture
def page(browser):
    with browser.new_page() as opened:
        yield opened


def test_the_explanation_agrees_with_the_batch_and_is_plain_data(town_model, ad, home):
    batch = town_model.explain(ad).iloc[0]
    assert (home.value, home.low, home.high, home.base_value) == pytest.approx(
        tuple(batch[["value", "low", "high", "base_value"]])
    )
    assert {e.group: e.money for e in home.effects} == pytest.approx(
        {e.group: batch[f"effect_{e.group}"] for e in home.effects}
    )
    assert [other.listing_id for other in home.comparables] == town_model.comparables(ad)["listing_id"].tolist()
    assert "6971234567" not in json.dumps(dataclasses.asdict(home), allow_nan=False)


def test_facts_lead_back_to_their_words_and_conflicts_are_kept(home):
    facts = {fact.field: fact for fact in home.facts}
    source = facts["view"].sources[0]
    assert (facts["view"].value, "sea view" in TEXT[source.start : source.end]) == ("sea", True)
    assert any("sea" in piece.text and "view" in piece.fields for piece in home.prose["description"])
    assert facts["floor"].value == 5
    assert {source.value for source in facts["floor"].sources if source.conflict} == {3}


def test_a_sentence_is_worth_what_the_ad_loses_without_it(town_model, ad, home):
    top = home.sentences[0]
    assert abs(top.money) == max(abs(sentence.money) for sentence in home.sentences) > 0
    cut = TEXT[: top.start] + " " + TEXT[top.end :]
    shorter = subject_of(town_model, ad.assign(description=cut.replace("Close", "Near"))).reading.prose.texts[0]
    assert cache.erase([text_digest(shorter)]) == 1
    assert cache.erase([text_digest(shorter.replace("Near", "Close"))]) == 0  # where erasure could not find it
    assert home.value - town_model.value(ad.assign(description=cut))["value"][0] == pytest.approx(top.money, rel=1e-3)
    assert "view" in next(sentence.fields for sentence in home.sentences if sentence.text == "With a sea view.")


def test_a_long_ad_is_removed_in_runs_of_sentences(town_model, ad, monkeypatch):
    monkeypatch.setattr(removal, "MAX_SENTENCES", 3)
    text = " ".join(f"Room {number} is bright." for number in range(8))
    found = removal.sentence_effects(subject_of(town_model, ad.assign(description=text)))
    assert len(found) == 3
    assert " ".join(sentence.text for sentence in sorted(found, key=lambda sentence: sentence.start)) == text


def test_an_altered_training_ad_is_still_not_shown_its_price(town_model, town):
    subject = subject_of(town_model, town[0].head(1))
    stranger = copies_of(subject, 1).assign(description="Quite another text.", area_m2=200.0, lat=40.65, photos=[[]])
    stranger["listing_id"] = "another"
    assert town_model.appraise(stranger, parsed=True).folds[0] == -1
    assert read_variants(subject, stranger).folds[0] == subject.folds[0] >= 0


def test_a_photo_has_its_effect_and_its_grad_cam(town_model, ad, home):
    [picture] = home.pictures
    assert picture.money == pytest.approx(
        home.value - town_model.value(ad.drop(columns="photos"))["value"][0], rel=1e-3
    )
    assert picture.heat_of == "value"
    assert picture.image != picture.heat


def test_a_photo_that_cannot_be_blurred_is_withheld(town_model, ad, home, monkeypatch):
    def unavailable(*_):
        raise MavmError("no detector")

    monkeypatch.setattr(pictures, "shown_photo", unavailable)
    found = pictures.pictures(subject_of(town_model, ad))
    report = home_report(dataclasses.replace(home, pictures=found))
    assert "data:image" not in report
    assert "could not be checked" in report


def test_a_renovation_changes_all_that_goes_with_it(town_model, ad, home):
    renovation, *_, energy = home.what_ifs
    assert renovation.changes["renovation"][1] == "full"
    assert renovation.also == ("photos",)
    fact_alone = quick_explanation(town_model, ad, renovation="full").value - home.value
    assert renovation.money > max(fact_alone, 0.08 * home.value)
    assert (energy.outcome, energy.value) == ("unlearned", None)


def test_a_what_if_that_is_noise_has_no_figure():
    homes = generate_homes(200).assign(glazing=["single", "double"] * 100)
    homes["price"] *= np.where(homes["glazing"] == "double", 0.95, 1)
    windows = AVM().fit(homes).explanation(PLAIN.head(1).assign(glazing="single")).what_ifs[1]
    assert (windows.outcome, windows.money) == ("unclear", None)


def test_pages_round_to_what_the_interval_supports(plain_model):
    home = quick_explanation(plain_model, PLAIN.head(1))
    assert (home.high - home.low) / 500 < home.unit <= (home.high - home.low) / 50
    assert f"{home.rounded(home.value):,.0f}" in home_report(home)
    assert home_report(home).count(f"{home.value:,.2f}"[:-3]) == 1, "the recorded value, in the provenance"


def test_adjustments_lead_from_price_to_adjusted_price_and_follow_the_differences(plain_model):
    pairs = [(ad, other) for ad in range(8) for other in quick_explanation(plain_model, PLAIN.iloc[[ad]]).comparables]
    for _, other in pairs:
        assert other.price + sum(other.adjustments.values()) == pytest.approx(other.adjusted_price)
    for group, gaps in {
        "size": [np.log(PLAIN["area_m2"][ad] / other.area_m2) for ad, other in pairs],
        "age": [PLAIN["year_built"][ad] - other.facts["year_built"] for ad, other in pairs],
    }.items():
        assert np.corrcoef(gaps, [other.adjustments[group] / other.price for _, other in pairs])[0, 1] > 0.85


def test_an_appraisers_word_reaches_the_report(plain_model):
    first = quick_explanation(plain_model, PLAIN.head(1)).comparables[0]
    struck = [{"listing_id": first.listing_id, "property_id": first.property_id}]
    sale = {"listing_id": "own-sale", "price": 400_000.0, **PLAIN.iloc[0][["area_m2", "lat", "lon"]]}
    home = quick_explanation(plain_model, PLAIN.head(1), floor=None, **{schema.STRUCK: struck, schema.ADDED: [sale]})
    assert first.listing_id not in [other.listing_id for other in home.comparables]
    assert [other.added for other in home.comparables] == [False] * 5 + [True]
    report = home_report(home, signed=Signed(123_000, "Damp walls", "appraiser-1", "2025-02-03T10:00:00Z"))
    for said in ("added by the appraiser", "rejected", "choice of comparables", "123,000", "Damp walls", "3 Feb 2025"):
        assert said in report


def test_the_page_adds_up_shows_markup_as_text_and_loads_nothing(home, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_content(home_report(home, signed=Signed(1e5, MARKUP, MARKUP, "2025-02-03"), purpose=MARKUP))
    assert page.title() == f"Automated valuation report: {MARKUP}"
    assert page.locator("script, [onerror]").count() == 0
    assert all(url.startswith("data:") for url in requests)
    for part in ("header", "#signed", "blockquote", "#terms"):
        assert MARKUP in page.inner_text(part)
    assert "6971234567" not in page.content()

    *parts, total = numbers_in(page.locator(".waterfall tbody td.number:nth-last-child(2)"))
    assert sum(parts) == total == numbers_in(page.locator("#value"))[0] == pytest.approx(home.value, rel=0.003)
    *parts, adjusted = numbers_in(page.locator(".grid :is(.total, .adjustment) td:last-child"))
    assert sum(parts) == adjusted
    assert "Not causal" in page.inner_text("#what-ifs")
    assert page.locator("svg.map text").all_text_contents()[:5] == list("12345")
    assert home.model.model_version in page.inner_text("#versions")


@pytest.mark.parametrize("language", ["en", "el"])
def test_it_prints_on_a_few_pages_of_a4(home, page, language):
    page.set_viewport_size({"width": 680, "height": 900})  # A4 less its margins
    page.emulate_media(media="print")
    page.set_content(home_report(home, language))
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    printed = page.pdf(prefer_css_page_size=True)
    assert re.search(rb"/MediaBox \[0 0 59[45][.\d]* 84[12]", printed)
    assert 2 <= len(re.findall(rb"/Type /Page\b", printed)) <= 4


def test_a_greek_report_has_no_english_of_its_own(plain_model, page):
    page.set_content(home_report(plain_model.explanation(PLAIN.head(1).assign(lat=40.72, listing_id="1")), "el"))
    assert "χλμ." in page.inner_text("#reasons")
    page.evaluate("document.querySelectorAll('#versions, .grid thead').forEach(part => part.remove())")
    assert set(re.findall("[A-Za-z]{3,}", page.inner_text("main"))) <= {"SHAP", "IVS", "RICS", "Red", "Book", "Sea"}


@pytest.mark.parametrize(
    ("cells", "english", "greek"),
    [
        ({"lat": 45.0}, "km away", "απέχει"),
        ({"property_type": "land"}, "not a home: land", "Δεν είναι κατοικία: οικόπεδο"),
        ({"area_m2": "<b>vast"}, "&lt;b&gt;vast", "δεν διαβάζεται"),
    ],
)
def test_a_refused_home_gets_its_reason_and_no_value(plain_model, cells, english, greek):
    for language, reason in (("en", english), ("el", greek)):
        report = home_report(plain_model.explanation(PLAIN.head(1).assign(**cells)), language)
        assert reason in report
        assert not re.search('id="(value|effects|comparables|what-ifs)"', report)


def test_every_reason_of_a_batch_of_odd_ads_has_greek(plain_model):
    oddities = [
        *({"area_m2": area} for area in (-3, 5, 400, 5000, "vast")),
        *({"lat": lat} for lat in (40.72, 45, 400, None)),
        *({"date": date} for date in ("1999-01-01", "2040-01-01", "ποτέ")),
        *({"floor": 900}, {"property_type": "garage"}, {"auction": True}, {"area_m2": None}),
    ]
    ads = pd.DataFrame([PLAIN.iloc[0].to_dict() | {"date": "2025-01-01"} | cells for cells in oddities])
    reasons = plain_model.appraise(ads).reasons
    assert all(reasons)
    greek = [sentence for reason in reasons for sentence in words_in("el").reasons(reason)]
    assert [sentence for sentence in greek if re.search("[a-z]{3}", sentence.replace("vast", ""))] == []
