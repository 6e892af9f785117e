"""Which inputs run from worse to better. The hedonic layer reads them, and the flexible members are blind to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise, product

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.facts.energy import are_greek
from multimodal_avm.features.encodings import MIN_GAPS, Levels, key_of
from multimodal_avm.features.inputs import AS_WORDED, SOURCE
from multimodal_avm.text import read_wording
from multimodal_avm.text.masking.energy import energy_class

# For each column, `rising`, `falling`, or its values from the worst to the best.
Orders = Mapping[str, str | Sequence[str]]
# Some levels together, each as its column and its code.
Case = list[tuple[int, int]]

SIGNS = {"rising": 1, "falling": -1}
UNKNOWN = -1  # as a level's code


@dataclass
class Ordering:
    """By position in `Features`."""

    numbers: list[tuple[int, int]] = field(default_factory=list)  # a column, and 1 if more is better or else -1
    categories: list[tuple[int, int]] = field(default_factory=list)  # a column, and how many levels it has
    steps: list[tuple[Case, Case]] = field(default_factory=list)  # each a worse case and a better one
    averaged: list[int] = field(default_factory=list)  # the categories in which an unknown is worth the average

    @classmethod
    def of(cls, orders: Orders, numeric: list[str], levels: list[Levels], codes: dict[str, np.ndarray]) -> "Ordering":
        """A source has no order, but its price level is a premium too, so that it is never taken for anything else."""
        columns = {one.column: position for position, one in enumerate(levels)}
        owned = [name for name in columns if name.removesuffix(AS_WORDED) in (*orders, SOURCE)]
        known = [name for name in orders if name in columns and (codes[name] == UNKNOWN).sum() < MIN_GAPS]
        return cls(
            [(position, SIGNS[str(orders[name])]) for position, name in enumerate(numeric) if name in orders],
            [(columns[name], len(levels[columns[name]].names)) for name in owned],
            [step for name in owned if name in orders for step in _steps(name, levels, columns)],
            [columns[name] for name in (SOURCE, *known) if name in columns and name + AS_WORDED not in columns],
        )

    def visible(self, numbers: int, categories: int) -> tuple[np.ndarray, np.ndarray]:
        """Which of so many columns of numbers and of categories the flexible members may see."""
        masks = np.ones(numbers, bool), np.ones(categories, bool)
        for mask, owned in zip(masks, (self.numbers, self.categories), strict=True):
            mask[[column for column, _ in owned]] = False
        return masks


def scale_of(column: str, order: str | Sequence[str], cells: pd.Series) -> list[str]:
    """An ordered column's values from the worst to the best. It is empty for one that holds numbers."""
    if not isinstance(order, str):
        return list(order)
    if column == "energy_class":
        rising = [*reversed(schema.GREEK_ENERGY_SCALE if are_greek(cells) else schema.LATIN_ENERGY_SCALE)]
    elif cells.dtype != float:
        raise InputError(f"`model.monotone`: {column!r} holds words, so list its values from the worst to the best")
    elif column in schema.YES_OR_NO or cells.nunique() == 1:
        rising = [key_of(column, value) for value in sorted({0.0, 1.0, *cells.dropna()})]
    else:
        rising = []
    return rising[:: SIGNS[order]]


def levels_of(column: str, table: pd.DataFrame, scales: dict[str, list[str]]) -> Levels:
    """An ordered column gets its whole scale, so that a level that training never had still has its place."""
    fact = column.removesuffix(AS_WORDED)
    if not (scale := scales.get(fact)):
        return Levels.fit(column, table[column])
    ranked = Levels(fact, [key_of(fact, name) for name in scale], _other_scale(scale) if fact == "energy_class" else {})
    if column == fact:
        return ranked
    # A wording that is its level's only one, or the level's own name, says no more than the level.
    wordings = Levels.fit(column, table[column]).names
    codes, as_named = _codes_read(ranked, wordings), ranked.codes(pd.Series(wordings))
    telling = (code < 0 or (codes.count(code) > 1 and named < 0) for code, named in zip(codes, as_named, strict=True))
    return Levels(column, list(compress(wordings, telling)))


def _other_scale(scale: list[str]) -> dict[str, str]:
    """Each energy class as the market's own scale has it. Greek and Latin capitals look alike."""
    classes, is_greek = (*schema.GREEK_ENERGY_SCALE, *schema.LATIN_ENERGY_SCALE), schema.GREEK_ENERGY_SCALE[-1] in scale
    own = schema.GREEK_ENERGY_SCALE if is_greek else schema.LATIN_ENERGY_SCALE
    same = {name: own[classes.index(energy_class(name, is_greek) or name) % len(own)] for name in classes}
    return {key_of("", name): key_of("", ours) for name, ours in same.items() if ours in scale}


def _codes_read(fact: Levels, wordings: list[str]) -> list[int]:
    """The level that each of a portal's wordings stands for."""
    read = (read_wording(fact.column, wording).get(fact.column) for wording in wordings)
    return fact.codes(pd.Series([float(one) if isinstance(one, bool) else one for one in read], dtype=object)).tolist()


def _steps(name: str, levels: list[Levels], columns: dict[str, int]) -> list[tuple[Case, Case]]:
    """Each level is worth no less than the one below, however it is worded, and an unknown lies between the ends."""
    column, worded = columns[name], columns.get(name + AS_WORDED)
    cases = [[[(column, code)]] for code in range(len(levels[column].names))]
    if worded is not None:
        for case in (ways[0] for ways in cases):
            case.append((worded, UNKNOWN))
        for wording, code in enumerate(_codes_read(levels[column], levels[worded].names)):
            if code != UNKNOWN:
                cases[code].append([(column, code), (worded, wording)])
    unknown = [[(column, UNKNOWN), *cases[0][0][1:]]]
    pairs = [*pairwise(cases), (cases[0], unknown), (unknown, cases[-1])]
    return [step for worse, better in pairs for step in product(worse, better)]
