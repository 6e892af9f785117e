"""Comparing a model with production, and promoting it through the gates."""

from pathlib import Path

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.model.folder import load_model
from multimodal_avm.monitoring.prices import MAX_ADS, sample_rows
from multimodal_avm.registry.evidence import read_evidence
from multimodal_avm.registry.gates import Verdict, judge, paired
from multimodal_avm.registry.ledger import (
    Ledger,
    Signature,
    Trial,
    editing,
)


def compare(registry: Path, name: str, against: str, ads: Path | None, config: Config) -> Verdict:
    """On a file of priced ads, or else on what the model has shown as a shadow or a canary."""
    ledger = Ledger.read(registry)
    champion, challenger = ledger.find(against, registry), ledger.find(name, registry)
    if champion == challenger:
        raise InputError(f"{registry}: {name} and {against} are the same model")
    if ads:
        one, other = (AVM.load(registry / entry.folder, config) for entry in (champion, challenger))
        first, second = (model.read_ads(ads) for model in (one, other))
        if "price" not in first:
            raise InputError(f"{ads}: it has no prices, and the gates need them")
        rows = sample_rows(first, MAX_ADS, priced_first=True)
        return judge(paired((one, other), (first.iloc[rows], second.iloc[rows])), config.gates)
    trial = ledger.trial
    if not (trial and trial.number == challenger.number and champion.number == ledger.promoted[-1]):
        raise InputError(f"{registry}: model {challenger.number} is on no trial, so give a file of priced ads")
    pairs = read_evidence(registry, trial)
    return Verdict(0, 0, None, []) if pairs is None else judge(pairs, config.gates)


def check_enough(verdict: Verdict, ads: Path | None, config: Config) -> None:
    if not verdict.gates:
        raise InputError(
            f"{ads or 'the trial'}: the gates need {config.gates.min_homes} priced homes that neither model "
            f"learned from, and its {verdict.ads:,} ads have {verdict.homes}"
        )


def promote(
    registry: Path, name: str, ads: Path | None, share: float | None, signature: Signature, config: Config
) -> Verdict | None:
    """To production, or with a `share` to a trial: 0 is a shadow, whose values nobody gets, and so has no gates."""
    before = Ledger.read(registry)
    entry, verdict = before.find(name, registry), None
    if before.promoted[-1:] == [entry.number]:
        raise InputError(f"{registry}: model {entry.number} is in production already")
    if share is not None and not before.promoted:
        raise InputError(f"{registry}: a shadow or a canary runs beside production, and no model is there yet")
    if before.promoted and share != 0:
        verdict = compare(registry, str(entry.number), str(before.promoted[-1]), ads, config)
        check_enough(verdict, ads, config)
    else:
        load_model(registry / entry.folder)  # refuses a damaged one
    with editing(registry) as ledger:
        if ledger.promoted != before.promoted or (not ads and share != 0 and ledger.trial != before.trial):
            raise MavmError(f"{registry}: another run changed it meanwhile, so nothing was promoted; try again")
        if verdict and verdict.broken:
            ledger.note("refused", entry.number, signature, _described(verdict, ads, config))
        else:
            _place(entry.number, share, ledger, signature, _described(verdict, ads, config) if verdict else "")
    return verdict


def _place(number: int, share: float | None, ledger: Ledger, signature: Signature, gates: str) -> None:
    if ledger.trial and ledger.trial.number != number:
        ledger.end_trial(Signature(signature.who, f"model {number} was promoted"))
    if share is None:
        ledger.promoted, ledger.trial = [*ledger.promoted, number], None
    else:
        ledger.trial = (ledger.trial or Trial(number=number, share=share)).model_copy(update={"share": share})
    ledger.note(f"to {ledger.trial or 'production'}", number, signature, gates)


def _described(verdict: Verdict, ads: Path | None, config: Config) -> str:
    loosened = [f"gates.{key} = {value}" for key, value in config.gates.model_dump(exclude_defaults=True).items()]
    return f"{verdict} ({', '.join([ads.name if ads else 'its trial', *loosened])})"
