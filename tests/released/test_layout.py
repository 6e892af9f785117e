"""A stage's saved fields change only with its version, and the chain of migrations reaches every version."""

import dataclasses
import json
import typing
from pathlib import Path

import pytest

from multimodal_avm import AVM, migrations, stored
from multimodal_avm.errors import InputError
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.space.network import Network

LAYOUT = Path(__file__).with_name("layout.json")


def fields_of(hint, place, stages):
    """The place of every saved field. A stage within is noted in `stages`, by its name and version."""
    if not dataclasses.is_dataclass(hint):
        return [found for part in typing.get_args(hint) for found in fields_of(part, place, stages)] or [place]
    hints, stage = typing.get_type_hints(hint), getattr(hint, "STAGE", None)
    names = [field.name for field in dataclasses.fields(hint) if field.init]
    found = {one for name in names for one in fields_of(hints[name], name if stage else f"{place}.{name}", stages)}
    if stage:
        stages[f"{stage.name} {stage.version}"] = " ".join(sorted(found))
    return [place] if stage else sorted(found)


@pytest.fixture(scope="module")
def stages():
    found = {}
    fields_of(ValuationPipeline | Network, "", found)
    return found


def test_no_stage_has_changed_under_its_version(stages):
    """After raising a version and adding its step, add the stage's new line to layout.json. Never edit an old one."""
    known = json.loads(LAYOUT.read_text())
    assert stages == {stage: known.get(stage) for stage in stages}


def test_the_chain_ends_at_each_stages_version(stages):
    versions = {name: int(version) for name, version in map(str.split, stages)}
    assert versions == {name: 1 + len(migrations.STEPS.get(name, ())) for name in versions | migrations.STEPS}


def test_a_stage_from_a_newer_version_is_refused(plain_model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(type(plain_model.pipeline.featurizer), "STAGE", stored.Stage("featurizer", 99))
        plain_model.save(tmp_path / "model")
    with pytest.raises(InputError, match="a newer version wrote its featurizer"):
        AVM.load(tmp_path / "model")
