"""The arrays that describe homes to the model."""

from dataclasses import dataclass, fields
from typing import TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass
class Features:
    numbers: np.ndarray  # standardised, with gaps filled in and then marked in columns of their own
    gaps: np.ndarray  # where `numbers` was filled in
    categories: np.ndarray  # integer codes; -1 where empty or new
    zone: np.ndarray  # the code of the district, or else the postcode; -1 where there is none
    place: np.ndarray  # km east and north of the market's centre
    vagueness: np.ndarray  # km: 0 for coordinates, a zone's radius where its centre stands in, NaN if nowhere
    log_area: np.ndarray  # filled in, and never clipped; 0 in a market without areas
    odd_area: np.ndarray  # whether the stated area was too small for the rest of the ad, and set aside
    day: np.ndarray  # since 1970; NaN if undated
    vectors: dict[str, Matrix]  # n-grams and embeddings, centred or sparse, so that zero means absent

    def __len__(self) -> int:
        return len(self.day)

    def __getitem__(self, rows: np.ndarray | slice) -> "Features":
        arrays = {field.name: getattr(self, field.name)[rows] for field in fields(self) if field.name != "vectors"}
        return Features(**arrays, vectors={name: matrix[rows] for name, matrix in self.vectors.items()})

    def blanked(self, rows: np.ndarray) -> "Features":
        """A copy that knows nothing of these rows. The others keep their places."""
        copy = self[np.arange(len(self))]
        for field in fields(self):
            if field.name != "vectors":
                getattr(copy, field.name)[rows] = 0
        copy.vagueness[rows] = np.nan
        return copy
