"""The one chain that brings a saved state up to date. No other code knows an older format.

A step takes one stage's state to its next version, in place. It sees plain data (dicts, lists, arrays and tables) and
imports no stage, so it stays right however the stages change. A released step is never edited.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]


def tagged(state: State, stage: str, version: int = 1) -> State:
    """Marked as a stage's, unless it is already. Up to 0.2.0 nothing was marked."""
    state.setdefault("_stage", stage)
    state.setdefault("_version", version)
    return state


def migrated(state: Any) -> Any:
    """An outer stage goes first, as its steps may find stages within it."""
    if isinstance(state, dict) and isinstance(state.get("_version"), int):
        for step in STEPS.get(state.get("_stage", ""), ())[state["_version"] - 1 :]:
            step(state)
            state["_version"] += 1
    for inner in state.values() if isinstance(state, dict) else state if isinstance(state, list) else ():
        if isinstance(inner, dict | list):
            migrated(inner)
    return state


def _rename(state: State, **new_names: str) -> None:
    for old, new in new_names.items():
        state[new] = state.pop(old)


def _pipeline_2(pipeline: State) -> None:
    """Format 2 only added fields. Nothing in a state tells it from format 1, so it passes through here too."""
    pipeline.setdefault("sketches", {})
    pipeline["record"] = {"provenance": None, "held_out": None, "recalibrated_on": []} | pipeline["record"]


def _pipeline_3(pipeline: State) -> None:
    """Into stages, with fields for what had to be read from sentences."""
    _rename(pipeline, reader="extractor", describer="featurizer", valuer="ensemble", ignorance="missingness")
    pipeline["extensions"], pipeline["ensemble"]["market"]["names"] = [], _feature_names(pipeline["featurizer"])
    stages = {
        name: pipeline[name] for name in ("conventions", "extractor", "matcher", "city", "featurizer", "ensemble")
    }
    prose, photos = pipeline["extractor"]["prose"], pipeline["extractor"]["photos"]
    for name, state in (stages | {"entity_head": prose and prose["head"], "photo_heads": photos}).items():
        if state:
            tagged(state, name)
    record, changes = pipeline["record"], pipeline["record"]["changes"]
    record["is_out_of_time"] = record["validation"].startswith("out of time")
    record["unusable_ads"] = int(((changes["field"] == "row") & ~changes["change"].str.contains("no price")).sum())
    # A recalibration of format 1 kept no ids, only its last date.
    kept_no_ids = record["notes"] and not record["recalibrated_on"]
    record["recalibrated_until"] = pipeline["scope"]["last_day"] if kept_no_ids else np.nan
    # Its scope knew no limits but of area and place, and took any home for a comparable.
    pipeline["scope"] |= {"limits": {}, "levels": {}, "unvalued": [], "near_km": np.inf}


def _feature_names(featurizer: State) -> dict[str, str]:
    numeric, levels = featurizer["numeric"], featurizer["levels"]
    flags = [(levels[category]["column"], levels[category]["names"][level]) for category, level in featurizer["flags"]]
    return (
        {name: name for name in numeric}
        | {f"{numeric[column]}: is missing": numeric[column] for column in featurizer["scaler"]["marked"]}
        | {f"{column}: is {level}": column for column, level in flags}
        | {f"{level['column']}: premium": level["column"] for level in levels}
    )


def _conventions_2(conventions: State) -> None:
    conventions["vectors"] = {}


def _conventions_3(conventions: State) -> None:
    conventions |= {"parts": {}, "basis": None, "questions": {}, "widths": {}, "patchy": []}


def _featurizer_2(featurizer: State) -> None:
    _rename(featurizer, atlas="locator")


def _ensemble_2(ensemble: State) -> None:
    """Named members, and the Gaussian process in its usual terms."""
    _rename(ensemble, fits="fold_models")
    ensemble["weights"] = dict(
        zip(("comparables", "trees", "corrected comparables"), ensemble.pop("blend").tolist(), strict=True)
    )
    tagged(ensemble["intervals"], "intervals")
    for model in ensemble["fold_models"]:
        model["encoder"] = fusion = model.pop("fusion")
        afresh = {"corrects": False, "centre": fusion.pop("centre"), "trees": fusion.pop("afresh")}
        correcting = {"corrects": True, "centre": 0.0, "trees": fusion.pop("correcting")}
        model["members"] = {
            "comparables": tagged({}, "kriging"),
            "trees": tagged(afresh, "boosting"),
            "corrected comparables": tagged(correcting, "boosting"),
        }
        _rename(model["process"], anchors="inducing_points", pulls="dual_weights")
        for owner in (model["process"], model["comparables"]["kernel"]):
            _rename(owner, bumps="materns")
            for matern in owner["materns"]:
                matern["nu"] = 0.5 if matern.pop("rough") else 1.5


def _extractor_2(extractor: State) -> None:
    extractor |= {"wording": None, "blind_proxy": None}


def _matcher_2(matcher: State) -> None:
    nobody = matcher["copies"].iloc[:0][["key", "home"]].astype({"key": float})
    matcher |= {"listings": nobody, "are_distinct": False, "blind_to": None}


def _featurizer_3(featurizer: State) -> None:
    """Nothing was ordered, and an area that was too small was set aside in scoring too."""
    featurizer |= {"order": {}, "empties_odd_areas": True}


def _ensemble_3(ensemble: State) -> None:
    """The hedonic layer was one elasticity, and comparables were sought by numbers and coordinates alone."""
    ensemble["market"]["order"] = {}
    for model in ensemble["fold_models"]:
        baseline, comparables = model["baseline"], model["comparables"]
        size = {name: baseline.pop(name) for name in ("elasticity", "usual_log_area")}
        straight = {"knots": np.zeros(1), "heights": np.zeros(1)}
        baseline["hedonic"] = size | {"bend": straight, "curves": [], "premiums": []}
        model["elasticity"] = None
        comparables |= {"apart": np.zeros(len(comparables["kernel"]["categories"])), "fades": False}


# For each stage, the steps from version 1 to 2, from 2 to 3, and so on.
STEPS: dict[str, tuple[Callable[[State], None], ...]] = {
    "pipeline": (_pipeline_2, _pipeline_3),
    "conventions": (_conventions_2, _conventions_3),
    "extractor": (_extractor_2,),
    "matcher": (_matcher_2,),
    "featurizer": (_featurizer_2, _featurizer_3),
    "ensemble": (_ensemble_2, _ensemble_3),
}
