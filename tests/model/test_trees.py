import copy

import numpy as np

from multimodal_avm.model.trees import Trees


def test_predictions_are_those_of_lightgbm_itself():
    random = np.random.default_rng(0)
    matrix = np.where(random.random((300, 4)) < 0.1, np.nan, random.normal(size=(300, 4)))
    trees = Trees.fit(matrix, np.nansum(matrix, axis=1), None, {"rounds": 20}, np.array([0, 1, 3]))
    assert (trees.predict(matrix) == trees.booster.predict(matrix[:, [0, 1, 3]])).all()
    assert (copy.deepcopy(trees).predict(matrix) == trees.predict(matrix)).all()
    assert trees.predict(matrix[:0]).shape == (0,)
