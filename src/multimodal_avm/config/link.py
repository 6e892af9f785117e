"""How reposts are matched."""

from multimodal_avm.config.base import Section


class LinkConfig(Section):
    """The `[link]` section."""
