"""Saves a tree of dataclasses as plain files, and loads it back.

Loading follows the type annotations, never a name in the file, so a folder can't make us run code. Fields may be JSON
values, dataclasses, pydantic models, lists, tuples, dicts with text keys, optionals, numeric arrays, sparse matrices,
data frames and `Document`s.
"""

import dataclasses
import json
import types
import typing
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pyarrow import parquet
from pydantic import BaseModel
from safetensors.numpy import load_file, save
from scipy import sparse

T = TypeVar("T")

STATE = "state.json"
ARRAYS = "arrays.safetensors"
_SPARSE_PARTS = ("data", "indices", "indptr")


class Document(str):
    """Text that is kept in a file of its own, such as a LightGBM model."""


def dump(value: Any, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    arrays: dict[str, np.ndarray] = {}
    state = _flatten(value, "", folder, arrays)
    (folder / ARRAYS).write_bytes(save(arrays))
    (folder / STATE).write_text(json.dumps(state, ensure_ascii=False), encoding="utf-8")


def restore(kind: type[T], folder: Path) -> T:
    state = json.loads((folder / STATE).read_text(encoding="utf-8"))
    return _rebuild(kind, state, folder, load_file(folder / ARRAYS))


def _flatten(value: Any, place: str, folder: Path, arrays: dict[str, np.ndarray]) -> Any:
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
    if dataclasses.is_dataclass(value):
        return {f.name: inner(getattr(value, f.name), f.name) for f in dataclasses.fields(value) if f.init}
    if isinstance(value, dict):
        # Keys can be users' column names, so file names use their position.
        return {key: inner(item, position) for position, (key, item) in enumerate(value.items())}
    if isinstance(value, list | tuple):
        return [item if type(item) is str else inner(item, position) for position, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


_hints = cache(typing.get_type_hints)


def _rebuild(hint: Any, state: Any, folder: Path, arrays: dict[str, np.ndarray]) -> Any:
    if state is None or hint in (str, float, int, bool):
        return state
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)

    def inner(item_hint: Any, item: Any) -> Any:
        return _rebuild(item_hint, item, folder, arrays)

    if kind in (types.UnionType, typing.Union):
        return inner(parts[0], state)
    if kind is Document:
        return Document((folder / Path(state).name).read_text(encoding="utf-8"))
    if kind is pd.DataFrame:
        return parquet.ParquetFile(folder / Path(state).name).read().to_pandas()  # pandas would import pyarrow.dataset
    if kind is np.ndarray:
        return arrays[state]
    if kind in (sparse.csr_array, sparse.csr_matrix):
        return kind(tuple(arrays[state[part]] for part in _SPARSE_PARTS), shape=state["shape"])
    if kind is dict:
        return {key: inner(parts[1], item) for key, item in state.items()}
    if kind is list or (kind is tuple and parts[-1] is Ellipsis):
        return kind(inner(parts[0], item) for item in state)
    if kind is tuple:
        return tuple(inner(part, item) for part, item in zip(parts, state, strict=True))
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind.model_validate(state)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**{name: inner(_hints(kind)[name], item) for name, item in state.items()})
    return state
