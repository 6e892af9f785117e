import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm import schema
from multimodal_avm.text.masking import mask_ad
from multimodal_avm.text.mentions import HOMES, NOT_HOMES
from multimodal_avm.text.reading import ReadAd
from multimodal_avm.text.rules.language import Language, languages
from multimodal_avm.text.tokens import parse_number, tokenize

# None stands for a fact that must stay empty.
GREEK = [
    (
        "Διαμέρισμα 64τ.μ.,2ος όροφος,1 υ/δ, κατασκευής 1981",
        {"area_m2": 64, "floor": 2, "bedrooms": 1, "year_built": 1981},
    ),
    (
        "ΠΩΛΕΙΤΑΙ ΜΕΖΟΝΕΤΑ ΜΕ ΘΕΑ ΣΤΗ ΘΑΛΑΣΣΑ ΧΩΡΙΣ ΑΠΟΘΗΚΗ",
        {"property_type": "maisonette", "view": "sea", "storage": False},
    ),
    ("Διαμέρισμα με AΣANΣEP και aποθήκη", {"lift": True, "storage": True}),
    ("Enoikiazetai gkarsoniera 30tm sto isogeio xwris asanser", {"area_m2": 30, "floor": 0, "lift": False}),
    ("Διαμέρισμα Γ' ορόφου σε εξαώροφη οικοδομή, με υπόγεια αποθήκη 6 τ.μ.", {"floor": 3, "area_m2": None}),
    ("Σε οικόπεδο 2 στρεμμάτων, μονοκατοικία 140 τμ με βεράντα 25 τμ", {"area_m2": 140, "lot_m2": 2000}),
    ("Κατοικία που αποτελείται από ισόγειο 70τμ και όροφο 50τμ", {"area_m2": 120}),
    ("Διαμέρισμα του 1975, ανακαινισμένο το 2020", {"year_built": 1975, "renovation_year": 2020, "renovation": "full"}),
    ("Τριάρι με ανακαινισμένη κουζίνα", {"renovation": "partial", "rooms": 3, "bedrooms": 2}),
    (
        "Το σπίτι χρειάζεται ανακαίνιση, με δυνατότητα για πάρκινγκ",
        {"condition": "needs_work", "renovation": None, "parking": None},
    ),
    ("Δεν διαθέτει ασανσέρ ούτε πάρκινγκ, αλλά έχει κλιματισμό", {"lift": False, "parking": False, "cooling": True}),
    (
        "Κεντρική θέρμανση πετρελαίου, ξύλινα κουφώματα, ΠΕΑ Z",
        {"heating": "central", "heating_fuel": "oil", "windows": "wood", "energy_class": "Ζ"},
    ),
    ("Πωλείται η ψιλή κυριότητα, σε πλειστηριασμό", {"partial_ownership": True, "auction": True}),
    (
        "Είναι μισθωμένο και έχει αυθαιρεσίες. Τιμή κατόπιν συνεννόησης",
        {"sitting_tenant": True, "unpermitted_works": True, "price_on_request": True},
    ),
    ("Το ακίνητο είναι χωρίς αυθαιρεσίες", {"unpermitted_works": None}),
]
ENGLISH = [
    ("A three-bedroom house of 1,500 sq ft on a plot of 900 m2", {"bedrooms": 3, "area_m2": 139.4, "lot_m2": 900}),
    ("The flat has a 12 m² balcony and a living room of 30 m²", {"area_m2": None}),
    ("An eighty five square metres flat on the fourth floor of a 9-storey block", {"area_m2": 85, "floor": 4}),
    ("Bedrooms: 3 Bathrooms: 2 Lift: no", {"bedrooms": 3, "bathrooms": 2, "lift": False}),
    ("The house could be renovated, and a garage can be rented nearby", {"renovation": None, "parking": None}),
    ("A flat in a renovated building, with no lift or parking", {"renovation": None, "lift": False, "parking": False}),
    (
        "South-west facing flat with triple glazing and a heat pump",
        {"orientation": "SW", "glazing": "triple", "heating_fuel": "heat_pump"},
    ),
    ("<ul><li>Built in&nbsp;<b>2004</b></li><li>EPC rating: C</li></ul>", {"year_built": 2004, "energy_class": "C"}),
    (
        "The flat is sold with a tenant, and has an unauthorised extension",
        {"sitting_tenant": True, "unpermitted_works": True},
    ),
    ("Plot of land for sale in the hills", {"property_type": "land"}),
    ("Plot of 500 m2 with a stone house of 80 m2", {"property_type": "house", "area_m2": 80}),
]
IBERIAN_AND_FRENCH = [
    ("Apartamento T3 no 2.º andar com 1 200 m2 de jardim comum", {"bedrooms": 3, "floor": 2, "area_m2": None}),
    (
        "Casa de 4 assoalhadas no rés-do-chão, com pré-instalação de ar condicionado",
        {"bedrooms": 3, "floor": 0, "cooling": None},
    ),
    (
        "Moradia de 1998 com garagem na cave, preço sob consulta",
        {"year_built": 1998, "parking": True, "price_on_request": True},
    ),
    (
        "Piso de 70 m² útiles y 82 m² construidos, es una 3ª planta sin ascensor",
        {"area_m2": 82, "floor": 3, "lift": False},
    ),
    ("Piso con calefacción central con contador individual y dos baños", {"heating": "central", "bathrooms": 2}),
    (
        "Se vende la nuda propiedad de un entresuelo con garaje opcional",
        {"partial_ownership": True, "floor": 0.5, "parking": None},
    ),
    (
        "Bel appartement T3 de 61,5 m² au rez-de-chaussée, sans vis-à-vis, avec cave",
        {"rooms": 3, "area_m2": 61.5, "floor": 0, "storage": True},
    ),
    ("Appartement au 2e étage d'un immeuble de 8 étages, garage en sus", {"floor": 2, "parking": None}),
    ("Maison vendue en viager, aucun travaux à prévoir", {"partial_ownership": True, "condition": "good"}),
    ("Studio calme. Vous cherchez un bien avec ascenseur, vue mer, garage ?", {"lift": None, "view": None}),
]


