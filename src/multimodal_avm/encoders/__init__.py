"""The text and photo encoders, behind one interface on any device."""

from dataclasses import dataclass, replace
from functools import cached_property

from multimodal_avm.config import Config
from multimodal_avm.encoders.base import CacheUse
from multimodal_avm.encoders.photo import PhotoEncoder
from multimodal_avm.encoders.runtime import Runtime
from multimodal_avm.encoders.spec import PHOTO_PRESETS, TEXT_PRESETS, EncoderSpec
from multimodal_avm.encoders.text import TextEncoder


@dataclass
class Encoders:
    """Finds and loads each encoder on first use. A model passes the specs it remembers; else the config decides."""

    config: Config
    text_spec: EncoderSpec | None = None
    photo_spec: EncoderSpec | None = None
    cache_use: CacheUse = "keep"

    def unrecorded(self) -> "Encoders":
        """For altered copies of an ad, which `forget` could never find in the cache."""
        return replace(self, cache_use="read")

    @cached_property
    def runtime(self) -> Runtime:
        return Runtime.of(self.config)

    @property
    def preset(self) -> str:
        return self.config.preset or ("best" if self.runtime.device == "cuda" else "fast")

    @cached_property
    def text(self) -> TextEncoder:
        if self.text_spec is None:
            name, window = TEXT_PRESETS[self.preset]
            self.text_spec = EncoderSpec.find(self.config.text.encoder or name, window)
        return TextEncoder(self.text_spec, self.runtime, self.cache_use)

    @cached_property
    def photo(self) -> PhotoEncoder:
        if self.photo_spec is None:
            name, side = PHOTO_PRESETS[self.preset]
            self.photo_spec = EncoderSpec.for_photos(self.config.photos.encoder or name, self.config.photos.size, side)
        return PhotoEncoder(self.photo_spec, self.runtime, self.cache_use)
