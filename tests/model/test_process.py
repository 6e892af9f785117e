"""The mathematics, against brute force."""

import numpy as np
import pytest

from multimodal_avm.datasets import generate_town
from multimodal_avm.features.featurizer import Featurizer
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.ingest import parse_listings
from multimodal_avm.model.gaussian_process import Covariances, Exact, LowRank, market_kernel
from multimodal_avm.model.kernel import Blocks, _gradient, _pack, _unpack


@pytest.fixture(scope="module")
def market():
    ads = parse_listings(generate_town(60).iloc[:60])
    inputs = Inputs(ads[["area_m2", "floor", "lat", "lon", "district"]], ads["description"].tolist(), {})
    homes, targets = Featurizer.fit_transform(inputs)[1], np.log(ads["price"].to_numpy())
    return homes, targets - targets.mean(), market_kernel(homes, targets, np.ones(60), np.random.default_rng(0))


def covariance_of(kernel, homes):
    return sum(part.astype(float) for _, part in kernel.parts(homes, homes))


def test_the_gradient_is_that_of_the_marginal_likelihood(market):
    homes, targets, kernel = market

    def log_likelihood(logs):
        trial = _unpack(logs, kernel)
        covariance = covariance_of(trial, homes) + trial.noise * np.eye(60)
        return -(targets @ np.linalg.solve(covariance, targets) + np.linalg.slogdet(covariance)[1]) / 2

    likeness = {name: (matrix @ matrix.T).toarray()[None] for name, matrix in homes.vectors.items()}
    gradient = _gradient(kernel, Blocks.of(homes, np.arange(60)[None], likeness, targets, np.ones(60)))[0]
    logs, step = _pack(kernel), 0.02
    for direction in np.eye(len(logs))[[0, len(kernel.linear), len(kernel.linear) + 1, -4, -2, -1]]:
        slope = (log_likelihood(logs + step * direction) - log_likelihood(logs - step * direction)) / (2 * step)
        assert gradient @ direction == pytest.approx(slope, abs=0.01)


@pytest.mark.parametrize(("solver", "noise"), [(Exact, 1), (LowRank, 1.5)])
def test_held_out_parts_are_those_of_a_fit_without_the_home(market, solver, noise):
    homes, targets, kernel = market
    process, parts = solver(Covariances(kernel, homes), np.ones(60)).solve(targets)
    covariance = covariance_of(kernel, homes)
    noisy = covariance + noise * kernel.noise * np.eye(60)
    assert sum(parts.values())[0] == pytest.approx(
        covariance[0, 1:] @ np.linalg.solve(noisy[1:, 1:], targets[1:]), abs=2e-3
    )
    np.testing.assert_allclose(
        sum(process.parts(homes).values()), covariance @ np.linalg.solve(noisy, targets), atol=2e-3
    )
