"""What a fitted hedonic model shows: its percentage effects with robust errors, and its diagnostics."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

from multimodal_avm.bench.rivals import inference
from multimodal_avm.bench.rivals.contract import Findings
from multimodal_avm.bench.rivals.contrasts import contrasts_of
from multimodal_avm.bench.rivals.table import DEGREES, places_of
from multimodal_avm.evaluate.significance import moran_of

if TYPE_CHECKING:
    from multimodal_avm.bench.rivals.hedonic import Hedonic

MIN_CLUSTERS = 10
CONLEY_NEIGHBOURS, CONLEY_SHARE = 200, 0.05


def hedonic_findings(model: "Hedonic") -> Findings:
    covariances = _covariances(model)
    return Findings(
        {
            f"Percentage effects, with 95% intervals from the {list(covariances)[-1]} errors": _effects(
                model, covariances
            ),
            "Diagnostics": _diagnostics(model),
        }
    )


def _covariances(model: "Hedonic") -> dict[str, np.ndarray]:
    """Those that the homes allow. The last is the most cautious kind."""
    fit, residuals, homes = model.fit_, model.residuals_, model.homes_
    found = {"robust": inference.clustered(fit.matrix, residuals, fit.freedom, np.arange(len(homes)))}
    if "building_id" in homes:
        codes = pd.factorize(homes["building_id"])[0]
        if len(np.unique(buildings := np.where(codes < 0, -1 - np.arange(len(homes)), codes))) >= MIN_CLUSTERS:
            found["building"] = inference.clustered(fit.matrix, residuals, fit.freedom, buildings)
    if len(model.zones_) >= MIN_CLUSTERS:
        # The zones' own effects cost no degrees of freedom where they are the clusters.
        found["zone"] = inference.clustered(fit.matrix, residuals, len(homes) - len(fit.used) - 1, fit.zones)
    if km := _conley_km(homes):
        degrees = homes[DEGREES].to_numpy(float)
        found["conley"] = inference.conley(fit.matrix, residuals, fit.freedom, degrees, km, tapered=True)
    return found


def _conley_km(homes: pd.DataFrame) -> float:
    """The distance within which the average home has 200 others, or a twentieth of the market.

    It is taken from all homes' pairs together, so that a dense centre can't make their number grow with the square.
    """
    places, placed = places_of(homes)
    count = min(CONLEY_NEIGHBOURS, int(CONLEY_SHARE * placed.sum()))
    if count < 2 or homes[DEGREES].dropna().empty:
        return 0
    distances = KDTree(places[placed]).query(places[placed][:: placed.sum() // 300 + 1], 10 * count)[0]
    return max(float(f"{np.quantile(distances, 0.1):.2g}"), 0.05)


def _effects(model: "Hedonic", covariances: dict[str, np.ndarray]) -> pd.DataFrame:
    steps, contrasts = contrasts_of(model.design_, model.fit_.used, model.homes_)
    effects = contrasts @ model.slopes_
    variances = {kind: ((contrasts @ matrix) * contrasts).sum(axis=1).clip(0) for kind, matrix in covariances.items()}
    variance = list(variances.values())[-1]
    reach = stats.norm.ppf(0.975) * np.sqrt(variance)
    return steps.assign(
        effect_percent=inference.kennedy(effects, variance),
        low_percent=100 * np.expm1(effects - reach),
        high_percent=100 * np.expm1(effects + reach),
        log_effect=effects,
        **{f"{kind}_error": np.sqrt(variance) for kind, variance in variances.items()},
    )


def _diagnostics(model: "Hedonic") -> pd.DataFrame:
    fit, residuals, log_prices, homes = model.fit_, model.residuals_, model.log_prices_, model.homes_
    target, power = model.power_.apply(log_prices), type(model.power_)
    explained = 1 - residuals.var() / target.var()
    best = power.likeliest(fit, log_prices, model.power_.shift)
    rows: list[tuple[Any, ...]] = [
        ("Homes", len(homes)),
        ("Regressors", len(fit.used)),
        (f"Zones ({model.zones_})", len(model.zones_)),
        ("Periods", len(model.design_.periods.starts) + 1),
        ("R²", explained),
        ("Adjusted R²", 1 - (1 - explained) * (len(homes) - 1) / fit.freedom),
        ("Breusch–Pagan: the variance is even", *inference.breusch_pagan(fit, residuals)),
        ("RESET: the form is right", *inference.reset(fit, target, residuals)),
        ("The likeliest power of the price", best.power),
    ]
    for name, fixed in (("log", 0), ("plain", 1)):
        ratio = power.of(log_prices, best.shift, fixed).deviance(fit, log_prices) - best.deviance(fit, log_prices)
        rows.append((f"Box–Cox likelihood ratio: the {name} price will do", ratio, stats.chi2.sf(ratio, 1)))
    if km := _conley_km(homes):
        rows.append(
            ("Moran's I: neighbours' residuals are unrelated", *moran_of(residuals, places_of(homes)[0])[["i", "p"]])
        )
        rows.append(("Reach of the Conley errors, km", km))
    return pd.DataFrame([(*row, np.nan)[:3] for row in rows], columns=["figure", "value", "p_value"])
