import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from multimodal_avm import AVM, Config
from multimodal_avm.cli import app
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.ingest import parse_listings
from multimodal_avm.registry import changes, promotion
from multimodal_avm.registry.changes import erase
from multimodal_avm.registry.deployment import Deployment
from multimodal_avm.registry.gates import fair, paired
from multimodal_avm.registry.ledger import Ledger, Signature, resolve

CONFIG, SIGNED = Config(threads=1), Signature("appraiser-1", "a test")
NEW = parse_listings(generate_homes(140, seed=1))


def dearer(ads):
    return ads.assign(price=ads["price"] * 1.4)


@pytest.fixture(scope="module")
def start(plain_model, tmp_path_factory):
    """Model 1 is in production, 2 is as good, and 3 is 40% too high."""
    folder = tmp_path_factory.mktemp("start")
    worse = plain_model.recalibrate(dearer(generate_homes(60, seed=2)))
    for name, model in {"first": plain_model, "equal": plain_model.without(["home-0-1"]), "worse": worse}.items():
        model.save(folder / name)
        changes.add(folder / "registry", folder / name, SIGNED)
    promotion.promote(folder / "registry", "1", None, None, SIGNED, CONFIG)
    generate_homes(140, seed=1).to_csv(folder / "new.csv", index=False)
    dearer(generate_homes(140, seed=3)).to_csv(folder / "dear.csv", index=False)
    return folder


@pytest.fixture
def registry(start, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(start, tmp_path / "work"))
    return tmp_path / "work" / "registry"


