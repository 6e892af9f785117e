"""Fits the energy proxy's score and its calibration. Only training imports this."""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator, lsqr
from scipy.special import expit, log_expit, ndtri
from sklearn.metrics import auc, roc_curve

FOLDS = 10
HOMES_TO_WEIGH_BLOCKS = 1000
# Each block's share of the variance starts here, and is held to it so firmly (a spread of its logarithm).
USUAL_SHARE, WORDS_SHARE, NOISE_SHARE, SHARE_SPREAD = 0.04, 0.15, 0.3, 2.0


def targets_of(ranks: np.ndarray, efficient: np.ndarray) -> np.ndarray:
    """A number for each class, rising with efficiency: its normal score, with a wide step at the efficient classes."""
    counts = np.bincount(ranks)
    targets = -ndtri((counts.cumsum() - counts / 2)[ranks] / len(ranks))
    targets += 2 * (efficient - efficient.mean()) / max(efficient.std(), 0.1)
    return (targets - targets.mean()) / targets.std()


def fit_scores(blocks: dict[str, sparse.csr_array], targets: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Ridge weights for each block, and each home's score from a fit without it. Homes come in random order."""
    scales = _block_scales(
        {name: block[:HOMES_TO_WEIGH_BLOCKS] for name, block in blocks.items()}, targets[:HOMES_TO_WEIGH_BLOCKS]
    )
    inputs = sparse.hstack([scales[name] * block for name, block in blocks.items()], format="csr")
    # Dealt in turn by class, so that every fold has the same mix.
    folds = np.argsort(np.argsort(targets, kind="stable")) % FOLDS
    held_out = np.zeros(len(targets))
    for fold in range(FOLDS):
        weights, level = _ridge(inputs[folds != fold], targets[folds != fold])
        held_out[folds == fold] = inputs[folds == fold] @ weights + level
    weights, level = _ridge(inputs, targets)
    parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks.values()])[:-1])
    return {name: scales[name] * part for name, part in zip(blocks, parts, strict=True)}, held_out - level


def calibrate(scores: np.ndarray, at_least: np.ndarray) -> tuple[float, np.ndarray]:
    """An ordinal logit: `at_least[home, k]`, class k or better, has the log odds slope * score + cuts[k]."""
    answers = (at_least * len(scores) + 0.5) / (len(scores) + 1)  # so that no class is ever certain

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = parameters[0] * scores[:, None] + parameters[1:]
        misses = expit(logits) - answers
        value = -(answers * log_expit(logits) + (1 - answers) * log_expit(-logits)).sum()
        return value, np.append(scores @ misses.sum(axis=1), misses.sum(axis=0))

    cuts = at_least.shape[1]
    found = minimize(loss, np.zeros(1 + cuts), jac=True, bounds=[(0, None)] + [(None, None)] * cuts).x
    return float(found[0]), np.sort(found[1:])


def separation(chances: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """AUC and the Kolmogorov-Smirnov distance; nothing if all answers are the same."""
    if truth.all() or not truth.any():
        return {}
    false_alarms, hits, _ = roc_curve(truth, chances)
    return {"auc": float(auc(false_alarms, hits)), "ks": float(np.abs(hits - false_alarms).max())}


def calibration_curve(chances: np.ndarray, truth: np.ndarray) -> list[dict[str, float]]:
    parts = np.array_split(np.argsort(chances, kind="stable"), min(10, max(2, len(chances) // 40)))
    return [
        {
            "estimated": round(float(chances[part].mean()), 4),
            "observed": round(float(truth[part].mean()), 4),
            "homes": len(part),
        }
        for part in parts
    ]


def _block_scales(blocks: dict[str, sparse.csr_array], targets: np.ndarray) -> dict[str, float]:
    """How much to trust each block, by the marginal likelihood of a Gaussian process with one linear kernel a block."""
    kernels = [_kernel(block) for block in blocks.values()]
    # One rare column among many empty rows must not be blown up to the size of a full block.
    sizes = np.array(
        [max(kernel.diagonal().mean() - kernel.mean(), 0.1 * kernel.diagonal().max(), 1e-9) for kernel in kernels]
    )
    stack = np.stack([*(kernel / size for kernel, size in zip(kernels, sizes, strict=True)), np.eye(len(targets))])
    start = np.log([*(WORDS_SHARE if name in ("words", "phrases") else USUAL_SHARE for name in blocks), NOISE_SHARE])

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        factor = cho_factor(np.tensordot(np.exp(logs), stack, 1) + 1)
        inverse = cho_solve(factor, np.eye(len(targets)))
        pull, away = inverse @ targets, (logs - start) / SHARE_SPREAD
        value = (targets @ pull + away @ away) / 2 + np.log(factor[0].diagonal()).sum()
        return value, np.exp(logs) * np.tensordot(stack, inverse - np.outer(pull, pull)) / 2 + away / SHARE_SPREAD

    shares = np.exp(minimize(loss, start, jac=True, bounds=[(-9, 2)] * len(start), options={"maxiter": 10}).x)
    return dict(zip(blocks, np.sqrt(shares[:-1] / sizes / shares[-1]).tolist(), strict=True))


def _kernel(block: sparse.csr_array) -> np.ndarray:
    if block.nnz > 0.1 * np.prod(block.shape):
        dense = block.toarray()
        return dense @ dense.T
    return (block @ block.T).toarray()


def _ridge(inputs: sparse.csr_array, targets: np.ndarray) -> tuple[np.ndarray, float]:
    centre = inputs.mean(axis=0)
    centred = LinearOperator(
        inputs.shape, lambda w: inputs @ w - centre @ w, lambda r: r @ inputs - r.sum() * centre, dtype=float
    )
    weights = lsqr(centred, targets - targets.mean(), damp=1, atol=1e-4, btol=1e-4, iter_lim=100)[0]
    return weights, targets.mean() - centre @ weights
