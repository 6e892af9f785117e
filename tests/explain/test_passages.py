import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.explain.passages import pieces, sentences
from multimodal_avm.text.masking.contacts import redact

PARTS = ["Nice flat", ". ", "<br>", "\n", " 2.5 ", "Ring 6971234567", " a@example.com ", "&amp;", "Ωραίο", "!", "<b>"]


@pytest.mark.parametrize(
    "expected",
    [
        ["A flat of 85.5 sq.m. on St. John's Road.", "It is 500 m.", "From the sea!", "Really?"],
        ["Διαμέρισμα 85 τ.μ. στην Αγ. Τριάδα, επί της Ε.Ο. Αθηνών, 90 τ.μ.", "Έχει wc.", "Το βλέπετε;"],
        ["Дом на ул. Садовой, у м. Южная.", "Есть лифт."],
    ],
)
def test_abbreviations_and_decimals_end_no_sentence(expected):
    cell = " ".join(expected)
    assert [cell[start:end] for start, end in sentences(cell)] == expected


def test_lines_tags_and_stops_without_a_space_end_one():
    cell = "<p>Two bedrooms<br/>a lift</p>\n---\nQuiet street.Large garden"
    assert [cell[a:b] for a, b in sentences(cell)] == ["Two bedrooms", "a lift", "Quiet street.", "Large garden"]


@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=12).map("".join), st.data())
def test_sentences_never_overlap_and_no_cut_lets_a_contact_through(cell, data):
    edges = [edge for span in sentences(cell) for edge in span]
    assert edges == sorted(edges)
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(cell))] * 2)))
    assert "".join(piece.text for piece in pieces(cell, [(start, end, "view")])) == redact(cell)
