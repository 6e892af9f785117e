"""The model as a whole, what-ifs and the command, on one market with planted effects."""

import re

import numpy as np
import pandas as pd
import pytest

from multimodal_avm import AVM
from multimodal_avm.errors import InputError
from multimodal_avm.explain.overview import overview, shapley_interactions
from multimodal_avm.report.lookup import row_of
from multimodal_avm.report.model import model_report

NAMED = "$x_{$ <b>"


def homes(count):
    """Age matters far more with a garden."""
    random = np.random.default_rng(0)
    area, year = random.uniform(40, 160, count).round(), random.integers(1950, 2020, count)
    garden, noise = random.random(count) < 0.5, random.normal(size=count).round(2)
    logs = 0.9 * np.log(area) + (0.004 + 0.003 * np.where(garden, 1, -1)) * (year - 1985) + 0.03 * noise
    renovation = random.choice(["full", "none"], count)
    logs += 0.2 * (renovation == "full")
    ads = {
        "renovation": renovation,
        "listing_id": [f"ad-{number}" for number in range(count)],
        "area_m2": area,
        "year_built": year,
    }
    return pd.DataFrame(
        ads | {"garden": garden, NAMED: noise, "price": (3000 * np.exp(logs + random.normal(0, 0.03, count))).round()}
    )


@pytest.fixture(scope="module")
def model():
    return AVM().fit(homes(250))


@pytest.fixture(scope="module")
def whole(model):
    return overview(model.pipeline, model.settings)


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    model.save(folder / "model")
    homes(3).to_csv(folder / "ads.csv", index=False)
    return folder


def test_curves_have_the_planted_slopes(whole):
    curves = {curve.column: curve for curve in whole.curves}
    area, year = curves["area_m2"], curves["year_built"]
    for heights in ("pdp", "ale"):
        assert np.polyfit(np.log(area.points), getattr(area, heights), 1)[0] == pytest.approx(0.9, rel=0.1)
        assert np.polyfit(year.points, getattr(year, heights), 1)[0] == pytest.approx(0.004, rel=0.25)
    # Single homes follow one of the two slopes, and not their mean.
    assert np.quantile(np.polyfit(year.points, year.ice.T, 1)[0], [0.2, 0.8]) == pytest.approx(
        [0.001, 0.007], abs=0.0015
    )


def test_the_planted_interaction_is_by_far_the_largest(whole):
    pairs = whole.interactions.mask(np.eye(len(whole.interactions), dtype=bool)).stack().sort_values(ascending=False)
    assert set(pairs.index[0]) == {"age", "amenities"}
    assert pairs.iloc[0] > 3 * pairs.iloc[2]


def test_interaction_values_are_exact_for_a_known_game():
    a, b, c = (np.arange(8) >> bit & 1 for bit in range(3))
    expected = [[1, 4, 0], [4, 0, 0], [0, 0, 2]]
    np.testing.assert_allclose(shapley_interactions(a + 2 * c + 4 * a * b), expected, atol=1e-12)


def test_the_ranking_holds_across_runs_that_do_differ(whole):
    assert set(whole.stability) == {"seeds", "splits"}  # these homes have no dates or places
    for runs in whole.stability.values():
        assert runs.groups.loc["size"].is_unique
        assert (runs.groups.idxmax() == "size").all()
        assert runs.agreements["inputs"].mean() > 0.8


@pytest.mark.parametrize("language", ["en", "el"])
def test_the_page_has_every_part_and_shows_a_columns_name_as_text(whole, language):
    report = model_report(whole, language)
    assert re.findall('<section id="(.*?)"', report) == ["summary", "curves", "interactions", "stability"]
    assert report.count("<svg") == 1 + 2 * len(whole.curves) == 7
    assert "&lt;b&gt;" in report
    assert "<b></" not in report
    assert not re.search(r'(src|href)="(?!data:|#)', report)


def test_a_what_if_finds_the_planted_premium_and_none_where_there_is_nothing_to_find(model):
    ads = homes(5).assign(area_m2=[50, 70, 90, 110, 130])
    cases = [model.explanation(ads.iloc[[row]].assign(renovation="none")).what_ifs[0] for row in range(5)]
    assert np.mean([np.log(case.value / (case.value - case.money)) for case in cases]) == pytest.approx(0.2, rel=0.2)
    assert all(0 < case.margin < case.money for case in cases)
    outcomes = [case.outcome for case in model.explanation(ads.head(1).assign(renovation="full")).what_ifs]
    assert outcomes == ["already", "unlearned", "unlearned"]


def test_the_command_writes_a_homes_report(mavm, folder):
    options = "--language", "el", "--level", 90, "--purpose", "Δάνειο", "--out", "home.html"
    mavm("explain", "model", "ads.csv", "--id", "ad-1", *options, cwd=folder)
    report = (folder / "home.html").read_text(encoding="utf-8")
    assert all(said in report for said in ("ad-1", "Διάστημα 90%", "Δάνειο", 'lang="el"'))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ads.csv", "--id", "AD-2", "--out", "x.html"], "ads.csv: no ad has the id 'AD-2'; the nearest is 'ad-2'"),
        (["ads.csv", "--id", "ad-1", "--out", "ads.csv"], "ends in .html"),
    ],
)
def test_wrong_usage_is_a_clear_error_and_writes_nothing(mavm, folder, arguments, message):
    before = (folder / "ads.csv").read_bytes()
    assert message in mavm("explain", "model", *arguments, code=2, cwd=folder).stderr
    assert not (folder / "x.html").exists()
    assert (folder / "ads.csv").read_bytes() == before


def test_an_id_on_different_ads_needs_a_row():
    ads = pd.DataFrame({"listing_id": ["007", "7", "7", "x", "x"], "floor": [1, 2, 3, 4, 4]})
    assert [row_of(ads, "007"), row_of(ads, "7", 3), row_of(ads, "x"), row_of(ads, None, 2)] == [0, 2, 3, 1]
    assert row_of(ads[:1], None) == row_of(ads[:1], "7") == 0
    for arguments, message in {
        ("7",): "rows 2, 3",
        ("7", 1): "has the id '007'",
        (None,): "--id",
        (None, 6): "no row",
    }.items():
        with pytest.raises(InputError, match=message):
            row_of(ads, *arguments)
