"""Brings a model's index and intervals up to date with newer ads, without training it again."""

from dataclasses import replace

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.ingest import choose_market, source_of
from multimodal_avm.link import link_listings
from multimodal_avm.model.ensemble import NEW
from multimodal_avm.model.flags import flagged_out
from multimodal_avm.model.index import Adjustment, MarketIndex, shrunk
from multimodal_avm.model.intervals import ConformalIntervals, scores_of
from multimodal_avm.model.kernel import spread_of, trust_from
from multimodal_avm.model.pipeline import ValuationPipeline, digest
from multimodal_avm.model.scope import REFUSED, verdicts
from multimodal_avm.model.valuation import Valuation

MIN_HOMES = 30
ENOUGH_SCORES = 400  # fewer new ones are topped up with old


def recalibrate(pipeline: ValuationPipeline, listings: pd.DataFrame, encoders: Encoders) -> ValuationPipeline:
    """It starts from the model as trained, so a second recalibration replaces the first."""
    config, scope, ensemble = encoders.config, pipeline.scope, pipeline.ensemble
    market = {name: getattr(scope, name) or getattr(config.read, name) for name in ("deal", "currency")}
    config = config.model_copy(update={"read": config.read.model_copy(update=market)})
    ads = listings[choose_market(listings, config).left_out == ""].reset_index(drop=True)
    valuation = Valuation.of(ads, pipeline, encoders, config.score)
    rows = _usable(valuation, ads, config)
    if len(rows) < MIN_HOMES:
        source = source_of(listings)
        raise InputError(
            f"{source}: recalibration needs {MIN_HOMES} priced homes that the model can value, not {len(rows)}"
        )

    homes = valuation.features[rows]
    middles, spreads = (part[rows] for part in valuation.predicted[:2])
    errors = np.log(ads["price"].to_numpy()[rows]) - pipeline.deflator.at(homes.day) - middles
    index = _index(pipeline, homes.day, errors)
    left = errors - Adjustment(index).at(homes.day, homes.zone)
    adjustment = Adjustment(index, _by_zone(homes.zone, left))
    scores = scores_of(errors - adjustment.at(homes.day, homes.zone), spreads)
    adjustment.zone_widths = _by_zone(homes.zone, np.log(scores + 0.5) - np.log(scores + 0.5).mean())
    scores /= adjustment.widening(homes.zone)[:, 0]
    old = np.random.default_rng(config.seed).permutation(ensemble.intervals.scores)[
        : max(0, ENOUGH_SCORES - len(scores))
    ]

    note = (
        f"Recalibrated on {len(rows):,} homes on {pd.Timestamp.now('UTC'):%Y-%m-%d}; "
        f"their prices were {np.expm1(np.median(errors)):+.1%} from the values as trained."
    )
    return replace(
        pipeline,
        ensemble=replace(
            ensemble, intervals=ConformalIntervals(ensemble.intervals.shape, np.concatenate([scores, old]), None)
        ),
        adjustment=adjustment,
        scope=replace(scope, last_day=float(np.fmax(scope.last_day, pd.Series(homes.day).max()))),
        record=replace(
            pipeline.record, notes=[note], recalibrated_on=ads["listing_id"].tolist(), recalibrated_until=np.nan
        ),
        version=digest(pipeline.version, errors),
    )


def _usable(valuation: Valuation, ads: pd.DataFrame, config: Config) -> np.ndarray:
    """One ad a home, the latest, among those that the model would value and whose price is an ordinary one."""
    reading, scope = valuation.reading, valuation.pipeline.scope
    homes = link_listings(ads, reading.prose.texts, reading.photo_results, config).homes
    gravity = verdicts(list(scope.objections(reading, valuation.inputs, valuation.features)), len(ads))[0]
    rows = np.flatnonzero((gravity < REFUSED) & (flagged_out(reading.facts.table, homes, scope.deal) == ""))
    rows = rows[np.argsort(-valuation.features.day[rows], kind="stable")]
    return rows[np.unique(homes[rows], return_index=True)[1]]


def _index(pipeline: ValuationPipeline, days: np.ndarray, errors: np.ndarray) -> MarketIndex:
    """How the errors run through time. Up to the end of training they average zero, as the fits have that part."""
    last_day = pipeline.ensemble.fold_models[NEW].baseline.index.last_day
    weights = _trust(errors)
    index = MarketIndex.flat()
    index.levels += np.average(errors, weights=weights)
    if np.mean(days > last_day) < 0.5:  # not later ads, or not dated: all dates move alike
        return index
    smooth = MarketIndex.fit(days, errors, weights)
    knots = np.unique(np.append(smooth.days, smooth.first_day))
    knots = knots[knots >= smooth.first_day]
    levels = index.levels + smooth.at(knots, np.full(len(knots), -1))
    later = knots > last_day
    return replace(
        index, days=np.append(last_day, knots[later]), levels=np.append(0, levels[later]), first_day=last_day
    )


def _by_zone(zones: np.ndarray, values: np.ndarray) -> np.ndarray:
    known = zones >= 0
    weights = (_trust(values) / (np.average(values**2, weights=_trust(values)) + 1e-9))[known]
    return shrunk(np.bincount(zones[known], weights * values[known]), np.bincount(zones[known], weights))


def _trust(values: np.ndarray) -> np.ndarray:
    off_centre = values - np.median(values)
    return trust_from(off_centre / spread_of(off_centre))
