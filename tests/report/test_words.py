import re
import string

import pytest

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.explain.groups import GROUPS
from multimodal_avm.model.scope import STATUSES
from multimodal_avm.report.words import words_in
from multimodal_avm.text.wording import PROPERTY_TYPES

ENGLISH, GREEK = words_in("en"), words_in("el")


def parts_of(table):
    sections = {name: section for name, section in table.items() if isinstance(section, dict)}
    return {
        (name, key): {part for _, part, _, _ in string.Formatter().parse(phrase) if part}
        for name, section in sections.items()
        for key, phrase in section.items()
    }


def test_both_languages_say_the_same_things():
    assert parts_of(ENGLISH.table) == parts_of(GREEK.table)


def test_the_whole_vocabulary_has_greek_names():
    values = [(fact, value) for fact, values in schema.CHOICE_FACTS.items() for value in values]
    names = [
        *map(GREEK.fact, (*schema.FACTS, *schema.PLACE)),
        *(GREEK.value(*pair) for pair in (*values, *(("property_type", kind) for kind in PROPERTY_TYPES))),
        *map(GREEK.group, GROUPS),
        *map(GREEK.status, STATUSES),
        *GREEK.reasons("; ".join(schema.FLAGS.values())),
    ]
    assert [name for name in names if re.search("[a-z]", name)] == []


def test_reasons_are_translated_one_by_one():
    reasons = "the ad is for rent; the model is for sale; 1,234 km from the nearest training home; "
    assert GREEK.reasons(reasons + "floor: 'a; {b}' can't be read; of a later version") == [
        "Η αγγελία αφορά ενοικίαση, ενώ το μοντέλο εκτιμά ακίνητα προς πώληση.",
        "Το πλησιέστερο ακίνητο από το οποίο έμαθε το μοντέλο απέχει 1.234 χλμ.",
        "Όροφος: η τιμή 'a; {b}' δεν διαβάζεται.",
        "Of a later version",
    ]


def test_numbers_are_written_as_the_language_writes_them():
    def written(words):
        amounts = words.money(123456.7, "EUR"), words.money(-65000, "RUB"), words.money(12.5, None, signed=True)
        others = words.percent(-0.1234, 1), words.percent(-1e-5, 1, signed=True), words.value("year_built", 1985.0)
        return [text.replace("\xa0", " ") for text in (*amounts, *others)]

    assert written(ENGLISH) == ["€123,457", "−RUB 65,000", "+12.50", "−12.3%", "0.0%", "1985"]
    assert written(GREEK) == ["123.457 €", "−65.000 RUB", "+12,50", "−12,3%", "0,0%", "1985"]


def test_another_language_is_a_clear_error():
    with pytest.raises(InputError, match="en and el"):
        words_in("../el")
