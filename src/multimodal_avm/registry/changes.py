"""Adding, rolling back and erasing."""

import shutil
from pathlib import Path

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.model.folder import CARD, MANIFEST, SHEET, Manifest, load_model
from multimodal_avm.registry.evidence import read_evidence, write_evidence
from multimodal_avm.registry.ledger import (
    Ledger,
    RegisteredModel,
    Signature,
    Trial,
    create,
    editing,
)


def add(registry: Path, model: Path, signature: Signature) -> RegisteredModel:
    """Copies the model in. One that is there already keeps its number."""
    manifest, pipeline = Manifest.read(model), load_model(model)
    described = ". ".join([str(pipeline.record), *pipeline.record.notes])
    create(registry)
    with editing(registry) as ledger:
        if same := [entry for entry in ledger.models if entry.contents == manifest.contents]:
            return same[0]
        entry = RegisteredModel(
            number=ledger.next_number, version=manifest.version, contents=manifest.contents, summary=described
        )
        with atomic(registry / entry.folder) as scratch:
            scratch.mkdir()
            for name in (*manifest.checksums, MANIFEST, *(page for page in (CARD, SHEET) if (model / page).is_file())):
                shutil.copyfile(model / Path(name).name, scratch / Path(name).name)
            manifest.verify(scratch)
        ledger.models.append(entry)
        ledger.note("added", entry.number, signature)
    return entry


def roll_back(registry: Path, signature: Signature) -> Ledger:
    """Ends the trial if there is one, and else returns production to the model before."""
    with editing(registry) as ledger:
        if ledger.trial:
            ledger.end_trial(signature)
        elif len(ledger.promoted) < 2:
            raise InputError(f"{registry}: it has no trial to end, and no earlier model in production to return to")
        else:
            load_model(registry / ledger.find(ledger.promoted[-2], registry).folder)  # refuses a damaged one
            ledger.note("rolled back from production", ledger.promoted.pop(), signature)
    return ledger


def erase(registry: Path, listing_id: str, config: Config) -> bool:
    """Whether anything held it. A model that did keeps its number and its stage, as a new version."""
    from multimodal_avm.avm import AVM

    with editing(registry) as ledger:
        held = _erase_evidence(ledger, registry, listing_id)
        for entry in ledger.models:
            model = AVM.load(registry / entry.folder, config)
            try:
                model = model.without([listing_id])
            except InputError:
                continue
            entry.version, held = model.pipeline.version, True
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
