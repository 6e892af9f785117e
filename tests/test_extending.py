"""Members, facts and languages are added from outside the package."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from multimodal_avm import AVM
from multimodal_avm.datasets import generate_homes

MANUAL = Path(__file__).parents[1] / "docs" / "extending.md"


@pytest.fixture
def extend(tmp_path, monkeypatch):
    """Writes one file of the extensions, and returns the environment in which a command uses them."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        path = tmp_path / "extensions" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return os.environ | {"MAVM_EXTENSIONS": "extensions"}

    return write


def test_adding_a_member(mavm, tmp_path):
    homes = generate_homes(260)
    model = AVM(members={"ridge": make_pipeline(StandardScaler(), RidgeCV())}).fit(homes[:160])
    assert model.pipeline.ensemble.weights["ridge"] > 0.1  # these prices are nearly linear in logs

    model.save(tmp_path / "model")
    assert "| ridge |" in (tmp_path / "model" / "model_card.md").read_text()
    homes[160:].to_csv(tmp_path / "new.csv", index=False)
    mavm("score", tmp_path / "model", tmp_path / "new.csv", "--out", tmp_path / "values.csv", "--explain")
    values = pd.read_csv(tmp_path / "values.csv")
    np.testing.assert_allclose(values["value"], model.predict(homes[160:]))
    assert homes["price"][160:].reset_index(drop=True).between(values["low"], values["high"]).mean() > 0.88
    # The base is what the effects leave, so it is the same for every home only if they explain the member too.
    assert np.ptp(values["base_value"][model.appraise(homes[160:]).routes.shares[:, -1] == 1]) < 0.01


def test_adding_a_fact(extend, mavm):
    entry = """[pool]
        type = "yes_or_no"
        group = "amenities"
        words.en = { label = "Swimming pool", phrases.true = "pool|pools" }"""
    env = extend("facts.toml", entry)
    homes = generate_homes(300)
    has_pool = np.arange(len(homes)) % 3 == 0
    homes["price"] *= np.where(has_pool, 1.5, 1)
    homes.assign(pool=np.where(has_pool, "ναι", "no")).to_csv("homes.csv", index=False)
    ads = homes.iloc[[1, 1]].drop(columns="price").assign(listing_id=["with", "without"], pool=["oui", "όχι"])
    ads.to_csv("ads.csv", index=False)

    mavm("train", "homes.csv", "--out", "model", env=env)
    mavm("score", "model", "ads.csv", "--out", "values.csv", "--explain", env=env)
    mavm("explain", "model", "ads.csv", "--id", "with", "--language", "el", "--out", "home.html", env=env)

    with_pool, without = pd.read_csv("values.csv").to_dict("records")
    gain = with_pool["value"] - without["value"]
    assert gain > 0.3 * without["value"]
    assert with_pool["effect_amenities"] - without["effect_amenities"] > 0.7 * gain
    assert "Swimming pool" in Path("home.html").read_text(encoding="utf-8")


def test_adding_a_language(extend, mavm):
    rules = """common = "ja ei on asunto* myydään"
        terms = { negation = "ei", yes = "kyllä" }
        stated = { lift.true = "hissi*", bedrooms.number = "@count ~2 makuuhuone*" }"""
    extend("languages/fi/rules.toml", rules)
    env = extend("languages/fi/masking.toml", 'price = "vastike"')
    # Were the fee not masked, it would be read as 45 bedrooms.
    ad = {"description": "Myydään asunto, vastike 45 ja 2 makuuhuonetta. Ei hissiä.", "parking": "kyllä"}
    pd.DataFrame([ad]).to_csv("ads.csv", index=False)

    mavm("extract", "ads.csv", "--out", "facts.csv", "--evidence", "evidence.csv", "--preset", "fast", env=env)

    facts, evidence = pd.read_csv("facts.csv").iloc[0], pd.read_csv("evidence.csv").query("origin == 'rule'")
    assert facts[["bedrooms", "lift", "parking"]].tolist() == [2, False, True]
    assert set(evidence["words"]) == {"2 makuuhuonetta", "hissiä"}


