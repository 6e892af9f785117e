"""Erases a listing from every model of a registry, and from the evidence of its trial."""

from pathlib import Path

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.model.trained import Manifest
from multimodal_avm.ops.registry.editing import editing
from multimodal_avm.ops.registry.evidence import read_evidence, write_evidence
from multimodal_avm.ops.registry.ledger import Ledger, Signature, Trial


def erase(registry: Path, listing_id: str, config: Config) -> bool:
    """Whether anything held it. A model that did keeps its number and its stage, as a new version."""
    with editing(registry) as ledger:
        held = _erase_evidence(ledger, registry, listing_id)
        for entry in ledger.models:
            model = AVM.load(registry / entry.folder, config)
            try:
                model = model.without([listing_id])
            except InputError:
                continue
            entry.version, held = model.trained.version, True
            with atomic(registry / entry.folder) as scratch:
                model.save(scratch)
                entry.contents = Manifest.read(scratch).contents
            ledger.note("a listing erased", entry.number, Signature("mavm", "mavm forget"))
    return held


def _erase_evidence(ledger: Ledger, registry: Path, listing_id: str) -> bool:
    if ledger.trial is None:
        return False
    pairs = read_evidence(registry, ledger.trial)
    # Under a new name, the trial takes nothing more from runs that began before now.
    ledger.trial = Trial(number=ledger.trial.number, share=ledger.trial.share)
    if pairs is None:
        return False
    is_gone = pairs["champion_home"].isin(pairs["champion_home"][pairs["listing_id"] == listing_id])
    write_evidence(pairs[~is_gone], registry, ledger.trial)
    return bool(is_gone.any())
