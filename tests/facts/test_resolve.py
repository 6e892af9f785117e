import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm import schema
from multimodal_avm.evidence import Claim, evidence_table
from multimodal_avm.facts import field_evidence, resolve
from multimodal_avm.ingest import parse_listings


def test_an_appraiser_beats_a_field_which_beats_the_prose_which_beats_a_photo():
    origins = [("photo", 0.99), ("rule", 0.9), ("field", 0.8), ("appraiser", 0.7)]
    claims = [
        Claim(row, "floor", float(n), c, origin) for row in range(4) for n, (origin, c) in enumerate(origins[: row + 1])
    ]
    facts = resolve(evidence_table(claims), 5)
    assert facts.table["floor"].fillna(-1).tolist() == [0, 1, 2, 3, -1]
    assert facts.conflicts["row"].tolist() == [1, 2, 2]  # an appraiser's word settles a conflict


def test_only_a_confident_and_real_difference_is_a_conflict():
    claims = [
        *(Claim(row, "area_m2", 80.0, 0.95, "field") for row in range(3)),
        Claim(0, "area_m2", 82.0, 0.9, "rule"),
        Claim(1, "area_m2", 120.0, 0.3, "ner"),
        Claim(2, "area_m2", 120.0, 0.9, "rule"),
        Claim(0, "energy_class", "Α+", 0.95, "field"),
        Claim(0, "energy_class", "A+", 0.9, "rule"),
        Claim(1, "energy_class", "C", 0.9, "proxy"),
    ]
    facts = resolve(evidence_table(claims), 3)
    assert facts.conflicts[["row", "field"]].to_numpy().tolist() == [[2, "area_m2"]]
    assert facts.table["energy_class"].isna().tolist() == [False, True, True]


def test_a_portals_wording_becomes_facts_and_silence_stays_empty():
    listings = parse_listings(
        pd.DataFrame({"heating": ["gaz collectif", None], "lift": ["Όχι", None], "bedrooms": ["3 Bed", "1"]})
    )
    table = resolve(field_evidence(listings), 2).table
    assert list(table) == list(schema.FACTS)
    assert table.loc[0, ["heating", "heating_fuel", "lift", "bedrooms"]].tolist() == ["central", "gas", False, 3]
    assert table.loc[1].count() == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["field", "rule", "ner"])), max_size=12), st.randoms())
def test_the_order_of_the_evidence_changes_nothing(sources, random):
    claims = [Claim(row, "rooms", float(n), 1 - n / 20, origin) for n, (row, origin) in enumerate(sources)]
    facts = resolve(evidence_table(claims), 4)
    pd.testing.assert_frame_equal(facts.table, resolve(evidence_table(random.sample(claims, len(claims))), 4).table)
    assert facts.evidence["chosen"].sum() == facts.table["rooms"].count()
