from importlib import import_module
from pathlib import Path
from types import FunctionType

import pytest
import typer

import multimodal_avm
from multimodal_avm.cli import app
from multimodal_avm.web.audit import routes
from multimodal_avm.web.service.app import OPERATIONS


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    return {case.name.partition(",")[0].partition("?")[0] for case in import_module("benchmark").CASES}


def commands_of(group, name):
    inner = getattr(group, "commands", None)
    return (
        [one for word, command in inner.items() for one in commands_of(command, f"{name} {word}")] if inner else [name]
    )


def test_every_command_is_timed(jobs):
    timed = {job.partition(" --")[0] for job in jobs}
    assert set(commands_of(typer.main.get_command(app), "mavm")) - timed == {"mavm serve"}  # it is timed by its routes


def test_every_public_call_is_timed(jobs):
    own = vars(multimodal_avm.AVM).items()
    methods = [f"AVM.{name}" for name, one in own if name[0] != "_" and isinstance(one, FunctionType | classmethod)]
    functions = [name for name in multimodal_avm.__all__ if name.islower()]
    assert {f"python {name}" for name in (*methods, *functions)} <= jobs


def test_every_route_is_timed(jobs):
    paths = {
        f"http audit {min(route.methods)} {route.path.format(row='ROW', number=0)}" for route in routes.router.routes
    }
    assert paths | {f"http serve POST /{operation}" for operation in OPERATIONS} <= jobs
