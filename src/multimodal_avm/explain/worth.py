"""What a training home's wording and photos are worth. A model keeps that, and not the words or photos themselves."""

import numpy as np
from scipy import sparse

from multimodal_avm.model.fold_model import USUAL_PART, FoldModel


def worth_of(fit: FoldModel, homes: np.ndarray) -> dict[str, np.ndarray]:
    """The process's part from each modality, as found without the home's own price. `homes` are rows of the market."""
    traits = fit.comparables.traits[np.searchsorted(fit.comparables.homes, homes)]
    return dict(zip(fit.process.directions, USUAL_PART * traits[:, 1:].T, strict=True))


def stand_ins(fits: list[FoldModel], folds: np.ndarray, name: str, worth: np.ndarray) -> sparse.csr_array:
    """Vectors of one modality, in which each row's fit finds that worth."""
    directions = np.stack([fit.process.directions[name] for fit in fits])
    columns = np.abs(directions).argmax(1)[folds]
    steepest = directions[folds, columns]
    cells = np.divide(worth, steepest, out=np.zeros(len(worth)), where=steepest != 0)
    return sparse.csr_array((cells, (np.arange(len(worth)), columns)), (len(worth), directions.shape[1]))
