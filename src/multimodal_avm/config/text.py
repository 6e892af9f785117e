"""How prose is read."""

from multimodal_avm.config.base import Section


class TextConfig(Section):
    """The `[text]` section."""

    encoder: str | None = None
    """A transformers model's name, or a folder, in place of the preset's."""
