import numpy as np
import pytest

from multimodal_avm import AVM, Config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.model.intervals import ConformalIntervals

NEW = generate_homes(1500, seed=1)


def at(model, **score):
    return AVM(Config(score=score))._take(model.pipeline)


@pytest.mark.parametrize("name", ["plain_model", "large_model"])
@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_intervals_hold_at_any_level(name, level, request):
    found = at(request.getfixturevalue(name), level=level).value(NEW)
    assert ((found["low"] <= found["value"]) & (found["value"] <= found["high"])).all()
    assert NEW["price"].between(found["low"], found["high"]).mean() == pytest.approx(
        level, abs=0.17 * (level * (1 - level)) ** 0.5
    )


def test_small_markets_use_cv_plus_and_dated_large_ones_the_latest_homes(plain_model, large_model):
    assert plain_model.pipeline.ensemble.intervals.folds is not None
    assert large_model.pipeline.record.validation.startswith("out of time")


def test_fsd_is_about_the_deviation_of_the_errors(large_model):
    found = large_model.value(NEW)
    assert (np.log(NEW["price"] / found["value"]) / found["fsd"]).std() == pytest.approx(1, abs=0.15)
    assert set(found["confidence"][found["fsd"] < 0.13]) == {"high"}


def test_a_vague_place_widens_the_interval_and_it_still_holds(large_model):
    widths = []
    for hidden in ([], ["lat", "lon"], ["lat", "lon", "district"]):
        found = large_model.value(NEW.drop(columns=hidden))
        assert NEW["price"].between(found["low"], found["high"]).mean() > 0.9
        widths.append(np.log(found["high"] / found["low"]).mean())
    assert widths == sorted(widths)


def test_too_few_homes_for_a_level_is_an_error(plain_model):
    with pytest.raises(InputError, match="needs at least 999 homes"):
        at(plain_model, level=0.999).value(NEW.iloc[:1])
    with pytest.raises(InputError, match="at least 20 different homes with a price, and there are 12"):
        AVM().fit(generate_homes(12))


def test_noisier_homes_get_wider_intervals():
    random = np.random.default_rng(0)
    cues = random.random((6000, 3))
    errors, folds = random.normal(0, 0.05 + 0.3 * cues[:, 0]), np.arange(6000) % 5
    intervals = ConformalIntervals.fit(cues, errors, folds, np.zeros(6000, bool), False, {"seed": 0})
    new = random.random((4000, 3))
    bounds = intervals.shape.spreads(new) * intervals.reach(0.9)
    inside = np.abs(random.normal(0, 0.05 + 0.3 * new[:, 0])) < bounds.mean(1)
    for part in (new[:, 0] < 0.3, new[:, 0] > 0.7):
        assert inside[part].mean() == pytest.approx(0.9, abs=0.04)


def test_a_geocoded_place_costs_by_how_vague_it_is(large_model):
    table = NEW.iloc[[0, 0, 0]].reset_index(drop=True).assign(geocode_km=[0, 0.1, 2])
    exact, street, district = large_model.pipeline.missingness.of(Inputs(table, [], {}))["coordinates"]
    assert 0 == exact < street < district
