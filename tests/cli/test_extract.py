import pandas as pd
import pytest
from typer.testing import CliRunner

from multimodal_avm.cli import app
from multimodal_avm.errors import InputError
from multimodal_avm.text.ner.examples import read_annotations


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code
    return result.stdout


@pytest.fixture
def ads(tmp_path):
    descriptions = [
        "Διαμέρισμα 85 τ.μ. στον 3ο όροφο, χωρίς ασανσέρ. Τηλ. 6912345678",
        "A dated flat of 60 m2 that looks out over the water, with a lock-up.",
        "🏠",
    ]
    table = pd.DataFrame({"listing_id": ["007", "b", "c"], "floor": [1, None, None], "description": descriptions})
    table.to_csv(tmp_path / "ads.csv", index=False)
    return tmp_path / "ads.csv"


def test_facts_evidence_and_ads_to_label_are_written(ads, tmp_path):
    out, evidence, labels = (tmp_path / name for name in ("facts.csv", "evidence.csv", "labels.jsonl"))
    printed = run("extract", ads, "--out", out, "--evidence", evidence, "--uncertain", 5, "--to-label", labels)

    facts = pd.read_csv(out, dtype={"listing_id": str}, index_col="listing_id")
    assert facts.loc["007", ["area_m2", "floor", "lift"]].tolist() == [85, 1, False]
    assert facts.loc["c", ["area_m2", "floor", "lift"]].isna().all()
    conflicts = pd.read_csv(evidence).query("conflict and origin == 'rule'")
    assert conflicts[["field", "words"]].values.tolist() == [["floor", "3ο όροφο"]]

    assert [line.split()[0] for line in printed.splitlines()] == ["listing_id", "b", "007"]
    assert "6912345678" not in labels.read_text()
    labelled = {(mention.field, mention.value) for mention in read_annotations(labels)[1].mentions}
    assert labelled == {("property_type", "apartment"), ("area_m2", 85), ("floor", 3), ("lift", False)}


def test_the_ads_are_never_overwritten(ads):
    before = ads.read_bytes()
    with pytest.raises(InputError, match="different files"):
        run("extract", ads, "--out", ads)
    assert ads.read_bytes() == before
