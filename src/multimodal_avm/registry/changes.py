"""Adding, comparing, promoting, rolling back and erasing."""

import shutil
from pathlib import Path

from multimodal_avm.avm import AVM
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.files import atomic
from multimodal_avm.model.folder import CARD, MANIFEST, SHEET, Manifest, load_model
from multimodal_avm.monitoring.prices import MAX_ADS, sample_rows
from multimodal_avm.registry.gates import Verdict, judge, paired
from multimodal_avm.registry.ledger import (
    Ledger,
    RegisteredModel,
    Signature,
    Trial,
    create,
    editing,
    read_evidence,
    write_evidence,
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
