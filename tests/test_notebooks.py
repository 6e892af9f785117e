from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from multimodal_avm.config import load_config

ROOT = Path(__file__).parents[1]
LAST_OUTPUTS = {"1-first-valuation": "cod_high", "2-ablation": "plus text", "3-your-own-backbone": "plus photos"}


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_kept_without_outputs_and_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    NotebookClient(notebook, timeout=900, startup_timeout=300).execute(cwd=tmp_path)
    assert LAST_OUTPUTS[path.stem] in code[-1].outputs[-1].data["text/plain"]


def test_the_recipes_are_valid_settings():
    devices = {path.stem: load_config(path).device for path in (ROOT / "models").glob("*.toml")}
    assert devices == {"cpu": "cpu", "cpu-tuned": "cpu", "gpu": "cuda"}
