from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.text.cleaning import clean, fold
from multimodal_avm.text.masking import mask_ad

NOISE = st.lists(
    st.sampled_from(["<br/>", "<b>", "&nbsp;", "&amp;", "\r\n", "  ", "e\u0301", "\u200b", "\ud800", "9 €", "ab"])
)


def test_html_and_broken_characters_become_plain_text():
    raw = "<p>Cafe\u0301 &amp;amp; <b>bar</b></p>\r\n<script>x()</script>2<sup>e</sup>\ud800\x00étage &lt;br&gt;"
    assert clean(raw).text == "Café & bar\n2e étage"


@given(NOISE, NOISE)
def test_a_span_leads_back_to_the_original(before, after):
    raw = f"{''.join(before)} marker {''.join(after)}"
    ad = mask_ad("Title 100 €", raw)
    start = ad.text.index("marker")
    column, start, end = ad.cell_span(*ad.traced.original_span(start, start + len("marker")))
    assert (column, raw[start:end]) == ("description", "marker")


@given(st.text(st.characters()))
def test_any_text_is_masked_to_valid_unicode_and_folds_in_place(text):
    assert len(fold(text)) == len(text)
    assert mask_ad(text, text).text.encode().decode() == mask_ad(text, text).text
