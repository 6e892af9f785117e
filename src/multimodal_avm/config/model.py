"""How the value model is trained."""

from multimodal_avm.config.base import Section


class ModelConfig(Section):
    """The `[model]` section."""
