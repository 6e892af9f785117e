"""The whole product, intervals and all, against its rivals."""

import inspect
import json
import re
import time
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from multimodal_avm.bench.fold_data import FoldData, Job, Tables
from multimodal_avm.bench.rivals import DEFAULT, NAMES, CannotRun, Rival, expand, rival, tuned
from multimodal_avm.bench.rivals.base import inner_splits
from multimodal_avm.bench.splits import Skipped
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.evaluate.figures import pit_and_crps
from multimodal_avm.model.intervals import homes_needed
from multimodal_avm.model.pipeline import digest

STUDY, OURS = "comparison", "mavm"
ENOUGH_SCORES = 100

Sources = Mapping[str, Any] | Iterable[Any]
Rivals = dict[str, tuple[Rival, object]]  # each with its name in the catalogue, or else its fingerprint


def load_rivals(given: Sources, config: Config) -> tuple[Rivals, Skipped]:
    """The default rivals, the config's and these, by the names that the tables give them; and those that can't run."""
    rivals: Rivals = {}
    named, unable = _named(given, config), []
    for name, source in named.items() if STUDY in config.backtest.studies else ():
        try:
            model, file = rival(source, config), source.rpartition(":")[0] if isinstance(source, str) else ""
            rivals[name] = model, source if isinstance(source, str) and source in NAMES else fingerprint(model, file)
        except InputError:
            raise
        except Exception as error:
            unable.append((f"the rival {name}", _cause_of(error)))
    return rivals, unable


def fingerprint(model: Any, file: str = "") -> object:
    """A user's model's settings, and the files that define it and its parts. Without them, it never comes again."""
    settings = model.get_params() | {"threads": 1}
    classes = [type(part) for part in (model, *settings.values()) if hasattr(part, "fit")]
    try:
        code = [Path(one).read_bytes() for one in ([file] if file.endswith(".py") else map(inspect.getfile, classes))]
    except (TypeError, OSError):
        return time.time_ns()
    return sorted(settings.items()), code


def jobs(rivals: Rivals, with_findings: bool) -> list[Job]:
    found = [Job(STUDY, OURS, _product, alone=True)]
    for name, (model, origin) in rivals.items():
        run, version = partial(_guarded, name, model, with_findings), digest(with_findings, origin)
        found.append(Job(STUDY, name, run, version, runs_user_code=origin not in NAMES, alone=True))
    return found


def _named(given: Sources, config: Config) -> dict[str, Any]:
    given = [given] if isinstance(given, str) or hasattr(given, "fit") else given
    chosen, unnamed = (dict(given), []) if isinstance(given, Mapping) else ({}, list(given))
    paths = expand([*DEFAULT, *config.backtest.rivals, *(one for one in unnamed if isinstance(one, str))])
    named: dict[str, Any] = {}
    for source in (*paths, *(one for one in unnamed if not isinstance(one, str))):
        kind = re.split("[:.]", source)[-1] if isinstance(source, str) else type(source).__name__
        name = getattr(source, "__name__", kind)
        named[f"{name} {len(named) + 1}" if name in (*named, OURS) else name] = source
    if taken := [name for name in chosen if name in (*named, OURS)]:
        raise InputError(f"two models are called {taken[0]!r}")
    return named | chosen


def _product(data: FoldData) -> Tables:
    start, model = time.process_time(), data.model
    table = model.appraise(data.test_ads, parsed=True).table
    kept = {name: table[name].to_numpy() for name in ("low", "high", "status")}
    values = data.valued(OURS, table["value"].to_numpy(), **kept, seconds=time.process_time() - start)
    return {"values": _with_pit_and_crps(values, model.pipeline.ensemble.intervals.scores, data)}


def _guarded(name: str, model: Rival, with_findings: bool, data: FoldData) -> Tables:
    try:
        return _rival(name, model, with_findings, data)
    except (Exception, SystemExit) as error:
        return _note(name, error)


def _rival(name: str, model: Rival, with_findings: bool, data: FoldData) -> Tables:
    X, X_test = (table.copy() for table in data.rival_tables)
    task, level = data.task, data.config.score.level
    start, y = time.process_time(), task.log_prices
    model = tuned(model, X, y, data.config.backtest.trials)
    scores, fitted = _conformal_scores(model, X, y, level), clone(model).fit(X, y)
    middle = np.asarray(fitted.predict(X_test), float).reshape(len(X_test))
    reach = np.sort(scores)[min(int(np.ceil((len(scores) + 1) * level)), len(scores)) - 1] * _spread(fitted, X_test)
    with np.errstate(over="ignore"):
        amounts = np.exp(np.array([middle, middle - reach, middle + reach]) + task.inflation)
    amounts[:, ~(np.isfinite(amounts) & (amounts > 0)).all(axis=0)] = np.nan
    if np.isnan(amounts).all():
        raise CannotRun("it gave no finite value; it must predict the log price")
    values = data.valued(name, amounts[0], low=amounts[1], high=amounts[2], seconds=time.process_time() - start)
    tables = {"values": _with_pit_and_crps(values, scores, data)}
    if data.config.backtest.trials and model.space():
        settings = {key: model.get_params()[key] for key in model.space()}
        tables["tuned"] = pd.DataFrame({"model": [name], "settings": json.dumps(settings, default=str)})
    return tables | (_findings(name, fitted) if with_findings else {})


def _conformal_scores(model: Rival, X: pd.DataFrame, y: np.ndarray, level: float) -> np.ndarray:
    """Errors on training homes that a fit left out. They give any regressor an interval."""
    scores = np.zeros(0)
    for used, left in inner_splits(X, model.seed):
        if len(scores) < max(ENOUGH_SCORES, homes_needed(level)):
            fitted, others = clone(model).fit(X.iloc[used], y[used]), X.iloc[left]
            scores = np.append(scores, np.abs(np.ravel(fitted.predict(others)) - y[left]) / _spread(fitted, others))
    return np.nan_to_num(scores, nan=np.nanmax(scores, initial=0))


def _spread(fitted: Rival, X: pd.DataFrame) -> np.ndarray | float:
    deviations = fitted.deviations(X)
    return 1.0 if deviations is None else deviations


def _with_pit_and_crps(values: pd.DataFrame, scores: np.ndarray, data: FoldData) -> pd.DataFrame:
    priced = values.assign(price=data.sample.prices[values["ad"]])
    return values.join(pit_and_crps(priced, scores, data.config.score.level))


def _findings(name: str, fitted: Rival) -> Tables:
    try:
        found = fitted.findings()
    except Exception as error:  # its values still stand
        return _note(f"{name}'s own tables", error)
    kinds = {"table": found.tables, "map": found.maps}
    return {f"{kind}|{name}: {caption}": _storable(one) for kind in kinds for caption, one in kinds[kind].items()}


def _note(what: str, error: BaseException) -> Tables:
    return {"notes": pd.DataFrame({"what": [what], "why": _cause_of(error)})}


def _cause_of(error: BaseException) -> str:
    return (str(error) if isinstance(error, CannotRun) else f"{type(error).__name__}: {error}")[:500].rstrip(".")


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index(drop=pd.api.types.is_integer_dtype(table.index)).rename(columns=str)
    return table.astype({name: "str" for name, kind in table.dtypes.items() if kind.kind not in "iufb"})
