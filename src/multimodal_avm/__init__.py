"""Values homes from their ads: fields, prose, photos and location."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from multimodal_avm.version import __version__ as __version__

if TYPE_CHECKING:
    from multimodal_avm.avm import AVM
    from multimodal_avm.bench.study import backtest
    from multimodal_avm.config import Config
    from multimodal_avm.datasets import generate_homes, generate_town
    from multimodal_avm.dedup import deduplicate
    from multimodal_avm.evaluate.ratios import ratio_study
    from multimodal_avm.facts.extractor import extract
    from multimodal_avm.ingest import read_listings

__all__ = [
    "AVM",
    "Config",
    "backtest",
    "deduplicate",
    "extract",
    "generate_homes",
    "generate_town",
    "ratio_study",
    "read_listings",
]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_MODULES = {
    "AVM": "avm",
    "Config": "config",
    "backtest": "bench.study",
    "deduplicate": "dedup",
    "extract": "facts.extractor",
    "generate_homes": "datasets",
    "generate_town": "datasets",
    "ratio_study": "evaluate.ratios",
    "read_listings": "ingest",
}


def __getattr__(name: str) -> Any:
    # Public names load on first use, so that `mavm --help` imports nothing heavy.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
