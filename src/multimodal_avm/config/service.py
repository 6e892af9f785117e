"""The limits of `mavm serve`."""

from pydantic import Field

from multimodal_avm.config.base import Section


class ServiceConfig(Section):
    """The `[service]` section."""

    max_body_mb: float = Field(default=100, gt=0, le=4096)
    """The largest request, photos included. Its JSON may take up to 16 MB of that."""
    max_batch: int = Field(default=1000, ge=1, le=100_000)
    """The most ads in a request."""
    max_queue: int = Field(default=64, ge=1, le=10_000)
    """The most requests that are waiting or being answered."""
