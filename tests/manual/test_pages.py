import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_reference_is_current():
    for path, text in runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/write_reference.py"


def test_every_link_leads_to_a_file():
    for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
