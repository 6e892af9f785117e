"""A registry's files: the ledger, and a trial's evidence.

New files are written first and the ledger last, whole. So a reader needs no lock, and a kill leaves the old state.
"""

import getpass
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple
from uuid import uuid4

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic

FORMAT = 1
LEDGER, MODELS, TRIALS, LOCK = "registry.json", "models", "trials", ".lock"


class Signature(NamedTuple):
    who: str
    why: str

    @classmethod
    def of(cls, who: str | None, why: str) -> "Signature":
        """`who` is the user who is logged in, unless it is given."""
        try:
            return cls((who or "").strip() or getpass.getuser(), why.strip())
        except (KeyError, OSError) as error:
            raise InputError("this user has no name; say who you are with --who") from error


class RegisteredModel(BaseModel):
    number: int
    version: str
    contents: str  # a digest of the model's files
    summary: str

    @property
    def folder(self) -> Path:
        return Path(MODELS, f"{self.number}-{Path(self.version).name}")


class Trial(BaseModel):
    """A second model that is scored beside production's."""

    number: int
    share: float  # of the ads that get its values: 0 for a shadow
    name: str = Field(default_factory=lambda: uuid4().hex)

    def __str__(self) -> str:
        return f"canary, {100 * self.share:g}%" if self.share else "shadow"

    @property
    def evidence(self) -> Path:
        return Path(TRIALS, f"{Path(self.name).name}.parquet")

    @property
    def stage(self) -> Literal["shadow", "canary"]:
        return "canary" if self.share else "shadow"


class Event(BaseModel):
    at: str
    action: str
    number: int
    who: str
    why: str
    gates: str


class _Versioned(BaseModel):
    format: int = FORMAT


class Ledger(_Versioned):
    models: list[RegisteredModel]
    promoted: list[int]  # the last is in production; a rollback returns to the one before
    trial: Trial | None
    events: list[Event]

    @classmethod
    def read(cls, registry: Path) -> "Ledger":
        if not (registry / LEDGER).is_file():
            cause = f"not a registry: it has no {LEDGER}" if registry.exists() else "no such registry"
            raise InputError(f"{registry}: {cause}")
        content = (registry / LEDGER).read_bytes()
        try:
            if (found := _Versioned.model_validate_json(content).format) > FORMAT:
                raise InputError(
                    f"{registry}: the registry has format {found} and this version reads up to {FORMAT}; upgrade"
                )
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise InputError(f"{registry}: the registry is damaged: {LEDGER} can't be read") from error

    def __str__(self) -> str:
        on_trial = f", and model {self.trial.number} on trial ({self.trial})" if self.trial else ""
        return f"model {self.promoted[-1]} is in production{on_trial}" if self.promoted else "nothing is in production"

    @property
    def stages(self) -> dict[str, int]:
        on_trial = {self.trial.stage: self.trial.number} if self.trial else {}
        return ({"production": self.promoted[-1]} if self.promoted else {}) | on_trial

    @property
    def next_number(self) -> int:
        return max((entry.number for entry in self.models), default=0) + 1

    def note(self, action: str, number: int, signature: Signature, gates: str = "") -> None:
        at = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        self.events.append(Event(at=at, action=action, number=number, gates=gates, **signature._asdict()))

    def end_trial(self, signature: Signature, gates: str = "") -> None:
        if self.trial:
            self.note(f"rolled back from {self.trial.stage}", self.trial.number, signature, gates)
        self.trial = None

    def find(self, name: str | int, registry: Path) -> RegisteredModel:
        """By stage, `latest`, number or model version."""
        named = self.stages | {"latest": self.next_number - 1}
        wanted = str(named.get(str(name).lower(), name))
        for entry in reversed(self.models):
            if wanted in (str(entry.number), entry.version):
                return entry
        if wanted.lower() in ("production", "shadow", "canary"):
            raise InputError(f"{registry}: no model is in {wanted.lower()}; `mavm registry promote` puts one there")
        raise InputError(f"{registry}: it has no model {name!r}; `mavm registry list` shows what it has")


def split_reference(reference: Path) -> tuple[Path, str] | None:
    """The two parts of `REGISTRY@NAME`. A folder that really has such a name is no reference."""
    registry, at, name = reference.name.rpartition("@")
    return (reference.parent / registry, name) if at and not reference.exists() else None


def resolve(reference: Path) -> Path:
    """The model's folder."""
    if parts := split_reference(reference):
        registry, name = parts
        return registry / Ledger.read(registry).find(name, registry).folder
    if (reference / LEDGER).is_file():
        raise InputError(f"{reference}: it is a registry; name one of its models, such as {reference}@production")
    return reference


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
