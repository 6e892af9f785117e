"""Saves a tree of dataclasses as plain files, and loads it back.

Loading has three steps: the files become plain data, `migrations` brings that up to date, and only then are objects
built. Building follows the type annotations, never a name in the file, so a folder can't make us run code. Fields may
be JSON values, dataclasses, pydantic models, lists, tuples, dicts with text keys, optionals, unions of stages, numeric
arrays, sparse matrices, data frames, `Document`s and `Regressor`s.
"""

import dataclasses
import json
import os
import types
import typing
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from pyarrow import parquet
from pydantic import BaseModel
from safetensors.numpy import load_file, save
from scipy import sparse

from multimodal_avm.errors import InputError
from multimodal_avm.migrations import migrated, tagged

STATE = "state.json"
ARRAYS = "arrays.safetensors"
_SPARSE_PARTS = ("data", "indices", "indptr")


class Stage(NamedTuple):
    """A class that has one as its `STAGE` owns its saved state, and that of the plain dataclasses within it.

    To rename, add or remove any of their fields, raise the version and add the step to `migrations`.
    """

    name: str
    version: int


class Document(str):
    """Text that is kept in a file of its own, such as a LightGBM model."""


class Regressor(Protocol):
    """A user's own model. It is kept by skops, which builds no object of a type that is not trusted."""

    def fit(self, X: Any, y: Any, **options: Any) -> Any: ...

    def predict(self, X: Any) -> Any: ...


def dump(value: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, np.ndarray] = {}
    state = _flatten(value, "", folder, arrays)
    (folder / ARRAYS).write_bytes(save(arrays))
    (folder / STATE).write_text(json.dumps(state, ensure_ascii=False), encoding="utf-8")


def restore[T](kind: type[T], folder: Path) -> T:
    state = json.loads((folder / STATE).read_text(encoding="utf-8"))
    parts: dict[str, Any] = load_file(folder / ARRAYS) | {path.name: path for path in folder.iterdir()}
    stage = getattr(kind, "STAGE", None)
    state = _gathered(state, [], parts)
    return _rebuild(kind, migrated(tagged(state, stage.name) if stage else state))


def _flatten(value: Any, place: str, folder: Path, arrays: dict[str, np.ndarray]) -> Any:
    """What JSON can't hold is set aside, under the name of its place in the tree."""

    def inner(item: Any, key: object) -> Any:
        return _flatten(item, f"{place}.{key}".lstrip("."), folder, arrays)

    if isinstance(value, Document):
        (folder / f"{place}.txt").write_text(value, encoding="utf-8", newline="")
        return f"{place}.txt"
    if isinstance(value, pd.DataFrame):
        value.to_parquet(folder / f"{place}.parquet")
        return f"{place}.parquet"
    if isinstance(value, np.ndarray):
        arrays[place] = np.asarray(value, order="C")
        return place
    if sparse.issparse(value):
        return {"shape": value.shape} | {part: inner(getattr(value.tocsr(), part), part) for part in _SPARSE_PARTS}
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not hasattr(value, "get_params"):
        state = {f.name: inner(getattr(value, f.name), f.name) for f in dataclasses.fields(value) if f.init}
        return tagged(state, *value.STAGE) if hasattr(value, "STAGE") else state
    if isinstance(value, dict):
        # Keys can be users' column names, so file names use their position.
        return {key: inner(item, position) for position, (key, item) in enumerate(value.items())}
    if isinstance(value, list | tuple):
        return [item if type(item) is str else inner(item, position) for position, item in enumerate(value)]
    if hasattr(value, "predict"):
        import skops.io

        skops.io.dump(value, folder / f"{place}.skops")
        _trusted_types(folder / f"{place}.skops")  # or the folder would never open
        return f"{place}.skops"
    return value.item() if isinstance(value, np.generic) else value


def _gathered(state: Any, place: list[tuple[str, str]], parts: dict[str, Any]) -> Any:
    """With what was set aside put back. Each step of the `place` is a key and its position."""
    if isinstance(state, dict):
        return {key: _gathered(item, [*place, (key, str(at))], parts) for at, (key, item) in enumerate(state.items())}
    if isinstance(state, list):
        if all(isinstance(item, str) and item not in parts for item in state):
            return state  # a vocabulary, which is long
        return [_gathered(item, [*place, (str(at), "")], parts) for at, item in enumerate(state)]
    if not (isinstance(state, str) and state in parts):
        return state
    part, steps = parts[state], state.split(".")
    ending = steps.pop() if isinstance(part, Path) else ""
    if len(steps) != len(place) or any(step not in names for step, names in zip(steps, place, strict=True)):
        return state  # a user's word that happens to name another place
    if ending == "parquet":
        return parquet.ParquetFile(part).read().to_pandas()  # pandas would import pyarrow.dataset
    return Document(part.read_text(encoding="utf-8")) if ending == "txt" else part


_hints = cache(typing.get_type_hints)


def _rebuild(hint: Any, state: Any) -> Any:
    if state is None or hint in (str, float, int, bool):
        return state
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (types.UnionType, typing.Union):
        stages = {part.STAGE.name: part for part in parts if hasattr(part, "STAGE")}
        return _rebuild(stages[state["_stage"]] if len(stages) > 1 else parts[0], state)
    if kind in (sparse.csr_array, sparse.csr_matrix):
        return kind(tuple(state[part] for part in _SPARSE_PARTS), shape=state["shape"])
    if kind is dict:
        return {key: _rebuild(parts[1], item) for key, item in state.items()}
    if kind is list or (kind is tuple and parts[-1] is Ellipsis):
        return kind(_rebuild(parts[0], item) for item in state)
    if kind is tuple:
        return tuple(_rebuild(part, item) for part, item in zip(parts, state, strict=True))
    if kind is Regressor:
        import skops.io

        return skops.io.load(state, trusted=_trusted_types(state))
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind.model_validate(state)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        if hasattr(kind, "STAGE") and (found := Stage(state.pop("_stage"), state.pop("_version"))) != kind.STAGE:
            raise InputError(f"a newer version wrote its {found.name}, in format {found.version}; upgrade")
        return kind(**{name: _rebuild(_hints(kind)[name], item) for name, item in state.items()})
    return state


def _trusted_types(path: Path) -> list[str]:
    """Those in the file that skops does not vouch for. The user must, as a folder can't vouch for itself."""
    import skops.io

    needed = skops.io.get_untrusted_types(file=path)
    if set(needed) - {name.strip() for name in os.environ.get("MAVM_TRUST", "").split(",")}:
        raise InputError(
            "a member of the model holds types that are not trusted by default. If you trust them, set "
            f"MAVM_TRUST={','.join(needed)} wherever the model is saved or opened"
        )
    return needed
