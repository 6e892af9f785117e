"""One home's comparables as an appraiser lays them out: what each is like, and each adjustment to its price."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.explain.contributions import explainer_of
from multimodal_avm.explain.effects import by_group, in_money
from multimodal_avm.explain.plain import Cell, plain, shown_cell
from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.fold_model import Estimate
from multimodal_avm.model.valuation import Valuation

COLUMNS = ["listing_id", "property_id", "date", "price", "lat", "lon", "area_m2", "km", "likeness", "adjusted_price"]
FUSSINESS = 2


FURTHER_FACTS = 3
USUAL_FACTS = ("property_type", "district", "year_built", "floor", "rooms", "bedrooms", "renovation", "condition")
MAX_AROUND = 1500

_CELLS = ("listing_id", "property_id", "date", "price", "area_m2", "km", "east", "north", "likeness", "adjusted_price")


def most_alike(valuation: Valuation, count: int) -> pd.DataFrame:
    """With their facts. `row` is the subject's, and `home` each one's row in the market, or -1 if it was added.

    `adjusted_price` gives a comparable the subject's traits, place and date.
    """
    features, pipeline, ensemble = valuation.features, valuation.pipeline, valuation.pipeline.ensemble
    shift, overrides = np.sum(list(_shifts(valuation).values()), axis=0), valuation.overrides
    struck, added = (overrides.struck, overrides.added) if overrides else ({}, {})
    prices = pipeline.homes["price"].to_numpy()

    def work(_: int, rows: np.ndarray, estimate: Estimate) -> pd.DataFrame:
        found = estimate.neighbours
        adjusted = (estimate.by_process + shift[rows])[:, None] + found.errors
        # In a large market likeness is mostly nearness, as the process has dealt with the rest. But nobody would
        # offer the mansion next door as a comparable, so one that needs much adjusting counts for less.
        unlike = np.abs(ensemble.market.log_area[found.homes] - features.log_area[rows, None])
        fitness = found.likeness * np.exp(-FUSSINESS * (unlike + np.abs(adjusted - np.log(prices[found.homes]))))
        is_out = ~pipeline.scope.are_comparable(ensemble.market, features[rows], found.homes)
        for position in np.flatnonzero(np.isin(rows, list(struck))):
            is_out[position] |= np.isin(found.homes[position], struck[rows[position]])
        best = np.lexsort((-fitness, is_out))[:, :count]
        at, best = np.arange(len(rows)).repeat(best.shape[1]), best.ravel()
        homes, subject_rows = found.homes[at, best], rows[at]
        km = np.linalg.norm(ensemble.market.place[homes] - features.place[subject_rows], axis=1)
        km[np.isnan(ensemble.market.vagueness[homes] + features.vagueness[subject_rows])] = np.nan
        table = pipeline.homes.iloc[homes].assign(
            row=subject_rows,
            home=homes,
            km=km.round(3),
            likeness=found.likeness[at, best].clip(0, 1).round(3),
            adjusted_price=np.exp(adjusted[at, best]),
        )
        return table[~is_out[at, best]].sort_values("likeness", ascending=False, kind="stable")

    batches = [batch for *_, batch in ensemble.each(features, ensemble.only(valuation.folds), work, valuation.threads)]
    batches += [table.assign(row=row, home=-1) for row, table in added.items()]
    nothing = pipeline.homes[:0].assign(row=0, home=0, km=0.0, likeness=0.0, adjusted_price=0.0)
    return pd.concat(batches or [nothing]).sort_values("row", kind="stable").reset_index(drop=True)


def _shifts(valuation: Valuation) -> dict[str, np.ndarray]:
    """What else a comparable's price is adjusted by: not by an appraiser's choice of comparables."""
    return {name: shift for name, shift in valuation.shifts.items() if name != "correction"}


@dataclass
class Comparable:
    listing_id: str
    property_id: str | None
    date: str | None
    price: float
    area_m2: float | None
    km: float | None
    east: float | None  # km from the subject
    north: float | None
    likeness: float  # from 0 to 1
    adjusted_price: float
    added: bool  # by an appraiser; it then has no adjustments by group
    facts: dict[str, Cell]  # the usual ones, and those behind the largest adjustments
    adjustments: dict[str, float]  # by group, in money, from the price to the adjusted price


def comparables_grid(subject: Valuation, count: int) -> list[Comparable]:
    table = most_alike(subject, count)
    own = table[table["home"] >= 0]
    logs = _adjustments(subject, own).set_axis(own.index)
    money = in_money(by_group(logs), own["adjusted_price"].to_numpy())[1].to_dict("index")
    weighty = [name for name in logs.abs().sum().sort_values(ascending=False).index if name in table]
    further = [name for name in weighty if name not in (*_CELLS, *USUAL_FACTS)][:FURTHER_FACTS]
    return [
        Comparable(
            **{name: plain(row[name]) for name in _CELLS},
            added=row["home"] < 0,
            facts={name: shown_cell(name, row[name]) for name in (*USUAL_FACTS, *further) if pd.notna(row.get(name))},
            adjustments=money.get(position, {}),
        )
        for position, row in table.assign(**_offsets(subject, table)).to_dict("index").items()
    ]


def homes_around(subject: Valuation, km: float) -> list[list[float]]:
    """Where the training homes within `km` lie, east and north of the subject."""
    market = subject.pipeline.ensemble.market
    offsets = market.place[market.vagueness >= 0] - subject.features.place
    near = np.unique(offsets[np.abs(offsets).max(axis=1) <= km].round(3), axis=0)
    return near[:: len(near) // MAX_AROUND + 1].tolist()


def _offsets(subject: Valuation, table: pd.DataFrame) -> dict[str, np.ndarray]:
    places, locator = subject.pipeline.ensemble.market.place[table["home"]], subject.pipeline.featurizer.locator
    if locator:
        places = np.where(table[["home"]] < 0, locator.project(table), places)
    offsets = np.where(table[["km"]].notna(), places - subject.features.place, np.nan).round(4)
    return {"east": offsets[:, 0], "north": offsets[:, 1]}


def _adjustments(subject: Valuation, table: pd.DataFrame) -> pd.DataFrame:
    """In logs: what the process makes of the subject, less what it makes of each comparable."""
    pipeline = subject.pipeline
    fold, homes, explainer = int(subject.folds[0]), table["home"].to_numpy(), explainer_of(pipeline)
    fit, others = pipeline.ensemble.fold_models[fold], pipeline.ensemble.market[homes]

    def logs_of(features: Features, worth: dict[str, np.ndarray]) -> np.ndarray:
        logs = explainer.of_fields(fold, features) + explainer.of_baseline(fold, features)
        return explainer.without_proxy(logs, features) + explainer.ledger.enter(date=np.zeros(len(features)), **worth)

    parts = fit.process.parts(subject.features)
    own = logs_of(subject.features, {name: parts[name] for name in fit.process.directions})
    logs = explainer.ledger.frame(own - logs_of(others, fit.worth(homes)))
    for name, shift in _shifts(subject).items():
        logs[name] = logs.get(name, 0) + shift[0]
    logs["date"] -= pipeline.deflator.at(others.day)
    # What is left is the pull of a comparable's own price on the process, which is nearly all on its own spot.
    left = np.log(table["adjusted_price"] / table["price"]).to_numpy() - logs.to_numpy().sum(1)
    name = "place" if by_group(logs)["location"].any() else "other"
    return logs.assign(**{name: logs.get(name, 0) + left})
