"""The model as a whole: what moves its values, in what shape, and how firmly. It needs nothing but the model."""

from dataclasses import dataclass

import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.explain.overview.curves import Curve, curves_of
from multimodal_avm.explain.overview.interactions import interactions_of
from multimodal_avm.explain.overview.sample import Sample
from multimodal_avm.explain.overview.stability import Stability, stability_of
from multimodal_avm.explain.record import ModelRecord, record_of
from multimodal_avm.model.trained import Trained


@dataclass
class Overview:
    model: ModelRecord
    sample: Sample
    curves: list[Curve]
    interactions: pd.DataFrame
    stability: dict[str, Stability]


def overview(trained: Trained, config: Config) -> Overview:
    sample = Sample.of(trained, config)
    return Overview(
        record_of(trained, config), sample, curves_of(sample), interactions_of(sample), stability_of(sample)
    )
