"""How the value model is trained, and how its values are given."""

import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from multimodal_avm.config.base import Section

Switch = Literal["auto", "on", "off"]


class ModelConfig(Section):
    """The `[model]` section."""

    text: Switch = "auto"
    """`on`, `off` (prose is not read at all), or `auto`, which keeps an ad's wording where it helps."""
    photos: Switch = "auto"
    """The same for photos."""
    keep: tuple[str, ...] = ()
    """Columns to use although they seem to give the price away, or to be identifiers."""
    drop: tuple[str, ...] = ()
    """Columns not to use."""
    basis: Literal["asking", "sales"] | None = None
    """`asking` or `sales`. The default is `asking`, unless the header of the price or date says sold."""
    space: Path | None = None
    """A city prepared by `mavm space build`. The model carries what scoring needs of it."""
    cpi: Path | None = None
    """A table of dates and a consumer price index, to deflate prices by."""
    weight_column: str | None = None
    """A column of positive row weights."""
    target_mix: Path | None = None
    """A file of ads. Training is re-weighted to resemble them; their prices are not read."""
    tune_seconds: float = Field(default=0, ge=0, le=7 * 86400)
    """How long Optuna searches for LightGBM's settings."""
    tune_trials: int = Field(default=0, ge=0, le=10_000)
    """How many settings Optuna tries besides the defaults. With `tune_seconds` too, the first limit met ends it."""
    eliminate_features: bool = False
    """Recursive feature elimination for LightGBM."""
    trees_device: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    """LightGBM's device: `auto`, `cpu`, `gpu` (OpenCL) or `cuda`."""


class ScoreConfig(Section):
    """The `[score]` section. A model remembers the level and the discount that it was trained with."""

    level: float = Field(default=0.95, gt=0, lt=1)
    """The chance that the price lies from `low` to `high`."""
    as_of: datetime.date | None = None
    """Value every home at this date, rather than at its own."""
    asking_discount: float = Field(default=0, ge=0, lt=0.5)
    """How far sales fall below asking prices, such as 0.05. It is taken off every value."""
