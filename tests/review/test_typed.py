from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.review.forms import Refusal, money_in, number_in, numbers_in
from multimodal_avm.review.sheet import Seal, cell_text


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        ("85", 85),
        ("85,5", 85.5),
        ("85.5", 85.5),
        ("1.200", 1200),
        ("1,200.5", 1200.5),
        ("1 200", 1200),
        ("85.500", 85.5),
    ],
)
def test_an_area_is_read_with_either_mark(typed, number):
    assert number_in(typed, 4, 20_000, "") == number


@pytest.mark.parametrize(
    ("typed", "key"),
    [("4.500", "ambiguous"), ("nan", "number"), ("1e3", "number"), ("8,5,5", "number"), ("-9", "range")],
)
def test_what_is_no_clear_area_is_refused(typed, key):
    with pytest.raises(Refusal) as refused:
        number_in(typed, 4, 20_000, "")
    assert refused.value.key == key


@pytest.mark.parametrize("typed", ["150000", "150.000", "150,000", "€ 150 000", "150.000,00 €"])
def test_money(typed):
    assert money_in(typed, 140_000, "") == 150_000


@given(st.text("0123456789.,-+ e٣²", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_possible_number_or_refused(typed):
    with suppress(Refusal):
        assert 4 <= number_in(typed, 4, 20_000, "") <= 20_000


@given(st.floats(-1e8, 1e8).map(lambda number: round(number, 2)))
def test_a_sheets_number_reads_back_with_either_mark(number):
    assert number in numbers_in(cell_text(number)) & numbers_in(cell_text(number).replace(".", ","))


@given(st.integers(0, 2**64 - 1), st.integers(0, 10**9), st.dictionaries(st.text(max_size=5), st.text(max_size=5)))
def test_a_seal_reads_back_and_knows_its_cells(key, seen, cells):
    seal = Seal.read(str(Seal.of(key, seen, cells)))
    assert (seal.key, seal.seen) == (key, seen)
    assert all(seal.held(name, cell) and not seal.held(name, cell + "x") for name, cell in cells.items())
