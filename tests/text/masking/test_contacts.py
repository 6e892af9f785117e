import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.text.masking import mask_ad
from multimodal_avm.text.masking.contacts import REMOVED, redact

PHONES = ["+30 69x xxx xxxx", "06.xx.xx.xx.xx", "06 xx xx xx xx", "(21x) xxx-xxxx", "8 (91x) xxx-xx-xx", "69xxxxxxx1"]
FACTS = "85 m2, built 1995, 250 000 €, 150.000-160.000 €, free on 01.09.2025"


@given(st.sampled_from(PHONES), st.lists(st.sampled_from("123456789"), min_size=10, max_size=10))
def test_phones_go_and_the_numbers_beside_them_stay(shape, digits):
    phone = "".join(digits.pop() if character == "x" else character for character in shape)
    assert redact(f"{FACTS}; {phone} {FACTS}") == f"{FACTS}; {REMOVED} {FACTS}"
    assert redact(f"{phone} 250 000 € for 85 m2 {phone}") == f"{REMOVED} 250 000 € for 85 m2 {REMOVED}"


@given(st.from_regex(r"[a-z][a-z0-9._]{0,12}@[a-z]{2,9}\.(com|gr|co\.uk)", fullmatch=True))
def test_emails_go(email):
    assert redact(f"write to {email}. 85 m2") == f"write to {REMOVED}. 85 m2"


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("Call Jane Doe on 020 7946 0958 today", "Jane Doe"),
        ("Contactez votre conseiller : Jean de Test", "Jean de Test"),
        ("Annonce de Marie EXEMPLE, agent commercial", "Marie EXEMPLE"),
        ("Πληροφορίες κ. Δοκιμάκης", "Δοκιμάκης"),
        ("τηλ 6912345678 (Μαρία)", "Μαρία"),
        ("Pregunte por Ana Ejemplo", "Ana Ejemplo"),
        ("Звоните, меня зовут Ольга", "Ольга"),
        ("someone [at] example [dot] com", "someone example"),
        ('<a href="tel:+351912345678">ligue</a>', "912345678"),
        ("06&nbsp;12&nbsp;34&nbsp;56&nbsp;78", "12 34 56 78"),
    ],
)
def test_contacts_are_neither_stored_nor_encoded(text, private):
    for kept in (redact(text), mask_ad("", text).text):
        assert not [word for word in private.split() if word in kept]


@pytest.mark.parametrize(
    "text",
    [
        "<p>Price: 1 250 000 000 Rp,\n  years 2021 2022 2023</p>",
        "A place to call home. Contact us for Details",
        "Near Senhora da Hora, at 39.517847, 21.807203",
        "Preço 123 456 789",
    ],
)
def test_all_else_is_kept(text):
    assert redact(text) == text
