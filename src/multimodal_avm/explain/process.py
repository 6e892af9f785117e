"""Splits the Gaussian process and the comparables' correction of it, by input.

The process is a sum already, but for its kernels over many fields at once: those are split by integrated gradients,
the Shapley value of a smooth function.
"""

from dataclasses import replace

import numpy as np

from multimodal_avm.explain.groups import group_of
from multimodal_avm.explain.ledger import Ledger, shared_out
from multimodal_avm.features.arrays import Features
from multimodal_avm.features.categories import look_up
from multimodal_avm.model.fit import Fit
from multimodal_avm.model.kernel import Bump, coordinates, distances
from multimodal_avm.model.process import Parts, Process

PATH_STEPS = 4
ROWS_AT_A_TIME = 64  # keeps each kernel matrix in the processor's cache


def field_effects(
    process: Process, homes: Features, parts: Parts | None, usual: np.ndarray, ledger: Ledger
) -> np.ndarray:
    """The place's effect is what a usual home would be worth there; the fields account for the rest."""
    parts = parts or replace(process, directions={}).parts(homes)
    starts, ends = np.hstack([np.broadcast_to(usual, homes.numbers.shape), homes.place]), coordinates(homes)
    premiums, at_start, along = (
        look_up(process.premiums, homes.categories),
        np.zeros(len(homes)),
        np.zeros(homes.numbers.shape),
    )
    for bump in process.bumps:
        if not bump.is_place:
            at_start += process.height(bump, starts if bump.scales[-2:].any() else starts[:1])
            along += _integrated_gradients(process, bump, starts, ends)
    # What the few steps of the integral miss.
    missed = parts["fields"] - homes.numbers @ process.slopes - premiums.sum(1) - at_start - along.sum(1)
    by_number = (homes.numbers - usual) * process.slopes + along + shared_out(missed, along)
    return ledger.spread(
        np.column_stack([by_number, premiums, parts["place"] + at_start]),
        [*ledger.numbers, *ledger.categories, "place"],
    )


def correction_shares(
    fit: Fit, market: Features, homes: Features, corrections: np.ndarray, usual: np.ndarray, ledger: Ledger
) -> np.ndarray:
    """The correction as the Shapley values of two players, the place and the home's traits.

    The place alone brings the correction that a usual home would get there. The rest needs both, and so is halved.
    The traits' half goes by how far each sets the home apart, as the comparables' kernel measures it.
    """
    names = [*ledger.numbers, *ledger.categories]
    of_place = np.array([group_of(name) == "location" for name in names], bool)
    numbers_of_place, categories_of_place = np.split(of_place, [len(usual)])
    plain = replace(
        homes,
        numbers=np.where(numbers_of_place, homes.numbers, usual).astype(homes.numbers.dtype),
        categories=np.where(categories_of_place, homes.categories, -1),
    )
    is_placed = ~np.isnan(homes.vagueness) | (plain.categories >= 0).any(1) | numbers_of_place.any()
    by_place = is_placed * (corrections + fit.summary(fit.estimate(market, plain), "correction")) / 2

    kernel = fit.comparables.kernel
    relevance = kernel.linear + sum(bump.variance * bump.scales[:-2] ** 2 for bump in kernel.bumps)
    apart = np.hstack(
        [relevance[: len(usual)] * (homes.numbers - usual) ** 2, kernel.categories * (homes.categories >= 0)]
    )
    by_trait = shared_out(corrections - by_place, np.column_stack([apart * ~of_place, np.full(len(homes), 1e-12)]))
    return ledger.spread(by_trait, [*names, "place"]) + ledger.enter(place=by_place)


def _integrated_gradients(process: Process, bump: Bump, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    anchors, total = process.anchors * bump.scales, np.zeros(ends.shape)
    pulled = np.column_stack([anchors, np.ones(len(anchors))]) * process.pulls[:, None]
    for node, weight in zip(*np.polynomial.legendre.leggauss(PATH_STEPS), strict=True):
        points = (starts + (node + 1) / 2 * (ends - starts)) * bump.scales
        for rows in (slice(start, start + ROWS_AT_A_TIME) for start in range(0, len(points), ROWS_AT_A_TIME)):
            distance = distances(points[rows], anchors)
            sums = bump.slope(distance, bump.at(distance)) @ pulled
            total[rows] += weight / 2 * (sums[:, -1:] * points[rows] - sums[:, :-1])
    return (total * bump.scales * (ends - starts))[:, :-2]
