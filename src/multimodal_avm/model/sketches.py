"""How the training homes' embeddings were spread, in a few numbers that tell of no one ad. Drift is judged by it."""

from dataclasses import dataclass

import numpy as np

MIN_HOMES, MAX_HOMES = 20, 4000
AXES = 3


@dataclass
class Sketch:
    homes: int  # that had the modality
    mean: np.ndarray
    origin: np.ndarray
    axes: np.ndarray
    measures: np.ndarray  # a sample of what `measure` gives, each column sorted on its own

    @classmethod
    def of(cls, embeddings: np.ndarray, seed: int) -> "Sketch":
        """Half the homes choose the axes and the others are measured: a home lies far out on axes that it chose."""
        sample = embeddings[np.random.default_rng(seed).permutation(len(embeddings))[:MAX_HOMES]].astype(float)
        choosing, measured = sample[::2], sample[1::2]
        origin = choosing.mean(axis=0)
        axes = np.linalg.eigh(np.cov(choosing.T))[1][:, : -AXES - 1 : -1]
        sketch = cls(len(embeddings), embeddings.mean(axis=0, dtype=float), origin, axes, np.zeros(0))
        sketch.measures = np.sort(sketch.measure(measured), axis=0)
        return sketch

    def measure(self, embeddings: np.ndarray) -> np.ndarray:
        """For each embedding, its place on each principal axis, and last its distance from the middle."""
        centred = embeddings - self.origin
        return np.column_stack([centred @ self.axes, np.linalg.norm(centred, axis=1)]).astype(np.float32)


def sketches_of(embeddings: dict[str, np.ndarray], seed: int) -> dict[str, Sketch]:
    found = {name: present(matrix) for name, matrix in embeddings.items()}
    return {name: Sketch.of(matrix, seed) for name, matrix in found.items() if len(matrix) >= MIN_HOMES}


def present(embeddings: np.ndarray) -> np.ndarray:
    """The rows of the ads that have the modality."""
    return embeddings[~np.isnan(embeddings[:, :1]).all(axis=1)]
