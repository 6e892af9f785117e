import pandas as pd
from typer.testing import CliRunner

from multimodal_avm import AVM
from multimodal_avm.bench.embedding import embed
from multimodal_avm.cli import app
from multimodal_avm.config import load_config
from multimodal_avm.datasets import generate_homes
from multimodal_avm.ingest import parse_listings


def test_the_command_exports_each_ad_with_its_facts_and_embeddings(town, tmp_path, monkeypatch):
    ads = town[1].assign(note="call 6912345678")
    ads.loc[0, ["photos", "description"]] = None
    ads.to_csv(tmp_path / "ads.csv", index=False)
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, "embed ads.csv --out f.parquet --preset fast", catch_exceptions=False).exit_code == 0
    table = pd.read_parquet(tmp_path / "f.parquet")
    assert table["listing_id"].tolist() == ads["listing_id"].tolist()
    assert table["bedrooms"][1:].notna().all()
    assert not {"price", "description"} & set(table)
    assert "6912345678" not in table.to_csv()
    for prefix, width in (("text_embedding_", 384), ("photo_embedding_", 768)):
        assert table.filter(like=prefix).count(axis=1).tolist() == [0] + [width] * (len(ads) - 1)
    alone = embed(parse_listings(ads[3:4]), load_config(preset="fast"))
    assert alone.filter(like="_embedding_").iloc[0].equals(table.filter(like="_embedding_").iloc[3])


def test_plain_columns_have_no_embeddings_and_a_model_brings_its_reader():
    model = AVM().fit(generate_homes(60).assign(energy_class=["B", "F"] * 30))
    listings = parse_listings(generate_homes(5, seed=1))
    table = embed(listings, model.settings, model)
    assert table.filter(like="embedding").empty
    assert table["energy_efficient_p"].tolist() == model.extract(listings).facts["energy_efficient_p"].tolist()
