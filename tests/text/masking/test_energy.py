import pytest

from multimodal_avm.text.masking import mask_ad


@pytest.mark.parametrize(
    ("statement", "grade"),
    [
        ("DPE : D (210 kWh/m²/an) - GES : B (9 kg CO2/m²/an)", "D"),
        ("classé C au DPE", "C"),
        ("Certificado energético B-", "B-"),
        ("an A++ energy rating", "A+"),
        ("the energy certificate is: F", "F"),
        ("Energieeffizienzklasse E", "E"),
    ],
)
def test_the_class_is_read_then_hidden(rule_facts, statement, grade):
    text = f"The flat is bright. {statement}. It is near the park."
    assert rule_facts(text)["energy_class"] == grade
    left = mask_ad("", text).text.removeprefix("The flat is bright.").removesuffix(". It is near the park.")
    assert left.strip() in ("", "an", "the")


def test_every_class_leaves_the_same_text():
    texts = {mask_ad("", f"Διαμέρισμα 50τμ. Ενεργειακή κλάση: {grade}. Ήσυχο.").text for grade in ("Α+", "Β", "Δ", "H")}
    assert texts == {"Διαμέρισμα 50τμ. . Ήσυχο."}


@pytest.mark.parametrize(
    "text",
    [
        "Η ενεργειακή κλάση είναι υπό έκδοση. Η αυλή είναι μεγάλη.",
        "Appartement calme, DPE à venir",
        "The flat has a fridge and other appliances of class A",
        "Its energy efficiency is a real asset",
    ],
)
def test_no_class_is_invented(rule_facts, text):
    assert "energy_class" not in rule_facts(text)
