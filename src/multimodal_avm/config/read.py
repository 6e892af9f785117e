"""How files of ads are read."""

from multimodal_avm.config.base import Section


class ReadConfig(Section):
    """The `[read]` section."""
