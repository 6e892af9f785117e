"""Altered copies of one ad, read and valued as it is. They stay out of the cache, where erasure would miss them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.model.overruling import Overruling
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects


def copies_of(subject: Subjects, count: int) -> pd.DataFrame:
    return subject.reading.listings.iloc[[0] * count].reset_index(drop=True)


def read_variants(subject: Subjects, copies: pd.DataFrame, trained: Trained, encoders: Encoders) -> Subjects:
    """Each is still the same home. One that no longer looks it would otherwise go to a fit that knows its price."""
    read, first = Subjects.of(copies, trained, encoders.unrecorded()), np.zeros(len(copies), int)
    overruling = subject.overruling and Overruling(subject.overruling.shifts[first])
    return replace(read, numbers=subject.numbers[first], folds=subject.folds[first], overruling=overruling)
