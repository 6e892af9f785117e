"""The models that the bench sets against ours: those of five papers, and the user's own."""

from multimodal_avm.bench.rivals.base import Findings, Rival, tuned
from multimodal_avm.bench.rivals.catalogue import DEFAULT, NAMES, PAPERS, expand, rival
from multimodal_avm.bench.rivals.table import CannotRun, RivalFeaturizer

__all__ = [
    "DEFAULT",
    "NAMES",
    "PAPERS",
    "CannotRun",
    "Findings",
    "Rival",
    "RivalFeaturizer",
    "expand",
    "rival",
    "tuned",
]
