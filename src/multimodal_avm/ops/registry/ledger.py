"""A registry's one file of record. It is replaced whole, so a reader needs no lock and a kill leaves the old one."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from multimodal_avm.errors import InputError

FORMAT = 1
LEDGER, MODELS = "registry.json", "models"


class Entry(BaseModel):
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
    name: str  # of the file of its evidence

    @property
    def stage(self) -> Literal["shadow", "canary"]:
        return "canary" if self.share else "shadow"


class Event(BaseModel):
    at: str
    action: str
    number: int
    who: str
    why: str
    gates: str = ""


class Ledger(BaseModel):
    format: int = FORMAT
    models: list[Entry] = []
    promoted: list[int] = []  # the last is in production; a rollback returns to the one before
    trial: Trial | None = None
    events: list[Event] = []

    @classmethod
    def read(cls, registry: Path) -> "Ledger":
        class Header(BaseModel):
            format: int

        if not (registry / LEDGER).is_file():
            cause = f"not a registry: it has no {LEDGER}" if registry.exists() else "no such registry"
            raise InputError(f"{registry}: {cause}")
        content = (registry / LEDGER).read_bytes()
        try:
            if (found := Header.model_validate_json(content).format) > FORMAT:
                raise InputError(
                    f"{registry}: the registry has format {found} and this version reads up to {FORMAT}; upgrade"
                )
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise InputError(f"{registry}: the registry is damaged: {LEDGER} can't be read") from error

    @property
    def stages(self) -> dict[str, int]:
        on_trial = {self.trial.stage: self.trial.number} if self.trial else {}
        return ({"production": self.promoted[-1]} if self.promoted else {}) | on_trial

    def find(self, name: str | int, registry: Path) -> Entry:
        """By stage, `latest`, number or model version."""
        named = self.stages | {"latest": max((entry.number for entry in self.models), default=0)}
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
