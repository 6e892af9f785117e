"""What a model must show before it replaces the one in production."""

from pydantic import Field

from multimodal_avm.config.base import Section


class GatesConfig(Section):
    """The `[gates]` section. Each limit is on how much worse than production's model another may be."""

    min_homes: int = Field(default=100, ge=20)
    """Priced homes that neither model learned from. With fewer, nothing is promoted or rolled back."""
    error: float = Field(default=0.03, ge=0)
    """The rise in mean absolute log error, as a share of production's."""
    cod: float = Field(default=0.05, ge=0)
    """The rise in COD, as a share of production's."""
    prb: float = Field(default=0.01, ge=0)
    """How much further from zero PRB may lie than production's does, or than the IAAO's 0.05."""
    coverage: float = Field(default=0.02, ge=0)
    """How much further the share of prices inside the interval may fall short of its level."""
    valued: float = Field(default=0.02, ge=0)
    """The fall in the share of homes that get a value."""
    subgroup: float = Field(default=0.15, ge=0)
    """The rise in error within any zone, type, source, or band of area, age or price, as a share of production's."""
