"""What `mavm backtest` studies, and on which splits."""

from typing import Literal, get_args

from pydantic import Field

from multimodal_avm.config.base import Section

SplitName = Literal["time", "area", "grouped"]
StudyName = Literal["comparison", "ablation", "importance", "learning", "robustness"]


class BacktestConfig(Section):
    """The `[backtest]` section."""

    splits: tuple[SplitName, ...] | None = None
    """Any of `time`, `area` and `grouped`. The default is all three, or none beside your own folds."""
    folds: int | None = Field(default=None, ge=2, le=50)
    """Of each split. The default is 5, and 3 past 5,000 homes."""
    latest_share: float = Field(default=0.3, gt=0, le=0.8)
    """The share of the dated homes that the time split tests."""
    block_km: float | None = Field(default=None, gt=0, le=5000)
    """The side of the area split's blocks. The default makes them worth 30 equal ones."""
    buffer_km: float | None = Field(default=None, ge=0, le=5000)
    """No training home is this near a test home of the area split. The default is a tenth of a block's side."""
    studies: tuple[StudyName, ...] = Field(default=get_args(StudyName), min_length=1)
    """Any of `comparison`, `ablation`, `importance`, `learning` and `robustness`."""
    rivals: tuple[str, ...] = ()
    """Names or import paths of models to compare, besides hedonic OLS and the comparative method."""
    trials: int = Field(default=0, ge=0, le=10_000)
    """How many settings each model tries besides its defaults, on splits of each fold's own training homes."""
    by: tuple[str, ...] = ()
    """Columns to test for bias by, besides zone, type, price, value, size and age."""
    least_gain: float = Field(default=0.02, ge=0, lt=1)
    """The share of the error that a channel must remove to be worth adopting."""
