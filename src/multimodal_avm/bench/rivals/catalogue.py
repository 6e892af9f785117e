"""The rivals by name, and a user's own by import path."""

import difflib
import importlib
import pkgutil
import runpy
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sklearn.base import clone

from multimodal_avm.bench.rivals.base import Learner, Rival
from multimodal_avm.bench.rivals.table import CannotRun
from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import has_cuda, thread_count
from multimodal_avm.errors import InputError, MissingExtraError, needs_extra

DEFAULT = ("ols", "comparative")

# Each name's maker, as module:name in this package, and the settings that it then gets.
_MAKERS: dict[str, tuple[str, dict[str, Any]]] = {
    "ols": ("hedonic:Hedonic", {}),
    "ols-box-cox": ("hedonic:Hedonic", {"scale": "box-cox"}),
    "ols-yeo-johnson": ("hedonic:Hedonic", {"scale": "yeo-johnson"}),
    "comparative": ("hedonic:Comparative", {}),
    "sar": ("autoregression:SpatialLag", {}),
    "sem": ("autoregression:SpatialError", {}),
    "lightgbm": ("learners:lightgbm", {}),
    "xgboost": ("learners:xgboost", {}),
    "catboost": ("learners:CatBoost", {}),
    "ngboost": ("learners:NgBoost", {}),
    "tabnet": ("networks:TabNet", {}),
    "stack": ("learners:Stack", {}),
    "attention": ("networks:Attention", {}),
    "m0": ("sintra:GlobalSintra", {}),
    "m1": ("sintra:GlobalSintra", {"zones": "coarse"}),
    "m2": ("sintra:GlobalSintra", {"zones": "fine"}),
    "m3": ("sintra:GlobalSintra", {"territory": True}),
    "m4": ("sintra:LocalSintra", {}),
    "m5": ("sintra:LocalSintra", {"territory": True}),
    "gwr": ("sintra:LocalSintra", {"timed": False}),
    "ols-plain": ("hedonic:PlainHedonic", {}),
    "random-forest": ("learners:random_forest", {}),
    "extra-trees": ("learners:extra_trees", {}),
    "knn": ("learners:nearest_neighbours", {}),
    "adaboost": ("learners:adaboost", {}),
    "mlp": ("learners:perceptron", {}),
    "xgboost-no-open-data": ("learners:xgboost", {"open_data": False}),
    "adaboost-no-open-data": ("learners:adaboost", {"open_data": False}),
    "mlp-no-open-data": ("learners:perceptron", {"open_data": False}),
    "xgboost-rfe": ("learners:xgboost_rfe", {}),
    "location-score": ("learners:LocationScore", {}),
}
NAMES = tuple(_MAKERS)
PAPERS = {
    "thessaloniki": (
        *("ols", "ols-box-cox", "ols-yeo-johnson", "comparative", "sar", "sem", "random-forest"),
        *("lightgbm", "xgboost", "catboost", "ngboost", "tabnet", "stack", "attention"),
    ),
    "sintra": ("m0", "m1", "m2", "m3", "m4", "m5", "gwr"),
    "hong-kong": ("ols", "ols-plain", "random-forest", "extra-trees", "knn"),
    "lisbon": (
        *("xgboost", "random-forest", "adaboost", "mlp", "xgboost-rfe"),
        *("xgboost-no-open-data", "adaboost-no-open-data", "mlp-no-open-data"),
    ),
    "shap-location": ("lightgbm", "location-score"),
    "all": NAMES,
}


def expand(names: Iterable[str]) -> list[str]:
    """Each paper's name gives way to its rivals, and each rival comes once. A name that is nobody's is refused."""
    found = [one for name in names for one in PAPERS.get(name.strip().lower(), [name.strip()])]
    found = [name.lower() if name.lower() in _MAKERS else name for name in found]
    if unknown := [name for name in found if name not in _MAKERS and "." not in name and ":" not in name]:
        close = difflib.get_close_matches(unknown[0].lower(), [*NAMES, *PAPERS], 1)
        hint = f"did you mean {close[0]}?" if close else f"there are {', '.join([*NAMES, *PAPERS])}."
        raise InputError(f"no rival is called {unknown[0]!r}; {hint} Your own is named as module:Name or file.py:Name")
    return list(dict.fromkeys(found))


def rival(source: Any, config: Config | None = None) -> Rival:
    """An unfitted rival from its name, an import path, or a regressor. `CannotRun` says that a library is missing."""
    config = config or Config()
    if isinstance(source, str):
        if len(names := expand([source])) > 1:
            raise InputError(f"{source!r} is a group of rivals: {', '.join(names)}")
        source = names[0]
    made = _ours(source) if isinstance(source, str) and source in _MAKERS else _users(source)
    if not (hasattr(made, "fit") and hasattr(made, "predict")):
        raise InputError(f"a rival needs `fit` and `predict`, and {type(made).__name__} lacks one")
    if not isinstance(made, Rival):
        made = Learner(regressor=made, ranges=getattr(made, "search_space", None))
    device = "cuda" if config.device != "cpu" and has_cuda() else "cpu"
    return clone(made, safe=False).set_params(seed=config.seed, threads=thread_count(config), device=device)


def _ours(name: str) -> Rival:
    maker, settings = _MAKERS[name]
    try:
        with needs_extra("baselines"):
            made = pkgutil.resolve_name(f"{__package__}.{maker}")()
            for library in made.requires:
                importlib.import_module(library)
    except MissingExtraError as error:
        raise CannotRun(str(error)) from error
    return made.set_params(**settings)


def _users(source: Any) -> Any:
    """A class, or a function that makes a regressor, is called."""
    try:
        found = _imported(source) if isinstance(source, str) else source
        return found() if isinstance(found, type) or (callable(found) and not hasattr(found, "fit")) else found
    except ModuleNotFoundError as error:
        is_own = isinstance(source, str) and source.startswith(error.name or "")
        hint = "; a file of your own is named as file.py:Name" if is_own else ""
        raise CannotRun(f"{error.name} is not installed{hint}") from error
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the rival {source} can't be loaded: {type(error).__name__}: {error}") from error


def _imported(path: str) -> Any:
    file, _, attribute = path.rpartition(":")
    if path.endswith(".py"):
        raise InputError(f"the rival {path}: name the regressor in the file too, as {path}:Name")
    if not file.endswith(".py"):
        return pkgutil.resolve_name(path)
    if not Path(file).is_file():
        raise InputError(f"the rival {path}: {file}: no such file")
    if attribute not in (defined := runpy.run_path(file)):
        raise InputError(f"the rival {path}: {file} defines no {attribute!r}")
    return defined[attribute]
