import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.link import phrases
from multimodal_avm.link.records import read_addresses


@pytest.mark.parametrize(
    ("one", "other", "same_door"),
    [
        ("12 Mill Lane, Dublin 9", "12, MILL LANE, Dublin 11", True),
        ("Οδός Ερμού 12Α, Αθήνα", "ΟΔΟΣ ΕΡΜΟΥ 12 α", True),
        ("Calle Mayor, 12, 3ºB, Valencia", "Calle Mayor, 12, 4ºB, Valencia", False),
        ("Apt 3, 12 Mill Lane", "Apt 4, 12 Mill Lane", False),
        ("12a Mill Lane", "12b Mill Lane", False),
    ],
)
def test_streets_and_doors(one, other, same_door):
    _, fields = read_addresses(pd.Series([one, other]))
    assert fields["street"][0] == fields["street"][1]
    assert (fields["door"][0] == fields["door"][1]) == same_door


@given(st.lists(st.text(max_size=300), min_size=1, max_size=4))
def test_any_text_is_read_the_same_alone_or_among_others(texts):
    words, fields = read_addresses(pd.Series(texts, dtype="str"))
    last_words, last_fields = read_addresses(pd.Series(texts[-1:], dtype="str"))
    assert words.iloc[-1] == last_words[0]
    np.testing.assert_equal({name: values[-1:] for name, values in fields.items()}, last_fields)
    np.testing.assert_equal([part[-1:] for part in phrases.sketch(texts)], list(phrases.sketch(texts[-1:])))
