"""Runs a trained booster through LightGBM's C interface.

Its Python package imports scikit-learn and most of SciPy, which takes a second that scoring has no use for.
"""

import ctypes
import runpy
import weakref
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from multimodal_avm.errors import MavmError

_FLOAT64, _ROW_MAJOR, _PLAIN, _ALL_ROUNDS = 1, 1, 0, -1


class Booster:
    def __init__(self, text: str) -> None:
        self._text, self._handle, rounds = text, ctypes.c_void_p(), ctypes.c_int()
        _call("LGBM_BoosterLoadModelFromString", text.encode(), ctypes.byref(rounds), ctypes.byref(self._handle))
        weakref.finalize(self, _library().LGBM_BoosterFree, self._handle).atexit = False

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A copy, or another process, needs a handle of its own."""
        return Booster, (self._text,)

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        matrix, values = np.ascontiguousarray(matrix, np.float64), np.empty(len(matrix))
        given = matrix.ctypes, _FLOAT64, *matrix.shape, _ROW_MAJOR
        wanted = _PLAIN, 0, _ALL_ROUNDS, b"num_threads=1"
        _call("LGBM_BoosterPredictForMat", self._handle, *given, *wanted, ctypes.byref(ctypes.c_int64()), values.ctypes)
        return values


def _call(function: str, *arguments: object) -> None:
    if getattr(_library(), function)(*arguments):
        raise MavmError(f"LightGBM says: {_library().LGBM_GetLastError().decode()}")


@cache
def _library() -> ctypes.CDLL:
    package = find_spec("lightgbm")
    assert package and package.origin
    library = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["_LIB"]
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library
