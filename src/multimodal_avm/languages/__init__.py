"""One folder a language, named by its code. Each file in it holds the words for one job, and may be absent.

The folder that MAVM_EXTENSIONS names adds to these files, and to `facts.toml`. docs/extending.md describes them all.
"""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from multimodal_avm.errors import InputError

Table = dict[str, Any]

# Where two languages claim one word, the earlier wins. The others follow by name.
FIRST = ("en", "el", "fr", "es", "pt", "ru", "it", "de")

_OURS = Path(__file__).parent
# What parts the words in each job's lists. An extension lengthens such a list, and replaces any other text.
_SEPARATORS = {"masking": " ", "wording": " ", "rules": "\n", "columns": ",", "cells": ","}
_NO_LISTS = {"rules": ("columns", "letters", "script")}


def _extension_files(folder: Path) -> dict[str, bytes]:
    if not folder.is_dir():
        raise InputError(f"MAVM_EXTENSIONS: {folder} is not a folder")
    known = sorted({path.name for path in _OURS.glob("*/*.toml")})
    paths = sorted(folder.glob("languages/**/*.toml"))
    for path in paths:
        if path.name not in known or path.parents[1] != folder / "languages":
            raise InputError(f"{path}: a language's files are in languages/CODE/, and are {', '.join(known)}")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in (*folder.glob("facts.toml"), *paths)}


EXTENSIONS = Path(os.environ.get("MAVM_EXTENSIONS", ""))
# By their paths within that folder. They are read once, so that a process never mixes two versions of them.
EXTENSION_FILES = _extension_files(EXTENSIONS) if os.environ.get("MAVM_EXTENSIONS") else {}


@cache
def tables(job: str) -> dict[str, Table]:
    """Each language's `JOB.toml`, by its code."""
    found = dict(shipped(job))
    for code, table in added(job).items():
        found[code] = merged(found.get(code, {}), table, _SEPARATORS.get(job, ""), _NO_LISTS.get(job, ()))
    return {code: found[code] for code in (*FIRST, *found) if code in found}


@cache
def shipped(job: str) -> dict[str, Table]:
    """The package's part of `tables`."""
    return {path.parent.name: parsed(path.read_bytes(), path) for path in sorted(_OURS.glob(f"*/{job}.toml"))}


@cache
def added(job: str) -> dict[str, Table]:
    """The extensions' part of `tables`."""
    names = (name for name in EXTENSION_FILES if Path(name).match(f"languages/*/{job}.toml"))
    return {Path(name).parent.name: parsed(EXTENSION_FILES[name], EXTENSIONS / name) for name in names}


def added_path(code: str, job: str) -> Path:
    return EXTENSIONS / "languages" / code / f"{job}.toml"


def merged(under: Table, over: Table, separator: str = "", replaced: tuple[str, ...] = ()) -> Table:
    """Both tables, at every depth. Text in both is joined if there is a `separator`, but under the keys `replaced`."""
    both = under | over
    for key in under.keys() & over.keys():
        first, second, between = under[key], over[key], "" if key in replaced else separator
        if isinstance(first, dict) and isinstance(second, dict):
            both[key] = merged(first, second, between)
        elif isinstance(first, list) and isinstance(second, list):
            both[key] = first + second
        elif isinstance(first, str) and isinstance(second, str) and between:
            both[key] = first + between + second
    return both


def parsed(content: bytes, path: Path) -> Table:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a UTF-8 TOML file: {error}") from error


def validated[Shape](table: Table, shape: type[Shape], path: Path | str) -> Shape:
    """The table as that type, or an error that names every wrong key."""
    try:
        return TypeAdapter(shape).validate_python(table)
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_described, error.errors()))}") from error


def _described(fault: Any) -> str:
    key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "extra_forbidden":
        return f"unknown key `{key}`"
    return f"`{key}`: {fault['msg'].removeprefix('Value error, ')}"