@pytest.mark.parametrize(("text", "expected"), [*GREEK, *ENGLISH, *IBERIAN_AND_FRENCH])
def test_facts_are_read(rule_facts, text, expected):
    facts = rule_facts(text)
    assert {field: facts.get(field) for field in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "Vendesi appartamento di 85 mq al terzo piano, senza garage",
        "Wohnung mit 72 m² im 2. Stock, keine Garage",
        "Pis de 70 m2 amb 3 habitacions, sense ascensor",
        "Сдаётся квартира 40 м2 без parking",
        "Myydään kaksio, 54 m2, ei ole parking-paikkaa",
    ],
)
def test_another_languages_rules_are_not_applied(rule_facts, text):
    assert rule_facts(text) == {}


@given(st.integers(1, 99_999), st.integers(0, 99), st.sampled_from([(".", ","), (",", "."), ("", ","), (" ", ",")]))
def test_numbers_are_read_in_any_convention(whole, cents, marks):
    assert parse_number(f"{whole:,}".replace(",", marks[0]) + f"{marks[1]}{cents:02}") == pytest.approx(
        whole + cents / 100
    )


@given(st.text())
def test_tokens_are_in_order_within_the_text(text):
    tokens = tokenize(text)
    assert tokens.starts == sorted(tokens.starts)
    assert all(0 <= start <= end <= len(text) for start, end in zip(tokens.starts, tokens.ends, strict=True))


@pytest.mark.parametrize(
    "language",
    [language for language in languages().values() if language.has_rules],
    ids=lambda language: language.name,
)
def test_language_files_use_known_terms_and_values(language):
    built_in = {"count", "number", "year", "area", "nth"}
    assert set(re.findall(r"@(\w+)", str(language.rules))) <= built_in | set(language.rules.terms)
    choices = schema.CHOICE_FACTS | {"property_type": (*HOMES, *NOT_HOMES)}
    for table in ("stated", "implied"):
        for field, values in getattr(language.rules, table).items():
            assert field in schema.FACTS
            assert field in schema.NUMERIC_FACTS or set(values) <= {*choices.get(field, ("true", "false")), "ignore"}


def test_a_new_language_is_data_alone():
    data = {
        "terms": {"negation": "senza"},
        "stated": {"lift": {"true": "ascensor*"}, "rooms": {"number": "@count locali"}},
    }
    ad = ReadAd.of(mask_ad("", "3 locali di 70 mq senza ascensore"), Language("it", data))
    assert {claim.field: claim.value for claim in ad.rule_claims(0)} == {"rooms": 3, "area_m2": 70, "lift": False}
