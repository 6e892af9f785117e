import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer
from tokenizers.models import WordPiece

from multimodal_avm.encoders.spec import TEXT_PRESETS, EncoderSpec
from multimodal_avm.encoders.text import WHOLE_PAYS_FROM, LazyTokenizer, write_vocabulary

WORDS = ["διαμέρισμα", "85τ.μ.,3ος", "квартира", "séjour", "1½", "m²", "ﬁn", "南向き", "ห้องนอน", "🏠", "𓀀𓀁"]
MARKS = ["<s>", "<unk>", "<mask>", "▁", "#", "\n", " ", " "]
TEXTS = st.lists(st.sampled_from([*WORDS, *MARKS]) | st.text(max_size=6), max_size=30).map("".join)


@pytest.fixture(scope="module")
def whole():
    tokenizer = LazyTokenizer(EncoderSpec.find(*TEXT_PRESETS["fast"]))
    tokenizer.load()
    return tokenizer


@settings(max_examples=40)
@given(st.lists(TEXTS, min_size=1, max_size=3))
@example(["", " ", "a\0", "a" * 500, "𓀀 𓀁𓀀 e\u0301"])
def test_a_few_texts_are_cut_as_the_whole_tokenizer_cuts_them(whole, texts):
    quick = LazyTokenizer(whole.spec)
    for found, expected in zip(quick.tokenize(texts), whole.tokenize(texts), strict=True):
        np.testing.assert_array_equal(found.ids, expected.ids)
        np.testing.assert_array_equal(found.offsets, expected.offsets)
    assert "whole" not in vars(quick)


def test_much_text_loads_the_whole_tokenizer(whole):
    tokenizer = LazyTokenizer(whole.spec)
    tokenizer.tokenize(["room " * (WHOLE_PAYS_FROM // 5)])
    assert "whole" in vars(tokenizer)


def test_another_kind_of_tokenizer_gets_no_vocabulary(tmp_path):
    Tokenizer(WordPiece({"[UNK]": 0, "room": 1})).save(str(tmp_path / "stated.json"))
    write_vocabulary(tmp_path / "stated.json", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["stated.json"]
