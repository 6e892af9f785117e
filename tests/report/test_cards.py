import hashlib
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from multimodal_avm import AVM, Config, read_listings
from multimodal_avm.datasets import generate_homes
from multimodal_avm.errors import InputError
from multimodal_avm.model.record import Provenance
from multimodal_avm.report.cards import data_sheet, model_card


def test_the_card_gives_the_run_and_its_figures_by_subgroup(plain_model, tmp_path):
    plain_model.save(tmp_path)
    card, record = (tmp_path / "model_card.md").read_text(encoding="utf-8"), plain_model.pipeline.record
    for fact in ("basis not stated", record.snapshot_id, "seed 0", "lightgbm", "2024-01-0", "COD (IAAO", "## Limits"):
        assert fact in card
    by_zone = card.partition("| zone |")[2].partition("\n\n")[0]
    homes, errors = np.array(re.findall(r"\| (\d+) \| ([\d.]+) \|", by_zone), float).T
    assert (len(homes), homes.sum()) == (4, len(record.held_out))
    assert np.average(errors, weights=homes) == pytest.approx(record.figures["error"], abs=0.05)


def test_the_data_sheet_describes_the_homes_as_they_were_given(plain_model):
    given = generate_homes(500).set_index("listing_id").loc[plain_model.pipeline.homes["listing_id"]]
    kept = plain_model.pipeline.training_homes()
    for name in ("area_m2", "floor", "year_built"):
        assert np.mean(kept[name].to_numpy() == given[name].to_numpy()) > 0.98
    assert re.search(
        rf"\| area_m2 \| area_m2 \| 100% \| [\d.]+, {given['area_m2'].median():g},", data_sheet(plain_model.pipeline)
    )


def test_provenance_has_the_files_hash_and_no_path(tmp_path):
    generate_homes(3).to_csv(path := tmp_path / "ads.csv", index=False)
    found = Provenance.of(read_listings(path), Config(threads=1, model={"cpi": tmp_path / "cpi.csv"}))
    assert (found.file, found.sha256) == ("ads.csv", hashlib.sha256(path.read_bytes()).hexdigest())
    assert found.settings == {"model.cpi": "cpi.csv"}


def test_users_text_stays_text(plain_model):
    pipeline = plain_model.pipeline
    sheet = data_sheet(replace(pipeline, record=replace(pipeline.record, dropped={"<img>|\n[a](b)": "why"})))
    assert r"| \<img\>\| \[a\](b) | why |" in sheet


def test_a_forgotten_home_leaves_the_held_out_values(plain_model):
    smaller = plain_model.without(["home-0-7"]).pipeline
    assert len(smaller.record.held_out) == len(plain_model.pipeline.record.held_out) - 1
    assert f"| Ads, homes | 500, {len(smaller.record.held_out)} |" in model_card(smaller)


def test_the_pages_may_be_added_to_but_every_other_change_is_refused(plain_model, tmp_path):
    plain_model.save(tmp_path)
    (tmp_path / "data_sheet.md").write_text("Licence: ours")
    assert AVM.load(tmp_path).pipeline.version == plain_model.pipeline.version
    manifest, state = (json.loads((tmp_path / name).read_text("utf-8")) for name in ("manifest.json", "state.json"))
    (tmp_path / "state.json").write_bytes(later := json.dumps(state | {"added_later": 1}).encode())
    signed = manifest["sha256"] | {"state.json": hashlib.sha256(later).hexdigest()}
    for content, cause in [
        (manifest, r"state\.json is missing or has changed"),
        (manifest | {"sha256": {}}, r"state\.json is missing or has changed"),
        (manifest | {"sha256": signed}, "a newer version wrote it .*added_later"),
        ({"format": 4}, "has format 4"),
        (manifest | {"sha256": None}, r"manifest\.json can't be read"),
        ([], r"manifest\.json can't be read"),
    ]:
        (tmp_path / "manifest.json").write_text(json.dumps(content))
        with pytest.raises(InputError, match=cause):
            AVM.load(tmp_path)
