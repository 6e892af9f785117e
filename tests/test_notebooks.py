from pathlib import Path

import nbformat
import pytest

from multimodal_avm.config import load_config

ROOT = Path(__file__).parents[1]
LAST_OUTPUTS = {"1-first-valuation": "cod_high", "2-ablation": "plus text", "3-your-own-backbone": "plus photos"}


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_kept_without_outputs_and_runs(path, tmp_path, monkeypatch):
    """In this process, where the libraries are already imported. Its last line shows a table."""
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("multimodal_avm.bench.ablation.ENCODED_ADS", 2)
    *first, last = "\n".join(cell.source for cell in code).splitlines()
    exec("\n".join(first), names := {})
    assert LAST_OUTPUTS[path.stem] in eval(last, names).to_string()


def test_the_recipes_are_valid_settings():
    devices = {path.stem: load_config(path).device for path in (ROOT / "models").glob("*.toml")}
    assert devices == {"cpu": "cpu", "cpu-tuned": "cpu", "gpu": "cuda"}
