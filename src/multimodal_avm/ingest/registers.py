"""What sets a register of sales apart from ads: closed prices, shares and rights, and lots that are no homes."""

import re

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.ingest.cells import Cells
from multimodal_avm.ingest.conventions import conventions_of
from multimodal_avm.ingest.headers import words_of
from multimodal_avm.ingest.words import patterns

NOT_STATED = "not stated"

_STATES, _RIGHTS, _NOT_HOMES = (patterns(f"cells.{table}") for table in ("states", "rights", "not_homes"))
_WHOLE_SHARE = re.compile(r"(?:100|1)(?:[.,]0+)? ?%?|(\d+) ?/ ?\1")


def basis_of(listings: pd.DataFrame, deal: str | None, config: Config) -> str:
    """`asking`, `sales`, `rents` or `not stated`."""
    return "rents" if deal == "rent" else config.model.basis or conventions_of(listings).basis or NOT_STATED


def state_of(cell: str) -> str | None:
    """`asking` if a status says that the home is on offer, and `sales` if that it is sold."""
    return _first(_STATES, cell)


def right_of(cell: str) -> str | None:
    """`whole` or `partial`."""
    return _first(_RIGHTS, cell)


def kind_of_lot(cell: str) -> str | None:
    """`land`, `garage`, `storage`, `commercial` or `building`; None for a home."""
    return _first(_NOT_HOMES, cell)


def _first(table: dict[str, str], cell: str) -> str | None:
    words = words_of(cell[:100])
    return next((key for key, opening in table.items() if re.match(opening, words)), None)


def is_whole_share(cell: str) -> bool:
    return bool(_WHOLE_SHARE.fullmatch(cell))


def partial_ownership(share: pd.Series | None, right: pd.Series | None) -> pd.Series:
    """`true` if either column says that less than the whole is sold, and `false` if all say that it is."""
    answers = []
    if share is not None:
        answers.append(Cells.of(share).map(lambda cell: "false" if is_whole_share(cell) else "true"))
    if right is not None:
        answers.append(
            Cells.of(right).map(lambda cell: {"whole": "false", "partial": "true"}.get(right_of(cell) or ""))
        )
    return answers[0].where(answers[0] == answers[-1]).mask((answers[0] == "true") | (answers[-1] == "true"), "true")


def other_lots(listings: pd.DataFrame) -> np.ndarray:
    """The rows that are no home, unless nearly all are: then they are the market."""
    if "property_type" not in listings:
        return np.zeros(len(listings), bool)
    kinds = Cells.of(listings["property_type"])
    is_blank = ~kinds.filled & (listings["area_m2"].isna().to_numpy() if "area_m2" in listings else False)
    others = kinds.map(kind_of_lot).notna().to_numpy() | is_blank
    return others & (others.mean() < 0.9)


def shared_prices(listings: pd.DataFrame) -> np.ndarray:
    """The rows of deeds that sell several lots, and give each the price of them all.

    Lots of one deed have one price and date, and the same cell in a column that tells most rows apart: a deed's number,
    or a place. Twin flats do too, so the price must also suit the sum of their areas better than the largest.
    """
    found = np.zeros(len(listings), bool)
    if "area_m2" not in listings:
        return found
    sales = pd.DataFrame(listings).reset_index(drop=True).dropna(subset=["price", "area_m2"])
    usual, sale = (sales["price"] / sales["area_m2"]).median(), [name for name in ("price", "date") if name in sales]
    is_repeat = sales.duplicated(sale, keep=False)
    for name in sales.columns.difference([*sale, *schema.FACTS, *schema.PROSE]) if is_repeat.any() else ():
        if sales[name].dtype == object or sales[name].nunique() < 0.2 * len(sales):
            continue
        lots = sales[is_repeat].dropna(subset=name)
        areas = lots.groupby([name, *sale], dropna=False)["area_m2"]
        total, largest = areas.transform("sum"), areas.transform("max")
        # Where a column's repeats nearly all share their price it numbers the deeds, and lots that differ are proof.
        is_deed = sales.duplicated([name, *sale]).sum() > 0.9 * sales[name].dropna().duplicated().sum()
        if is_deed or name in schema.PLACE:
            suits_the_sum = (total > largest) & (lots["price"] > usual * np.sqrt(total * largest))
            found[
                lots.index[suits_the_sum | (is_deed & (name not in schema.PLACE) & (areas.transform("min") < largest))]
            ] = True
    return found
