"""The training homes that a value leans on most, with their prices adjusted to the subject."""

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.model.fit import Estimate
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects, outside_the_fits


def comparables(subjects: Subjects, count: int, trained: Trained, config: Config) -> pd.DataFrame:
    """`row` is the subject's. `adjusted_price` gives a comparable the subject's traits, place and date."""
    return most_alike(subjects, count, trained, config).drop(columns="home")


def most_alike(subjects: Subjects, count: int, trained: Trained, config: Config) -> pd.DataFrame:
    """The same, with `home`: each comparable's row in the market, or -1 for one that an appraiser added."""
    features, valuer = subjects.features, trained.valuer
    shift, overruling = shifts_of(subjects, trained).to_numpy().sum(1), getattr(subjects, "overruling", None)
    struck, added = (overruling.struck, overruling.added) if overruling else ({}, {})

    def work(fold: int, rows: np.ndarray, estimate: Estimate) -> pd.DataFrame:
        found = estimate.found
        is_struck = np.zeros(found.homes.shape, bool)
        for position in np.flatnonzero(np.isin(rows, list(struck))):
            is_struck[position] = np.isin(found.homes[position], struck[rows[position]])
        best = np.lexsort((-found.likeness, is_struck))[:, :count]
        homes, errors, likeness = (np.take_along_axis(a, best, 1) for a in (found.homes, found.errors, found.likeness))
        by_process = estimate.members[:, 0] - valuer.fits[fold].summary(estimate, "correction") + shift[rows]
        km = np.linalg.norm(valuer.market.place[homes] - features.place[rows, None], axis=2)
        km[np.isnan(valuer.market.vagueness[homes] + features.vagueness[rows, None])] = np.nan
        table = trained.homes.iloc[homes.ravel()].reset_index(drop=True)
        return table.assign(
            row=rows.repeat(best.shape[1]),
            home=homes.ravel(),
            km=km.ravel().round(3),
            likeness=likeness.ravel().clip(0, 1).round(3),
            adjusted_price=np.exp(by_process[:, None] + errors).ravel(),
        )[~np.take_along_axis(is_struck, best, 1).ravel()]

    batches = [batch for _, batch in valuer.each(features, subjects.folds, work, thread_count(config))]
    batches += [table.assign(row=row, home=-1) for row, table in added.items()]
    return pd.concat(batches).sort_values("row", kind="stable").reset_index(drop=True)


def shifts_of(subjects: Subjects, trained: Trained) -> pd.DataFrame:
    """What else a comparable's price is adjusted by: not by an appraiser's choice of comparables."""
    return outside_the_fits(trained, subjects).drop(columns="correction", errors="ignore")
