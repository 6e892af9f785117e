import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.evidence import evidence_table
from multimodal_avm.facts import field_evidence, resolve
from multimodal_avm.facts.energy import EnergyProxy
from multimodal_avm.facts.energy_learning import separation
from multimodal_avm.facts.extractor import FactExtractor
from multimodal_avm.photos import read_photos
from multimodal_avm.stored import dump, restore
from multimodal_avm.text import Prose


def town(homes, seed=0):
    """Classes follow age, the north of town, and one word."""
    random = np.random.default_rng(seed)
    year, north, solar = random.integers(1950, 2024, homes), random.random(homes), random.random(homes) < 0.3
    score = (year - 1950) / 25 + 1.5 * (north > 0.5) + 1.5 * solar + random.normal(0, 0.5, homes)
    return pd.DataFrame(
        {
            "year_built": year.astype(float),
            "lat": 45 + north / 10,
            "lon": 5 + random.random(homes) / 10,
            "description": np.where(solar, "a flat with solar panels", "a flat with a garden"),
            "energy_class": np.array(list("GFEDCBA"))[score.round().clip(0, 6).astype(int)],
            "price": random.uniform(1e5, 5e5, homes),
        }
    )


def parts(listings):
    listings = listings.reset_index(drop=True)
    texts = listings.reindex(columns=["description"])["description"].fillna("").tolist()
    prose = Prose(texts, np.zeros((len(listings), 0)), evidence_table(), {})
    return (
        resolve(field_evidence(listings), len(listings)).table,
        prose,
        read_photos(listings, Encoders(Config())),
        listings,
    )


def fit(listings, groups=None):
    return EnergyProxy.fit(*parts(listings), np.arange(len(listings)) if groups is None else groups, 0)


@pytest.fixture(scope="module")
def proxy():
    return fit(town(400))


def test_it_is_accurate_and_calibrated_on_new_homes(proxy):
    homes = town(1500, seed=1)
    found, efficient = proxy.estimate(*parts(homes)), homes["energy_class"] <= "C"
    assert roc_auc_score(efficient, found["energy_efficient_p"]) == pytest.approx(proxy.report["auc"], abs=0.04)
    assert proxy.report["auc"] > 0.92 and proxy.report["ks"] > 0.6
    assert found["energy_efficient_p"].mean() == pytest.approx(efficient.mean(), abs=0.04)
    assert homes["energy_class"].between(found["energy_proxy_best"], found["energy_proxy_worst"]).mean() >= 0.8
    assert set(found["energy_proxy_basis"]) == {"learned"}
    assert sum(point["homes"] for point in json.loads(json.dumps(proxy.report))["calibration"]) == 400


def test_neither_the_price_nor_the_stated_class_is_seen(proxy):
    homes = town(50, seed=1)
    changed = homes.assign(price=1.0, energy_class="A")
    pd.testing.assert_frame_equal(
        fit(town(400).assign(price=2.0)).estimate(*parts(changed)), proxy.estimate(*parts(homes))
    )


def test_a_class_stated_in_prose_is_hidden_and_never_overwritten():
    ads = pd.DataFrame({"description": [f"Bright flat with double glazing. Energy class: {name}." for name in "AG"]})
    reading = FactExtractor().transform(ads, Encoders(Config(threads=1)))
    assert reading.facts.table["energy_class"].tolist() == ["A", "G"]
    assert reading.prose.texts[0] == reading.prose.texts[1]
    assert reading.energy["energy_efficient_p"].nunique() == 1


def test_alone_in_a_batch_and_after_loading(proxy, tmp_path):
    homes = town(30, seed=2)
    homes.loc[7, ["lat", "lon", "year_built"]] = np.nan
    dump(proxy, tmp_path)
    alone = restore(EnergyProxy, tmp_path).estimate(*parts(homes.loc[[7], ["description"]]))
    assert alone.loc[0].tolist() == proxy.estimate(*parts(homes)).loc[7].tolist()


def test_reposts_do_not_vouch_for_each_other():
    homes = town(200).assign(energy_class=town(200, seed=5)["energy_class"])
    learned = fit(pd.concat([homes] * 3), np.tile(np.arange(200), 3))
    assert learned.report["homes"] == 200 and learned.report["auc"] < 0.62
    assert learned.held_out.loc[3].tolist() == learned.held_out.loc[403].tolist()


def test_a_greek_market_gets_greek_classes_even_from_latin_lookalikes():
    homes = town(200).replace({"energy_class": dict(zip("ABCDEFG", ["Α", "B", "Γ", "Δ", "E", "Ζ", "Η"], strict=True))})
    assert set(fit(homes).estimate(*parts(homes))["energy_proxy"]) <= set("ΑΒΓΔΕΖΗ")


def test_a_market_with_no_efficient_home():
    homes = town(300).query("energy_class > 'C'")
    learned = fit(homes)
    assert "auc" not in learned.report
    assert learned.estimate(*parts(homes))["energy_efficient_p"].between(0.001, 0.01).all()


@pytest.mark.parametrize(
    "homes", [town(20), town(200).assign(energy_class="D"), town(200).drop(columns="energy_class")]
)
def test_too_few_labels_give_the_prior_and_say_so(homes):
    learned = fit(homes)
    assert learned.report["basis"] == "prior"
    assert set(learned.estimate(*parts(homes))["energy_proxy_basis"]) == {"prior"}


def test_the_prior_follows_age_and_improvements_and_knows_when_it_knows_nothing():
    homes = pd.DataFrame(
        {
            "year_built": [1960, 1960, 2023, None],
            "insulation": [None, "true", None, None],
            "description": ["", "", "διαμέρισμα", ""],
        }
    )
    found = EnergyProxy.prior().estimate(*parts(homes))
    assert found["energy_proxy"][:3].tolist() == ["F", "E", "Β+"]
    assert found["energy_efficient_p"][:3].is_monotonic_increasing
    assert found.loc[3].isna().all()


def test_auc_counts_ties_as_half():
    random = np.random.default_rng(0)
    chances, truth = random.integers(5, size=200) / 5, random.random(200) < 0.3
    assert separation(chances, truth)["auc"] == pytest.approx(roc_auc_score(truth, chances))
