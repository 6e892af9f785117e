"""Write the reference pages from the code itself: docs/commands.md, docs/python.md and docs/settings.md."""

import inspect
import json
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Any

import typer
from pydantic import BaseModel

import multimodal_avm
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.cli import app
from multimodal_avm.config import Config

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "`scripts/write_reference.py` writes this page."
SHARED_BY = 5  # an option of this many commands is described once


def pages() -> dict[Path, str]:
    return {DOCS / f"{write.__name__}.md": "\n\n".join(write()) + "\n" for write in (commands, python, settings)}


def commands() -> Iterator[str]:
    found = dict(leaves(typer.main.get_command(app), "mavm"))
    options = [row for command in found.values() for row in option_rows(command)]
    shared = [row for row in dict.fromkeys(options) if options.count(row) >= SHARED_BY]
    yield f"# Commands\n\n`mavm COMMAND --help` says the same. Logs go to standard error. {GENERATED}"
    yield table(["Shared option", "Meaning"], shared)
    for name, command in found.items():
        arguments = [(one.metavar or one.name).upper() for one in command.params if one.param_type_name == "argument"]
        yield f"## {' '.join([name, *arguments])}\n\n{inspect.cleandoc(command.help)}"
        rows = option_rows(command)
        if own := [row for row in rows if row not in shared]:
            yield table(["Option", "Meaning"], own)
        if also := [row[0].split()[0].rstrip("`") + "`" for row in rows if row in shared]:
            yield f"Shared options: {', '.join(also)}."


def leaves(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from leaves(inner, f"{name} {word}")


def option_rows(command: Any) -> list[tuple[str, str]]:
    context = typer.Context(command)
    records = [one.get_help_record(context) for one in command.params if one.param_type_name == "option"]
    return [(f"`{usage}`", meaning) for usage, meaning in filter(None, records)]


def python() -> Iterator[str]:
    yield f"# Python\n\nThese are all the public names of `multimodal_avm`, which also has a `__version__`. {GENERATED}"
    for name in multimodal_avm.__all__:
        public = getattr(multimodal_avm, name)
        if public is Config:
            yield f"## Config\n\n{described(public)}\n\n[Settings](settings.md) lists them all."
            continue
        yield f"## {name}\n\n`{name}{signature(public)}`\n\n{described(public)}"
        if inspect.isclass(public):
            yield members(public)
    yield f"## What `AVM.appraise` returns\n\n{described(Appraisal)}"
    yield members(Appraisal)


def described(public: Any) -> str:
    """A docstring in numpy's style, as Markdown."""
    text, _, example = inspect.getdoc(public).partition("\n\nExamples\n--------\n")
    text, _, parameters = text.partition("\n\nParameters\n----------\n")
    found = re.findall(r"^(\S[^:\n]*) : .*\n((?: .*\n?)+)", parameters, re.MULTILINE)
    rows = [(", ".join(f"`{name}`" for name in names.split(", ")), meaning) for names, meaning in found]
    parts = text, rows and table(["Parameter", "Meaning"], rows), example and f"```pycon\n{example}\n```"
    return "\n\n".join(filter(None, parts))


def members(kind: type) -> str:
    """The methods and properties that the class itself describes."""
    found = {key: getattr(kind, key) for key, one in vars(kind).items() if key[0] != "_" and is_member(one)}
    rows = [(f"`{key}{signature(one) if callable(one) else ''}`", inspect.getdoc(one)) for key, one in found.items()]
    return table(["Name", "Gives or does"], [row for row in rows if row[1]])


def is_member(one: Any) -> bool:
    return isinstance(one, FunctionType | classmethod | property | cached_property)


def signature(function: Any) -> str:
    """Names and defaults: the types are long, and an editor shows them."""
    found = inspect.signature(function).parameters
    plain = [one.replace(annotation=one.empty) for name, one in found.items() if name != "self"]
    return str(inspect.Signature(plain))


def settings() -> Iterator[str]:
    yield (
        "# Settings\n\n`--config FILE` reads these from TOML, and a command's own options override them. "
        f"Unknown keys are errors.\n{GENERATED}"
    )
    yield keys_of(Config())
    for name, section in Config():
        if isinstance(section, BaseModel):
            yield f"## [{name}]\n\n{keys_of(section)}"


def keys_of(section: BaseModel) -> str:
    rows = [
        (f"`{name}`", "" if value is None else f"`{json.dumps(value)}`", type(section).model_fields[name].description)
        for name, value in section
        if not isinstance(value, BaseModel)
    ]
    return table(["Key", "Default", "Meaning"], rows)


def table(header: list[str], rows: list) -> str:
    lines = [[" ".join((cell or "").split()).replace("|", "\\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
