import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from multimodal_avm.text import ngrams
from multimodal_avm.text.ngrams import Ngrams

TEXTS = st.lists(st.lists(st.sampled_from(["sea", "view", "flat", "lift", "flats"]), max_size=8).map(" ".join))
ANALYSERS = {"words": {"ngram_range": (1, 2)}, "letters": {"analyzer": "char_wb", "ngram_range": (3, 5)}}


@pytest.mark.parametrize("kind", ANALYSERS)
@given(texts=TEXTS)
def test_rows_are_the_usual_tf_idf(kind, texts):
    known = ["sea view flat", "flat with a lift", "sea view", "a lift lift"]
    fitted, usual = Ngrams.fit(kind, known), TfidfVectorizer(min_df=2, sublinear_tf=True, token_pattern=r"\w+")
    usual.set_params(**ANALYSERS[kind], **({"token_pattern": None} if kind == "letters" else {})).fit(known)
    assert sorted(fitted.terms) == sorted(usual.vocabulary_)
    expected = usual.transform([*texts, ""])[:-1, [usual.vocabulary_[term] for term in fitted.terms]]
    np.testing.assert_allclose(fitted.apply(texts).toarray(), expected.toarray(), atol=1e-6)


def test_long_prose_gives_its_vocabulary_from_fewer_ads(monkeypatch):
    monkeypatch.setattr(ngrams, "SAMPLE_CHARACTERS", 1000)
    assert Ngrams.fit("words", ["sea " * 100, "lift " * 100] * 2).terms == ["sea", "sea sea"]
