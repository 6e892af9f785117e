import subprocess
import sys

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.text import masked_texts, read_prose
from multimodal_avm.text.masking import MAX_CHARACTERS

AD = "Bright flat of <b>85</b>&nbsp;m² with a lift and 2 bedrooms. Price {}. Call Jane Doe on 020 7946 0958."


def ads(*descriptions, **columns):
    return pd.DataFrame({"description": pd.Series(descriptions, dtype=object), **columns})


def test_evidence_comes_from_rules_and_head_and_points_into_its_cell(encoders):
    listings = ads(AD.format("€90,000"), title=["Ground floor home"])
    evidence = read_prose(listings, encoders).evidence
    cited = {(c.field, c.origin): listings.loc[0, c.column][c.start : c.end] for c in evidence.itertuples()}
    assert cited["area_m2", "rule"] == "85</b>&nbsp;m²"
    assert cited["floor", "rule"] == "Ground floor"
    assert cited["lift", "rule"] == cited["lift", "ner"] == "lift"
    assert not evidence["words"].str.contains("Jane|7946|90,000").any()


def test_the_head_adds_wording_that_the_rules_lack(encoders):
    evidence = read_prose(ads("Appartement lumineux, avec une terrasse au sud."), encoders).evidence
    assert evidence.query("field == 'orientation'")[["value", "origin"]].values.tolist() == [["S", "ner"]]


def test_the_price_quoted_and_the_batch_change_nothing(encoders):
    alone = read_prose(ads(AD.format("€950")), encoders)
    among = read_prose(ads(AD.format("1.250.000 euros"), "Δυάρι 45 τ.μ. με αποθήκη", None), encoders)
    assert alone.texts[0] == among.texts[0]
    assert np.array_equal(alone.embeddings[0], among.embeddings[0])
    kept = ["field", "value", "confidence", "origin"]
    assert alone.evidence[kept].equals(among.evidence.query("row == 0")[kept])


def test_facts_at_the_end_of_a_long_ad_are_found(encoders):
    text = "It is near the shops and the schools. " * 60 + "The flat has air conditioning."
    evidence = read_prose(ads(text), encoders).evidence.query("field == 'cooling'")
    assert set(evidence["origin"]) == {"rule", "ner"}
    assert (evidence["start"] >= text.index("air")).all()


def test_a_language_without_rules_gets_no_facts_from_the_starter_head(encoders):
    prose = read_prose(ads("Appartamento di 85 mq con ascensore e 2 camere, senza garage"), encoders)
    assert prose.evidence.empty
    assert np.isfinite(prose.embeddings).all()


def test_empty_and_overlong_text_loads_no_encoder():
    listings = ads(None, "", "🏠🏠 !!", "\ud800\ufffd", "flat " * MAX_CHARACTERS)
    prose = read_prose(listings, Encoders(Config(text={"encoder": "no/such-model"})))
    assert prose.texts == masked_texts(listings) == [""] * 5
    assert prose.embeddings.shape == (5, 0)
    assert prose.evidence.empty
    assert list(prose.refusals) == [4]


def test_reading_imports_nothing_heavy(encoders):
    read_prose(ads("A flat with a lift"), encoders)  # so that the encoder is prepared
    script = (
        "import sys, pandas as pd; from multimodal_avm.config import Config;"
        "from multimodal_avm.encoders import Encoders; from multimodal_avm.text import read_prose;"
        "read_prose(pd.DataFrame({'title': ['A house with a garage']}), Encoders(Config(device='cpu')));"
        "print(*{'torch', 'transformers', 'spacy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
