import re
import string

import pytest

from multimodal_avm import languages, schema
from multimodal_avm.errors import InputError
from multimodal_avm.explain.groups import GROUPS
from multimodal_avm.model.scope import STATUSES
from multimodal_avm.reasons import BRIEFLY, because, briefly, packed, unpacked
from multimodal_avm.report.words import words_in
from multimodal_avm.text.reading import PROPERTY_TYPES

ENGLISH, GREEK = words_in("en"), words_in("el")


def parts_of(table):
    sections = {name: section for name, section in table.items() if isinstance(section, dict)}
    return {
        (name, key): {part for _, part, _, _ in string.Formatter().parse(phrase) if part}
        for name, section in sections.items()
        for key, phrase in section.items()
    }


def test_both_languages_say_the_same_things():
    reports, app = languages.tables("report"), languages.tables("audit")
    assert parts_of(reports["en"]) == parts_of(reports["el"])
    assert parts_of(app["en"]).keys() == parts_of(app["el"]).keys()


def test_the_whole_vocabulary_has_greek_names():
    values = [(fact, value) for fact, values in schema.CHOICE_FACTS.items() for value in values]
    names = [
        *map(GREEK.fact, (*schema.FACTS, *schema.PLACE)),
        *(GREEK.value(*pair) for pair in (*values, *(("property_type", kind) for kind in PROPERTY_TYPES))),
        *map(GREEK.group, GROUPS),
        *map(GREEK.status, STATUSES),
        *GREEK.reasons(because("flag", flag) for flag in schema.FLAGS),
    ]
    assert [name for name in names if re.search("[a-z]", name)] == []


def test_every_reason_has_a_sentence_that_needs_only_its_own_parameters():
    brief, sentences = parts_of({"reasons": BRIEFLY}), parts_of(ENGLISH.table)
    assert all(sentences[key] <= parts | {"field"} for key, parts in brief.items())


def test_reasons_are_worded_in_the_language():
    reasons = [
        because("other_deal", "deal", deal="rent", model_deal="sale"),
        because("far_away", km=1234),
        because("unreadable", "floor", cell="'a; {b}'"),
        because("photo_skipped", "photos", path="a.jpg", cause=because("photo_bytes", limit=50)),
        *unpacked("a user's own {note}"),
    ]
    assert GREEK.reasons(reasons) == [
        "Η αγγελία αφορά ενοικίαση, ενώ το μοντέλο εκτιμά ακίνητα προς πώληση.",
        "Το πλησιέστερο ακίνητο από το οποίο έμαθε το μοντέλο απέχει 1.234 χλμ.",
        "Όροφος: η τιμή 'a; {b}' δεν διαβάζεται.",
        "Η φωτογραφία a.jpg παραλείφθηκε: ξεπερνά τα 50 MB.",
        "A user's own {note}",
    ]
    assert briefly(reasons[1:3]) == "1,234 km from the nearest training home; floor: 'a; {b}' can't be read"
    assert unpacked(packed(*reasons[:3])) == reasons[:3]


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
