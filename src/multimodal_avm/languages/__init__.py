"""One folder a language, named by its code. Each file in it holds the words for one job, and may be absent."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from multimodal_avm.errors import InputError

# Where two languages claim one word, the earlier wins. The others follow by name.
FIRST = ("en", "el", "fr", "es", "pt")


@cache
def folders() -> dict[str, Path]:
    """Ours, and those under `languages/` in the folder that MAVM_EXTENSIONS names."""
    roots = [Path(__file__).parent]
    if extensions := os.environ.get("MAVM_EXTENSIONS"):
        roots.append(Path(extensions, "languages"))
    found = {path.parent.name: path.parent for root in roots for path in sorted(root.glob("*/*.toml"))}
    return {code: found[code] for code in (*FIRST, *found) if code in found}


@cache
def tables(job: str) -> dict[str, dict[str, Any]]:
    """Each language's `JOB.toml`, by its code."""
    paths = {code: folder / f"{job}.toml" for code, folder in folders().items()}
    return {code: _read(path) for code, path in paths.items() if path.is_file()}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a UTF-8 TOML file: {error}") from error
