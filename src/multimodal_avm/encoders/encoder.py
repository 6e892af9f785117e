"""What the text and photo encoders have in common: a spec, a runtime, and their entries in the cache."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import ClassVar, Literal

from multimodal_avm.encoders.cache import Cache, Entry
from multimodal_avm.encoders.runtime import Backend, Runtime, load_backend
from multimodal_avm.encoders.spec import EncoderSpec

CacheUse = Literal["keep", "read", "ignore"]


class Encoder:
    kind: ClassVar[Literal["text", "photo"]]
    recipe: ClassVar[str]

    def __init__(self, spec: EncoderSpec, runtime: Runtime, cache_use: CacheUse = "keep") -> None:
        self.spec, self.runtime, self.cache_use = spec, runtime, cache_use
        self.cache = Cache(f"{self.recipe}-{spec.key}-{runtime.device}-{runtime.precision}")

    @cached_property
    def backend(self) -> Backend:
        return load_backend(self.kind, self.spec, self.runtime)

    def load(self) -> None:
        """Download, prepare and load now, rather than on first use."""
        _ = self.backend

    def _recall(self, digests: Iterable[str]) -> dict[str, Entry]:
        return {} if self.cache_use == "ignore" else self.cache.get(digests)

    def _keep(self, entries: Mapping[str, Entry]) -> None:
        if entries and self.cache_use == "keep":
            self.cache.put(entries)
