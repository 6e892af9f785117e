import numpy as np
import pandas as pd
import pytest

from multimodal_avm.config import GatesConfig
from multimodal_avm.registry.gates import TO_ROLL_BACK, judge


def pairs_of(count=1000, seed=0, own_noise=0.0, change=None, reach=0.2):
    """Two models that share most of their error. `change` gives what is added to the challenger's log values."""
    random = np.random.default_rng(seed)
    worth = random.normal(12, 0.5, count)
    pairs = pd.DataFrame({"listing_id": np.arange(count).astype(str), "learned": False})
    pairs["price"], pairs["district"] = np.exp(worth + random.normal(0, 0.1, count)), np.arange(count) % 12
    for side in ("champion", "challenger"):
        logs, ours = worth + own_noise * random.normal(size=count), side == "challenger"
        logs = logs + (change(pairs, worth) if change and ours else 0)
        ends = {"value": 0, "low": -(reach if ours else 0.2), "high": reach if ours else 0.2}
        for name, offset in ends.items():
            pairs[f"{side}_{name}"] = np.exp(logs + offset)
        pairs[f"{side}_level"], pairs[f"{side}_home"] = 0.95, pairs["listing_id"]
    return pairs


def broken(pairs, *doubt, **limits):
    return [gate.name for gate in judge(pairs, GatesConfig(**limits), *doubt).broken]


def test_an_equal_model_passes_every_gate():
    verdict = judge(pairs_of(own_noise=0.02), GatesConfig())
    assert [gate.name.split()[0] for gate in verdict.gates] == ["error", "cod", "prb", "coverage", "subgroup", "valued"]
    assert {gate.outcome for gate in verdict.gates} == {"passed"}


@pytest.mark.parametrize(
    ("change", "reach", "loosened", "gate"),
    [
        (lambda pairs, worth: 0.035, 0.3, {"subgroup": 1}, "error"),
        (lambda pairs, worth: 0.05 * (-1) ** pairs.index.to_numpy(), 0.3, {"error": 1, "subgroup": 1}, "cod"),
        (lambda pairs, worth: -0.12 * (worth - 12), 0.3, {"error": 1, "cod": 1, "subgroup": 1}, "prb"),
        (None, 0.15, {}, "coverage"),
        (lambda pairs, worth: np.where(pairs.index % 20, 0, np.nan), 0.2, {}, "valued"),
        (lambda pairs, worth: 0.09 * (pairs["district"] == 3), 0.3, {"error": 0.1}, "subgroup (zone: 3)"),
    ],
)
def test_each_gate_catches_its_own_fault(change, reach, loosened, gate):
    assert broken(pairs_of(change=change, reach=reach), **loosened) == [gate]


def test_a_model_that_values_nothing_fails():
    assert broken(pairs_of(change=lambda pairs, worth: np.nan)) == ["valued"]


def test_learned_homes_reposts_and_placeholder_prices_are_no_test():
    pairs = pairs_of(130)
    pairs.loc[:9, "learned"] = True
    pairs.loc[10:14, "challenger_home"] = "0"
    pairs.loc[15:24, "champion_home"] = "129"
    pairs.loc[25:29, "price"] = 1
    assert judge(pairs, GatesConfig()).homes == 100
    pairs.loc[30, "price"] = np.nan
    assert judge(pairs, GatesConfig()).gates == []


def test_looking_again_and_again_does_not_roll_back_an_equal_model():
    for seed in range(4):
        pairs = pairs_of(500, seed, own_noise=0.05)
        assert not any(broken(pairs[:count], TO_ROLL_BACK) for count in range(100, 501, 100))
    assert "error" in broken(pairs_of(100, own_noise=0.05, change=lambda pairs, worth: 0.12), TO_ROLL_BACK)
