"""How photos are read."""

from pydantic import Field

from multimodal_avm.config.base import Section


class PhotosConfig(Section):
    """The `[photos]` section."""

    encoder: str | None = None
    """A timm or transformers model's name, or a folder, in place of the preset's."""
    size: int | None = Field(default=None, ge=32, le=1024)
    """The side, in pixels, that photos are resized to."""
    teacher: bool = True
    """Let the prompted model teach a backbone that has no prompts. If false, heads learn from the ads' labels alone."""
