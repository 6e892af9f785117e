"""How reposts are matched."""

from pydantic import Field

from multimodal_avm.config.base import Section


class LinkConfig(Section):
    """The `[link]` section."""

    threshold: float = Field(default=0.5, ge=0.05, lt=1)
    """How probable it must be that two ads are one home for them to be merged."""
