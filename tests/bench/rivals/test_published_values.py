"""Values that other programs have published, on their own data."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from multimodal_avm.bench.rivals.autoregression import spatial_error, spatial_lag
from multimodal_avm.bench.rivals.fixed_effects import conley
from multimodal_avm.bench.rivals.gtwr import Bandwidth, Gtwr


@pytest.fixture
def reference(shared_data):
    return lambda name: pd.read_csv(shared_data / "reference" / f"{name}.csv")


def with_constant(table):
    return np.column_stack([np.ones(len(table)), table])


def test_columbus_as_spatialreg_has_it(reference):
    columbus, pairs = reference("columbus"), reference("columbus_neighbours")
    weights = sparse.csr_array((1 / pairs.groupby("i")["j"].transform("size"), (pairs["i"], pairs["j"])))
    problem = with_constant(columbus[["INC", "HOVAL"]]), columbus["CRIME"].to_numpy(), weights
    assert round(spatial_lag(*problem).strength, 5) == 0.43102
    assert round(spatial_error(*problem).strength, 5) == 0.56179


def test_georgia_as_gwr4_has_it(reference):
    georgia = reference("georgia")
    points, y = georgia[["X", "Y"]].assign(day=0).to_numpy() / 1000, georgia["PctBach"].to_numpy()
    model = Gtwr(points, with_constant(georgia[["PctRural", "PctPov", "PctBlack"]]), y, "bisquare", shrinkage=0)
    fit = model.fit(Bandwidth(90))
    assert round(fit.aicc, 4) == 896.4628
    assert round(1 - np.mean((y - fit.fitted) ** 2) / y.var(), 6) == 0.592415
    assert model.fit(model.search(timed=True, seed=0)).aicc <= fit.aicc


def test_quakes_as_fixest_has_it(reference):
    quakes = reference("quakes")
    matrix, y = with_constant(quakes["mag"]), quakes["depth"].to_numpy(float)
    residuals = y - matrix @ np.linalg.lstsq(matrix, y)[0]
    covariance = conley(matrix, residuals, len(y) - 2, quakes[["long", "lat"]].to_numpy(), 100, tapered=False)
    np.testing.assert_allclose(np.sqrt(np.diag(covariance)), [108.9005, 19.2323], rtol=0.002)
