"""The study's folder. Only files that a backtest wrote are ever replaced or removed."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from multimodal_avm.bench.output.formats import latex
from multimodal_avm.bench.results import PER_HOME, Backtest
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import write_table
from multimodal_avm.report.page import write_page

RECORD, REPORT, FITS, TABLES = "backtest.json", "report.html", "fits", "tables"


@dataclass
class Folder:
    path: Path
    written: list[str]  # by earlier studies

    @classmethod
    def checked(cls, path: Path, *inputs: object) -> "Folder":
        """Refuses a folder that holds other work, or one in which an input would be replaced."""
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: a file is there; a backtest writes a folder")
        try:
            written = list(json.loads((path / RECORD).read_text(encoding="utf-8"))["files"])
        except (OSError, ValueError, KeyError, TypeError):
            if path.exists() and any(not entry.name.startswith(".") for entry in path.iterdir()):
                raise InputError(f"{path}: it holds other files; name a new folder or an earlier backtest's") from None
            written = []
        root = path.resolve()
        for given in (Path(one) for one in inputs if isinstance(one, str | Path)):
            if given.resolve().parent == root / TABLES or given.resolve() in [root / f"{n}.csv" for n in PER_HOME]:
                raise InputError(f"{given}: the backtest would replace it; move it, or name another --out")
        return cls(path, [name for name in written if (root / name).resolve().is_relative_to(root)])

    def begin(self) -> Path:
        """Claims the folder, and gives the place for finished jobs."""
        if not (self.path / RECORD).exists():
            write_page(json.dumps({"files": []}), self.path / RECORD)
        return self.path / FITS

    def finish(self, found: Backtest, page: str, record: dict[str, Any]) -> None:
        own = {f"rival-{n}-{_slug(caption)}": table for n, (caption, table) in enumerate(found.findings.items(), 1)}
        files: dict[str, pd.DataFrame | str] = {}
        for name, table in (found.tables | own).items():
            if name in PER_HOME:
                files[f"{name}.csv"] = table
            else:
                files |= {f"{TABLES}/{name}.csv": table, f"{TABLES}/{name}.tex": latex(name, table)}
        files[REPORT] = page
        for name, content in files.items():
            write = write_table if isinstance(content, pd.DataFrame) else write_page
            write(content, self.path / name)
        for stale in set(self.written) - set(files):
            (self.path / stale).unlink(missing_ok=True)
        write_page(json.dumps(record | {"files": list(files)}, indent=2, ensure_ascii=False), self.path / RECORD)


def _slug(caption: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", caption.lower())[:4])[:60]