def run(line, code=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == code
    return result.stdout


def production_of(registry):
    return Deployment.of(registry.with_name("registry@production"))


def test_promotion_and_rollback_keep_who_and_why(registry):
    assert run("registry add registry equal") == "2\n"
    assert "passed" in run("registry promote registry 2 new.csv --who appraiser-2 --why newer")
    assert production_of(registry).folder.name.startswith("2-")
    run("registry rollback registry --why complaints")
    listed = json.loads(run("registry list registry --json"))
    promoted, rolled_back = listed["events"][-2:]
    assert listed["stages"] == {"production": 1}
    assert [promoted[key] for key in ("action", "who", "why")] == ["to production", "appraiser-2", "newer"]
    assert promoted["gates"].startswith("passed on 1")
    assert (rolled_back["number"], rolled_back["why"]) == (2, "complaints")
    assert "complaints" in run("registry list registry")
    with pytest.raises(InputError, match="no earlier model"):
        run("registry rollback registry --why again")


def test_a_worse_model_is_not_promoted(registry):
    assert "broken" in run("registry compare registry latest new.csv", code=3)
    with pytest.raises(MavmError, match=r"not promoted.*error"):
        run("registry promote registry 3 new.csv --canary 0.1 --why newer")
    ledger = Ledger.read(registry)
    assert (ledger.stages, ledger.events[-1].action) == ({"production": 1}, "refused")


def test_gates_refuse_ads_that_a_model_learned_from_under_any_id(registry):
    taught = generate_homes(500)[:150]
    for name, ads in [
        ("2", taught.assign(listing_id="new-" + taught["listing_id"])),
        ("3", generate_homes(60, seed=2)),
    ]:
        pd.concat([ads, generate_homes(50, seed=1)]).to_csv("old.csv", index=False)
        with pytest.raises(InputError, match=r"need 100 priced homes .* have (4\d|50)$"):
            run(f"registry promote registry {name} old.csv --why newer")


@pytest.mark.parametrize(("prefix", "learned"), [("ad ", [True, True]), ("", [True, False])])
def test_an_id_marks_a_home_as_learned_and_a_row_number_does_unless_it_is_plainly_another(prefix, learned):
    homes = generate_homes(80).assign(listing_id=[f"{prefix}{row}" for row in range(80)])
    model, taught = AVM().fit(homes), homes[:2]
    ads = parse_listings(taught.assign(area_m2=taught["area_m2"] * [1.1, 1.6], lat=40.62, year_built=1950, floor=9))
    assert paired((model, model), (ads, ads))["learned"].tolist() == learned


def scored(ads):
    """By the command, and without prices, which would be evidence for the trial."""
    ads.drop(columns="price").to_csv("some.csv", index=False)
    run("score registry@production some.csv --out values.csv")
    return pd.read_csv("values.csv", dtype={"model_version": str})


def test_a_recalibration_without_ids_is_known_by_its_last_date(plain_model):
    old = AVM.of(
        replace(
            plain_model.pipeline,
            record=replace(plain_model.pipeline.record, recalibrated_until=plain_model.pipeline.scope.last_day),
        )
    )
    ads = NEW[:2].assign(date=pd.to_datetime(["2024-06-01", "2025-09-01"]).as_unit("us"))
    assert fair(paired((plain_model, old), (ads, ads)))["listing_id"].tolist() == ["home-1-1"]


def test_a_shadow_changes_no_value_and_its_evidence_promotes_it(registry, plain_model):
    run("registry promote registry 2 --shadow --why trying")
    with pytest.raises(InputError, match="the trial: the gates need"):
        run("registry promote registry shadow --why early")
    deployment = production_of(registry)
    models = deployment.load(CONFIG)
    assert set(scored(NEW)["model_version"]) == {plain_model.pipeline.version}
    pairs = models.score_both(NEW)
    for again in (pairs, pairs, pairs.assign(price=float("nan"))):
        assert deployment.record(again, CONFIG.gates) is None
    verdict = json.loads(run("registry compare registry shadow --json"))
    assert (verdict["ads"], verdict["homes"] > 130) == (140, True)
    run("registry promote registry shadow --why proven")
    assert Ledger.read(registry).stages == {"production": 2}
    assert not list((registry / "trials").iterdir())


def test_a_canary_answers_the_same_ads_in_any_batch_until_a_gate_breaks(registry, plain_model):
    run("registry promote registry 3 dear.csv --canary 0.3 --why rising")
    deployment = production_of(registry)
    models = deployment.load(CONFIG)
    table, expected = scored(NEW), plain_model.value(NEW)
    tried = table["model_version"] != plain_model.pipeline.version
    assert 25 < tried.sum() < 60
    assert (table["value"] > 1.3 * expected["value"]).tolist() == tried.tolist()
    assert table["property_id"].tolist() == expected["property_id"].tolist()
    assert scored(NEW[::-3])["model_version"].tolist() == table["model_version"][::-3].tolist()
    assert Deployment.of(registry.with_name("registry@1")).challenger is None

    pairs = models.score_both(NEW)
    assert deployment.record(pairs[:70], CONFIG.gates) is None
    assert "rolled back the canary, model 3" in deployment.record(pairs[70:], CONFIG.gates)
    assert deployment.record(pairs, CONFIG.gates) is None
    assert production_of(registry).challenger is None


def test_score_rolls_back_a_bad_shadow(registry):
    run("registry promote registry 3 --shadow --why trying")
    CliRunner().invoke(app, ["score", "registry@production", "new.csv", "--out", "values.csv"])
    assert pd.read_csv("values.csv")["model_version"].nunique() == 1
    assert Ledger.read(registry).events[-1].action == "rolled back from shadow"


def test_a_registrys_models_are_never_written_over(registry, plain_model):
    with pytest.raises(InputError, match="never written over"):
        run("recalibrate registry@production new.csv")
    with pytest.raises(InputError, match="never written over"):
        plain_model.save("registry@production")


def test_erasing_reaches_every_model_and_the_trial(registry):
    run("registry promote registry 2 --shadow --why trying")
    earlier = production_of(registry)
    pairs = earlier.load(CONFIG).score_both(NEW[:5])
    earlier.record(pairs, CONFIG.gates)
    assert [erase(registry, name, CONFIG) for name in ("home-0-7", "home-1-3", "nobody")] == [True, True, False]
    earlier.record(pairs, CONFIG.gates)
    tables = [pd.read_parquet(path) for path in registry.rglob("*.parquet")]
    assert not any(
        table["listing_id"].isin(["home-0-7", "home-1-3"]).any() for table in tables if "listing_id" in table
    )
    assert len(list((registry / "models").iterdir())) == 3
    assert len(production_of(registry).load(CONFIG).score_both(NEW[:5])) == 5


def test_wrong_names_and_folders_are_refused_by_name(registry):
    for line, cause in [
        ("registry list nowhere", "nowhere: no such registry"),
        ("registry rollback first --why x", "first: not a registry"),
        ("registry add first equal", "first: it holds .* and is no registry"),
        ("registry compare registry 9 new.csv", "no model '9'"),
        ("registry promote registry 1 --why x", "in production already"),
        ("registry promote registry 2 --why x", "give a file of priced ads"),
        ("registry promote registry 2 --canary 10 --why x", "a share above 0 and up to 1"),
        ("drift registry@canary new.csv", "no model is in canary"),
        ("drift registry new.csv", "such as registry@production"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(line)
    (resolve(registry.with_name("registry@2")) / "state.json").write_text("{}")
    with pytest.raises(InputError, match=r"damaged: state\.json"):
        run("registry promote registry 2 --shadow --why x")
    for content, cause in [('{"format": 99}', "format 99"), ('{"format": 1}', "damaged"), ("{", "damaged")]:
        (registry / "registry.json").write_text(content)
        with pytest.raises(InputError, match=cause):
            Ledger.read(registry)


def test_runs_at_once_lose_nothing(start, tmp_path):
    names = ["first", "equal", "worse", "first"]
    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda name: changes.add(tmp_path / "new", start / name, SIGNED), names))
    assert sorted(entry.number for entry in entries[:3]) == [1, 2, 3]
    assert entries[3] == entries[0]
    assert len(Ledger.read(tmp_path / "new").events) == 3


def test_a_promotion_is_dropped_if_production_changed_under_it(registry, monkeypatch):
    compare = promotion.compare

    def overtaken(*arguments):
        monkeypatch.setattr(promotion, "compare", compare)
        run("registry promote registry 3 dear.csv --why sooner")
        return compare(*arguments)

    monkeypatch.setattr(promotion, "compare", overtaken)
    with pytest.raises(MavmError, match="another run changed it"):
        run("registry promote registry 2 new.csv --why later")
    assert Ledger.read(registry).stages == {"production": 3}


KILLS = """
import itertools, os, signal, sys
from pathlib import Path
from multimodal_avm.registry import changes, promotion
from multimodal_avm.registry.ledger import Signature

def add(registry):
    changes.add(registry, Path("first"), Signature("appraiser-1", ""))

for step in itertools.count():
    if not os.fork():
        steps = itertools.count()
        def kill(event, _):
            if event in ("os.rename", "shutil.rmtree", "tempfile.mkdtemp") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        add(Path(f"killed-{step}"))
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def test_a_kill_at_any_step_leaves_a_whole_registry(registry):
    subprocess.run([sys.executable, "-c", KILLS], check=True)
    folders = list(registry.parent.glob("killed-*"))
    assert len(folders) > 8
    for folder in folders:
        changes.add(folder, registry.parent / "equal", SIGNED)
        entries = Ledger.read(folder).models
        assert {folder / entry.folder for entry in entries} == set((folder / "models").glob("[0-9]*"))
        assert AVM.load(folder / entries[0].folder).pipeline.version == entries[0].version
