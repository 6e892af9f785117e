"""The training homes that a value leans on most, with their prices adjusted to the subject."""

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.model.fit import Estimate
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects, outside_the_fits

COLUMNS = ["listing_id", "property_id", "date", "price", "lat", "lon", "area_m2"]
FUSSINESS = 2


def comparables(subjects: Subjects, count: int, trained: Trained, config: Config) -> pd.DataFrame:
    """`row` is the subject's. `adjusted_price` gives a comparable the subject's traits, place and date."""
    return most_alike(subjects, count, trained, config)[[*COLUMNS, "row", "km", "likeness", "adjusted_price"]]


def most_alike(subjects: Subjects, count: int, trained: Trained, config: Config) -> pd.DataFrame:
    """The same, with their facts and `home`: each one's row in the market, or -1 if an appraiser added it."""
    features, valuer = subjects.features, trained.valuer
    shift, overruling = shifts_of(subjects, trained).to_numpy().sum(1), subjects.overruling
    struck, added = (overruling.struck, overruling.added) if overruling else ({}, {})
    prices = trained.homes["price"].to_numpy()

    def work(fold: int, rows: np.ndarray, estimate: Estimate) -> pd.DataFrame:
        found = estimate.found
        by_process = estimate.members[:, 0] - valuer.fits[fold].summary(estimate, "correction") + shift[rows]
        adjusted = by_process[:, None] + found.errors
        # In a large market likeness is mostly nearness, as the process has dealt with the rest. But nobody would
        # offer the mansion next door as a comparable, so one that needs much adjusting counts for less.
        unlike = np.abs(valuer.market.log_area[found.homes] - features.log_area[rows, None])
        fitness = found.likeness * np.exp(-FUSSINESS * (unlike + np.abs(adjusted - np.log(prices[found.homes]))))
        is_struck = np.zeros(found.homes.shape, bool)
        for position in np.flatnonzero(np.isin(rows, list(struck))):
            is_struck[position] = np.isin(found.homes[position], struck[rows[position]])
        best = np.lexsort((-fitness, is_struck))[:, :count]
        at, best = np.arange(len(rows)).repeat(best.shape[1]), best.ravel()
        homes, subject_rows = found.homes[at, best], rows[at]
        km = np.linalg.norm(valuer.market.place[homes] - features.place[subject_rows], axis=1)
        km[np.isnan(valuer.market.vagueness[homes] + features.vagueness[subject_rows])] = np.nan
        table = trained.homes.iloc[homes].assign(
            row=subject_rows,
            home=homes,
            km=km.round(3),
            likeness=found.likeness[at, best].clip(0, 1).round(3),
            adjusted_price=np.exp(adjusted[at, best]),
        )
        return table[~is_struck[at, best]].sort_values("likeness", ascending=False, kind="stable")

    batches = [batch for _, batch in valuer.each(features, subjects.folds, work, thread_count(config))]
    batches += [table.assign(row=row, home=-1) for row, table in added.items()]
    nothing = trained.homes[:0].assign(row=0, home=0, km=0.0, likeness=0.0, adjusted_price=0.0)
    return pd.concat(batches or [nothing]).sort_values("row", kind="stable").reset_index(drop=True)


def shifts_of(subjects: Subjects, trained: Trained) -> pd.DataFrame:
    """What else a comparable's price is adjusted by: not by an appraiser's choice of comparables."""
    return outside_the_fits(trained, subjects).drop(columns="correction", errors="ignore")