@pytest.fixture
def manual(extend):
    """The manual's examples, as extensions."""
    examples = re.findall(r"^```toml\n# extensions/(\S+)\n(.*?)^```", MANUAL.read_text("utf-8"), re.M | re.S)
    return [extend(name, text) for name, text in examples][-1]


def test_the_manuals_facts_are_read_from_prose_and_cells(manual, mavm):
    ads = [
        {"description": "The flat has a balcony of 12 m², a pool and marble floors. It is leasehold."},
        {"description": "Διαμέρισμα χωρίς πισίνα.", "flooring": "Ceramic tiles", "balcony_m2": "7,5"},
        {"description": "Die Wohnung mit 80 m² ist in Erbpacht.", "pool": "yes"},
        {"description": "Appartamento con due camere da letto, senza ascensore.", "leasehold": "no"},
    ]
    pd.DataFrame(ads).to_csv("ads.csv", index=False)
    mavm("extract", "ads.csv", "--out", "facts.csv", "--evidence", "evidence.csv", "--preset", "fast", env=manual)
    facts = pd.read_csv("facts.csv")[["pool", "flooring", "balcony_m2", "leasehold", "area_m2", "bedrooms", "lift"]]
    assert [row.dropna().to_dict() for _, row in facts.iterrows()] == [
        {"pool": True, "flooring": "marble", "balcony_m2": 12, "leasehold": True},
        {"pool": False, "flooring": "tile", "balcony_m2": 7.5},
        {"pool": True, "leasehold": True},  # German still has no rules for areas
        {"leasehold": False, "bedrooms": 2, "lift": False},
    ]
    assert {"pool", "marble floors", "balcony of 12 m²", "Erbpacht"} <= set(pd.read_csv("evidence.csv")["words"])


def answer(env, setup, expression):
    """Extensions are read at import, so each set of them needs a process of its own."""
    code = f"import json\n{setup}\nprint(json.dumps({expression}))"
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False)
    return json.loads(done.stdout) if done.stdout else done.stderr.splitlines()[-1]


def test_pages_fall_back_to_english_and_then_to_the_name(manual, extend):
    extend("languages/it/audit.toml", 'language = "Italiano"\napp.save = "Salva"')
    imports = (
        "from multimodal_avm.report.words import *; from multimodal_avm.reasons import because;"
        "from multimodal_avm.web.audit import context; it, app = words_in('it'), audit_phrases('it').table['app']"
    )
    said = {
        "LANGUAGES": ["en", "el", "it"],
        "context.LANGUAGES": {"en": "English", "el": "Ελληνικά", "it": "Italiano"},
        "[app['save'], app['cancel'], it('home.title'), it('home.home')]": [
            "Salva",
            "Cancel",
            "Rapporto di stima",
            "Home",
        ],
        "[*map(it.fact, ['lift', 'pool', 'flooring'])]": ["Ascensore", "Swimming pool", "Flooring"],
        "[it.value('flooring', 'tile'), words_in('el').fact('pool')]": ["ceramic tiles", "Πισίνα"],
        "[it.money(120000, 'EUR'), *it.reasons([because('flag', 'leasehold')])]": ["120.000 €", "The land is leased."],
    }
    assert answer(manual, imports, f"[{', '.join(said)}]") == list(said.values())


def test_added_facts_can_be_corrected(manual):
    correct = """
import pandas as pd
from multimodal_avm.facts.corrections import appraiser_evidence, with_corrections
from multimodal_avm.facts.resolve import field_evidence, resolve
said = pd.DataFrame({"field": ["pool", "flooring", "balcony_m2", "leasehold"], "value": [False, "tile", 9, True]})
ads = with_corrections(pd.DataFrame({"pool": ["yes"]}), said.assign(row=0))
facts = resolve(pd.concat([field_evidence(ads), *appraiser_evidence(ads)]), 1).table[said["field"]]"""
    assert answer(manual, correct, "facts.astype(object).values.tolist()") == [[False, "tile", 9, True]]


