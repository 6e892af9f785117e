"""One home's comparables as an appraiser lays them out: what each is like, and each adjustment to its price."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.explain.contributions import explainer_of
from multimodal_avm.explain.effects import by_group, in_money
from multimodal_avm.explain.plain import Cell, plain, shown_cell
from multimodal_avm.explain.worth import worth_of
from multimodal_avm.features.featurizer import Features
from multimodal_avm.model.fold_model import Estimate
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.valuation import Subjects, outside_the_fits

COLUMNS = ["listing_id", "property_id", "date", "price", "lat", "lon", "area_m2"]
FUSSINESS = 2


FURTHER_FACTS = 3
USUAL_FACTS = ("property_type", "district", "year_built", "floor", "rooms", "bedrooms", "renovation", "condition")
MAX_AROUND = 1500

_CELLS = ("listing_id", "property_id", "date", "price", "area_m2", "km", "east", "north", "likeness", "adjusted_price")


def comparables(subjects: Subjects, count: int, trained: ValuationPipeline, config: Config) -> pd.DataFrame:
    """`row` is the subject's. `adjusted_price` gives a comparable the subject's traits, place and date."""
    return most_alike(subjects, count, trained, config)[[*COLUMNS, "row", "km", "likeness", "adjusted_price"]]


def most_alike(subjects: Subjects, count: int, trained: ValuationPipeline, config: Config) -> pd.DataFrame:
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


def shifts_of(subjects: Subjects, trained: ValuationPipeline) -> pd.DataFrame:
    """What else a comparable's price is adjusted by: not by an appraiser's choice of comparables."""
    return outside_the_fits(trained, subjects).drop(columns="correction", errors="ignore")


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


def comparables_grid(subject: Subjects, count: int, trained: ValuationPipeline, config: Config) -> list[Comparable]:
    table = most_alike(subject, count, trained, config)
    own = table[table["home"] >= 0]
    logs = _adjustments(subject, own, trained).set_axis(own.index)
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
        for position, row in table.assign(**_offsets(subject, table, trained)).to_dict("index").items()
    ]


def homes_around(subject: Subjects, trained: ValuationPipeline, km: float) -> list[list[float]]:
    """Where the training homes within `km` lie, east and north of the subject."""
    market = trained.valuer.market
    offsets = market.place[market.vagueness >= 0] - subject.features.place
    near = np.unique(offsets[np.abs(offsets).max(axis=1) <= km].round(3), axis=0)
    return near[:: len(near) // MAX_AROUND + 1].tolist()


def _offsets(subject: Subjects, table: pd.DataFrame, trained: ValuationPipeline) -> dict[str, np.ndarray]:
    places, atlas = trained.valuer.market.place[table["home"]], trained.describer.atlas
    if atlas:
        places = np.where(table[["home"]] < 0, atlas.project(table), places)
    offsets = np.where(table[["km"]].notna(), places - subject.features.place, np.nan).round(4)
    return {"east": offsets[:, 0], "north": offsets[:, 1]}


def _adjustments(subject: Subjects, table: pd.DataFrame, trained: ValuationPipeline) -> pd.DataFrame:
    """In logs: what the process makes of the subject, less what it makes of each comparable."""
    fold, homes, explainer = int(subject.folds[0]), table["home"].to_numpy(), explainer_of(trained)
    fit, others = trained.valuer.fits[fold], trained.valuer.market[homes]

    def logs_of(features: Features, worth: dict[str, np.ndarray]) -> np.ndarray:
        rest = explainer.ledger.enter(area_m2=fit.baseline.size(features), date=fit.baseline.level(features), **worth)
        return explainer.without_proxy(explainer.of_fields(fold, features), features) + rest

    parts = fit.process.parts(subject.features)
    own = logs_of(subject.features, {name: parts[name] for name in fit.process.directions})
    logs = explainer.ledger.frame(own - logs_of(others, worth_of(fit, homes)))
    for name, shift in shifts_of(subject, trained).iloc[0].items():
        logs[name] = logs.get(name, 0) + shift
    logs["date"] -= trained.deflator.at(others.day)
    # What is left is the pull of a comparable's own price on the process, which is nearly all on its own spot.
    left = np.log(table["adjusted_price"] / table["price"]).to_numpy() - logs.to_numpy().sum(1)
    name = "place" if by_group(logs)["location"].any() else "other"
    return logs.assign(**{name: logs.get(name, 0) + left})
