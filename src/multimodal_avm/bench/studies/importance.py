"""Grouped permutation importance: how much the error grows when a group of inputs is shuffled among the test homes."""

import numpy as np
import pandas as pd

from multimodal_avm.bench.trial import FoldData, Job, Tables
from multimodal_avm.explain.groups import group_of
from multimodal_avm.features.inputs import OFF_THE_MAP, VAGUENESS, Inputs
from multimodal_avm.model.fold_model import at_most

STUDY, UNSHUFFLED = "importance", "unshuffled"
HOMES, REPEATS = 1000, 3


def jobs() -> list[Job]:
    return [Job(STUDY, "shuffles", _shuffles)]


def _shuffles(trial: FoldData) -> Tables:
    fit, random = trial.whole, np.random.default_rng(trial.config.seed)
    rows = at_most(HOMES, len(trial.fold.test), random)
    homes, featurizer = trial.task.test.take(rows), fit.pipeline.featurizer
    groups = {group_of(name) for name in (*featurizer.numeric, *featurizer.categorical)}
    groups |= {group_of(name) for name in featurizer.centrings} | ({"location"} if featurizer.locator else set())
    groups |= {"market_date"} if "date" in homes.table and homes.table["date"].nunique() > 1 else set()
    others = [homes.take(random.permutation(len(rows))) for _ in range(REPEATS)]
    shuffled = [
        trial.valued(group, fit.values(_swapped(homes, other, group)), rows, against=UNSHUFFLED)
        for group in sorted(groups)
        for other in others
    ]
    return {"values": pd.concat([trial.valued(UNSHUFFLED, fit.values(homes), rows, against=""), *shuffled])}


def _swapped(homes: Inputs, others: Inputs, group: str) -> Inputs:
    """A group's columns move together, so that no home gets a mix that can't exist."""
    of_group = [name for name in homes.table if group_of("lat" if name in (VAGUENESS, OFF_THE_MAP) else name) == group]
    table = homes.table.assign(**{name: others.table[name] for name in of_group})
    embeddings = {name: (others if group_of(name) == group else homes).embeddings[name] for name in homes.embeddings}
    return Inputs(table, (others if group == "wording" else homes).texts, embeddings)
