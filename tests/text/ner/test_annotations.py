import json

import pytest

from multimodal_avm.errors import InputError
from multimodal_avm.text.ner.examples import read_annotations

TEXT = "Only €90,000: <b>flat</b> of 85 m2 with a hoist, on the ground level"
SPANS = [
    (TEXT.index(words), TEXT.index(words) + len(words), label)
    for words, label in [("85 m2", "AREA_M2"), ("hoist", "lift"), ("ground", "floor=0")]
]
EXPECTED = [("area_m2", 85, "85 m2"), ("lift", True, "hoist"), ("floor", 0, "ground")]


def labelled(path):
    [example] = read_annotations(path)
    assert example.fields == {"area_m2", "lift", "floor"}
    claims = (example.ad.claim(0, mention, "ner") for mention in example.mentions)
    return [(claim.field, claim.value, claim.words) for claim in claims]


@pytest.mark.parametrize(
    "spans", [{"entities": SPANS}, {"spans": [dict(zip(("start", "end", "label"), s, strict=True)) for s in SPANS]}]
)
def test_json_lines_are_read(tmp_path, spans):
    (tmp_path / "labels.jsonl").write_text(f"\ufeff{json.dumps({'text': TEXT, **spans})}\r\n\r\n")
    assert labelled(tmp_path / "labels.jsonl") == EXPECTED


def test_a_spacy_file_is_read(tmp_path):
    import spacy

    document = spacy.blank("en")(TEXT)
    document.ents = [document.char_span(*span) for span in SPANS]
    spacy.tokens.DocBin(docs=[document]).to_disk(tmp_path / "labels.spacy")
    assert labelled(tmp_path / "labels.spacy") == EXPECTED


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{broken", "not a record"),
        ('{"text": "a flat"}', "not a record"),
        ('{"text": "a flat", "spans": [[2, 60, "lift"]]}', "not within its text"),
        ('{"text": "a flat", "spans": [[2, 6, "pool"]]}', "not a fact"),
        ('{"text": "a flat", "spans": [[2, 6, "view"]]}', "needs one of sea"),
        ('{"text": "a flat", "spans": [[2, 6, "floor"]]}', "holds no number"),
    ],
)
def test_a_bad_record_is_named(tmp_path, line, cause):
    (tmp_path / "labels.jsonl").write_text(f"\n{line}\n")
    with pytest.raises(InputError, match=f"labels.jsonl, line 2: .*{cause}"):
        read_annotations(tmp_path / "labels.jsonl")
