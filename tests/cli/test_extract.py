import pandas as pd
import pytest

from multimodal_avm.text.ner.examples import read_annotations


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


def test_facts_evidence_and_ads_to_label_are_written(mavm, ads, tmp_path):
    out, evidence, labels = (tmp_path / name for name in ("facts.csv", "evidence.csv", "labels.jsonl"))
    done = mavm("extract", ads, "--out", out, "--evidence", evidence, "--uncertain", 5, "--to-label", labels)

    facts = pd.read_csv(out, dtype={"listing_id": str}, index_col="listing_id")
    assert facts.loc["007", ["area_m2", "floor", "lift"]].tolist() == [85, 1, False]
    assert facts.loc["c", ["area_m2", "floor", "lift"]].isna().all()
    conflicts = pd.read_csv(evidence).query("conflict and origin == 'rule'")
    assert conflicts[["field", "words"]].values.tolist() == [["floor", "3ο όροφο"]]

    assert [line.split()[0] for line in done.stdout.splitlines()] == ["listing_id", "b", "007"]
    assert "6912345678" not in labels.read_text()
    labelled = {(mention.field, mention.value) for mention in read_annotations(labels)[1].mentions}
    assert labelled == {("property_type", "apartment"), ("area_m2", 85), ("floor", 3), ("lift", False)}


def test_the_ads_are_never_overwritten(mavm, ads):
    before = ads.read_bytes()
    assert "different files" in mavm("extract", ads, "--out", ads, code=2).stderr
    assert ads.read_bytes() == before