def test_a_folder_for_one_of_our_languages_adds_to_it(extend):
    env = extend("languages/en/rules.toml", 'stated.lift.true = "paternoster"')
    cells = "[read_wording('lift', cell) for cell in ('a paternoster', 'an elevator')]"
    assert answer(env, "from multimodal_avm.text import read_wording", cells) == [{"lift": True}] * 2


def test_the_schema_says_what_came_from_outside(manual, extend):
    asked = "from multimodal_avm.schema import *", "[ADDED_FACTS, ADDED_HEADERS['pool'], EXTENSIONS_DIGEST]"
    facts, headers, digest = answer(manual, *asked)
    assert (facts, headers) == (["pool", "flooring", "balcony_m2", "leasehold"], ["swimming pool", "πισίνα"])
    assert answer(extend("languages/it/masking.toml", 'price = "mutuo"'), *asked)[2] != digest


def test_a_model_does_not_open_with_other_facts_than_it_learned(extend, mavm):
    env = extend("facts.toml", 'sea.type = "yes_or_no"')
    generate_homes(30).to_csv("ads.csv", index=False)
    for trained, opened, cause in ((env, None, "trained with the yes_or_no fact `sea`"), (None, env, "a plain column")):
        mavm("train", "ads.csv", "--out", "model", env=trained)
        assert cause in mavm("score", "model", "ads.csv", "--out", "values.csv", env=opened, code=2).stderr


def test_a_saved_model_gives_the_same_values_when_facts_are_added(manual, mavm, plain_model):
    plain_model.save("model")
    ads = generate_homes(520).tail(20)
    ads.to_csv("ads.csv", index=False)
    mavm("score", "model", "ads.csv", "--out", "values.csv", env=manual)
    assert pd.read_csv("values.csv")["value"].tolist() == pytest.approx(plain_model.value(ads)["value"].tolist())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("facts.toml", "[pool", "facts.toml: not a UTF-8 TOML file"),
        ("facts.toml", 'pool = { type = "flag", colour = 1 }', "unknown key `pool.colour`"),
        ("facts.toml", 'depth.type = "number"', "`depth`: a number needs `range`"),
        ("facts.toml", 'price.type = "yes_or_no"', "`price`: the package uses this name"),
        ("facts.toml", 'pool = { type = "yes_or_no", words.en.phrases.yes = "pool" }', "`yes` is none of true, false"),
        ("languages/it/rule.toml", "", "rule.toml: a language's files are"),
        ("languages/it/rules.toml", 'stated.lift.true = "@lift"', "rules.toml: `stated.lift`: `@lift` is not among"),
        ("languages/it/masking.toml", 'prices = "mutuo"', "masking.toml: unknown key `prices`"),
    ],
)
def test_a_wrong_entry_is_a_clear_error(extend, mavm, name, text, message):
    Path("ads.csv").write_text("area_m2,heating\n80,gas boiler\n")
    error = mavm("extract", "ads.csv", "--out", "facts.csv", env=extend(name, text), code=2).stderr
    assert message in error
    assert "Traceback" not in error


def test_a_phrase_may_use_only_the_parts_of_the_english_one(extend):
    env = extend("languages/it/report.toml", 'home.per_m2 = "{importo} al m²"')
    error = answer(env, "from multimodal_avm.report.words import words_in", "words_in('it')")
    assert error.endswith("report.toml: `home.per_m2` may have no braces but those of '{amount} per m²'")


def test_the_extensions_must_be_a_folder(extend, mavm):
    Path("ads.csv").write_text("area_m2\n80\n")
    error = mavm("check", "ads.csv", env=os.environ | {"MAVM_EXTENSIONS": "ads.csv"}, code=2).stderr
    assert error == "error: MAVM_EXTENSIONS: ads.csv is not a folder\n"
