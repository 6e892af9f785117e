import pytest

from multimodal_avm.text import read_wording


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        ("heating", "gaz collectif", {"heating": "central", "heating_fuel": "gas"}),
        ("heating", "Αυτόνομη με πετρέλαιο", {"heating": "autonomous", "heating_fuel": "oil"}),
        ("heating", "No", {"heating": "none"}),
        ("heating_fuel", "Heat pump", {"heating_fuel": "heat_pump"}),
        ("windows", "PVC com vidro duplo", {"windows": "pvc", "glazing": "double"}),
        ("lift", "Ναι", {"lift": True}),
        ("lift", "sin ascensor", {"lift": False}),
        ("parking", "2", {"parking": True}),
        ("auction", "0", {"auction": False}),
        ("cooling", "FALSE", {"cooling": False}),
        ("orientation", "sud-ouest", {"orientation": "SW"}),
        ("condition", "Para recuperar", {"condition": "needs_work"}),
        ("property_type", "Flat", {"property_type": "apartment"}),
        ("property_type", "Terrain", {"property_type": "land"}),
        ("energy_class", "γ", {"energy_class": "Γ"}),
        ("energy_class", "C2", {"energy_class": "C"}),
        ("energy_class", "Classe B-", {"energy_class": "B-"}),
        ("energy_class", "pending", {}),
        ("view", "3", {}),
        ("storage", "", {}),
    ],
)
def test_a_portals_wording_is_read(column, cell, expected):
    assert read_wording(column, cell) == expected
