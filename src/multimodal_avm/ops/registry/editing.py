"""Changing a registry. New files are written first and the ledger last, so a change is made whole or not at all."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.ops.registry.ledger import LEDGER, MODELS, TRIALS, Ledger

LOCK = ".lock"


def create(registry: Path) -> None:
    """Unless it is one already."""
    if registry.is_file():
        raise InputError(f"{registry}: it is a file, and a registry is a folder")
    others = sorted(path.name for path in registry.glob("*") if not path.name.startswith("."))
    if others and not (registry / LEDGER).is_file():
        raise InputError(f"{registry}: it holds {others[0]} and is no registry; use an empty folder or a new one")
    registry.mkdir(parents=True, exist_ok=True)
    with FileLock(registry / LOCK):
        if not (registry / LEDGER).is_file():
            _write(Ledger(models=[], promoted=[], trial=None, events=[]), registry)


@contextmanager
def editing(registry: Path) -> Iterator[Ledger]:
    """One process at a time. The ledger is written if the block succeeds and has changed it."""
    Ledger.read(registry)  # so as to leave no lock in a folder that is no registry
    with FileLock(registry / LOCK):
        ledger = Ledger.read(registry)
        before = ledger.model_copy(deep=True)
        yield ledger
        if ledger != before:
            _write(ledger, registry)
        _sweep(ledger, registry)


def _write(ledger: Ledger, registry: Path) -> None:
    with atomic(registry / LEDGER) as scratch:
        scratch.write_text(ledger.model_dump_json(indent=2), encoding="utf-8")


def _sweep(ledger: Ledger, registry: Path) -> None:
    """Deletes what the ledger has let go of, and what a killed run wrote before it could say so."""
    kept = {registry / entry.folder for entry in ledger.models}
    for folder in set((registry / MODELS).glob("*")) - kept:
        if (ours := re.fullmatch(r"(\d+)-[0-9a-f]{12}", folder.name)) and int(ours[1]) <= ledger.next_number:
            shutil.rmtree(folder)
    for path in (registry / TRIALS).glob("*.parquet"):
        if not (ledger.trial and path == registry / ledger.trial.evidence):
            path.unlink()
