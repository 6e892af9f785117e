"""What a fitted hedonic model shows: its percentage effects with robust errors, and its diagnostics."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

from multimodal_avm.bench.rivals import inference
from multimodal_avm.bench.rivals.contract import Findings
from multimodal_avm.bench.rivals.table import AREA, DEGREES, places_of
from multimodal_avm.text.privacy import redact

if TYPE_CHECKING:
    from multimodal_avm.bench.rivals.hedonic import Hedonic

MIN_CLUSTERS = 10
CONLEY_NEIGHBOURS, CONLEY_SHARE = 200, 0.05
QUARTILES = (25, 50, 75)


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
    """The distance within which the usual home has its nearest 200, or a twentieth of the market."""
    places, placed = places_of(homes)
    count = min(CONLEY_NEIGHBOURS, int(CONLEY_SHARE * placed.sum()))
    if count < 2 or homes[DEGREES].dropna().empty:
        return 0
    sample = places[placed][:: placed.sum() // 1000 + 1]
    return max(float(f"{np.median(KDTree(places[placed]).query(sample, [count])[0]):.2g}"), 0.05)


def _steps(model: "Hedonic") -> Iterator[tuple[str, str, Any, Any]]:
    """Each column, a change in it in words, and its values before and after."""
    design, homes = model.design_, model.homes_
    for column, name in enumerate(design.scaled.columns):
        stated = homes[name].dropna()
        if stated.nunique() == 2:
            low, high = stated.min(), stated.max()
            yield name, "yes against no" if (low, high) == (0, 1) else f"{high:g} against {low:g}", low, high
            continue
        is_logged = name == AREA or not np.isnan(design.scaled.scaler.shifts[column])
        is_whole = bool((stated % 0.25 == 0).all())
        step = 10 if name == "year_built" else 1 if is_whole and stated.std() < 5 else float(f"{stated.std():.1g}")
        for at in np.unique(np.percentile(stated, QUARTILES if column in design.knots else [50], method="lower")):
            if is_logged and at > 0 and (name == AREA or step != 1):
                yield name, f"10% more than {at:.4g}", at, 1.1 * at
            elif at + step <= stated.max():
                yield name, f"{at + step:.4g} against {at:.4g}", at, at + step
            else:
                yield name, f"{at:.4g} against {max(at - step, stated.min()):.4g}", max(at - step, stated.min()), at
    for name, (base, *others) in design.dummies.levels.items():
        yield from ((name, redact(f"{level} against {base}"), base, level) for level in others)


def _effects(model: "Hedonic", covariances: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each step is made to a home of median numbers, so that splines and transformations read in plain units."""
    steps, design = list(_steps(model)), model.design_
    usual = model.homes_.iloc[[0] * (2 * len(steps))].reset_index(drop=True)
    usual[design.scaled.columns] = model.homes_[design.scaled.columns].median().to_numpy()
    for row, (name, _, before, after) in enumerate(steps):
        usual.loc[[2 * row, 2 * row + 1], name] = [before, after]
    regressors = model.regressors(usual) if steps else np.zeros((0, len(model.slopes_)))
    contrasts = regressors[1::2] - regressors[::2]
    effects = contrasts @ model.slopes_
    variances = {kind: ((contrasts @ matrix) * contrasts).sum(axis=1).clip(0) for kind, matrix in covariances.items()}
    variance = list(variances.values())[-1]
    reach = stats.norm.ppf(0.975) * np.sqrt(variance)
    table = pd.DataFrame([step[:2] for step in steps], columns=["column", "change"]).assign(
        effect_percent=inference.kennedy(effects, variance),
        low_percent=100 * np.expm1(effects - reach),
        high_percent=100 * np.expm1(effects + reach),
        log_effect=effects,
        **{f"{kind}_error": np.sqrt(variance) for kind, variance in variances.items()},
    )
    # A column that the zones or other columns already hold has no effect of its own.
    return table[contrasts.any(axis=1)].reset_index(drop=True)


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
        rows.append(("Reach of the Conley errors, km", km))
    return pd.DataFrame([(*row, np.nan)[:3] for row in rows], columns=["figure", "value", "p_value"])
