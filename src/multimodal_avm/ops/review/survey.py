"""What is known of every ad of a file at once: its value, facts, doubts and reposts. The queue is drawn from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.encoders.runtime import thread_count
from multimodal_avm.link.linker import LEAST_REPORTED, Past, link_records
from multimodal_avm.link.overruled import overruled
from multimodal_avm.link.records import Records
from multimodal_avm.link.weights import Weights
from multimodal_avm.model.valuation import Subjects, value
from multimodal_avm.ops.review.doubts import doubts_of
from multimodal_avm.text.folding import fold

SEARCHED = ("listing_id", "address", "district", "postcode", "source")
Pairs = dict[tuple[int, int], bool]


@dataclass(frozen=True)
class Survey:
    """Never changed once made, so that pages can read one while the next is being built."""

    ads: pd.DataFrame  # by row: the value's columns, the `fields` as they stand, and `_words` to search
    doubts: pd.DataFrame

    @classmethod
    def of(cls, listings: pd.DataFrame, rows: np.ndarray, fields: list[str], model: AVM) -> tuple[Self, Records]:
        """`listings` are the file's `rows`, with their corrections."""
        trained, subjects = model.trained, Subjects.of(listings, model.trained, model.encoders)
        reading, values = subjects.reading, value(subjects, trained, model.config)
        asking = listings["price"].to_numpy() if "price" in listings else np.full(len(rows), np.nan)
        doubts = doubts_of(subjects, values, asking, trained, thread_count(model.config))
        facts = reading.cells.reindex(columns=fields).assign(**reading.facts.table)
        named = zip(
            *(listings[name].fillna("").tolist() for name in SEARCHED if name in listings),
            reading.prose.texts,
            strict=True,
        )
        ads = pd.concat([values.add_prefix("_"), facts], axis=1)
        ads["_words"] = pd.array([fold(" ".join(cells)) for cells in named], "str")
        return cls(ads.set_axis(rows), doubts.assign(row=rows[doubts["row"]])), subjects.records

    def updated(self, newer: Self) -> Self:
        rows = newer.ads.index
        is_replaced = self.ads.index.isin(rows)
        ads = pd.concat([self.ads[~is_replaced] if is_replaced.any() else self.ads, newer.ads])
        return type(self)(
            ads, pd.concat([self.doubts[~self.doubts["row"].isin(rows)], newer.doubts], ignore_index=True)
        )


@dataclass(frozen=True)
class Reposts:
    rows: np.ndarray  # of the file; all else here is by position among them
    records: Records
    weights: Weights
    matched: np.ndarray  # each ad's home, by the matcher alone
    likely: pd.DataFrame  # one, other, chance: pairs of the file's rows, both ways round
    decided: Pairs  # by the file's rows

    @classmethod
    def of(cls, rows: np.ndarray, records: Records, model: AVM) -> Self:
        linkage = link_records(records, model.config.link.threshold, Past(weights=model.trained.matcher.weights))
        kept = linkage.chances >= LEAST_REPORTED
        one, other = (rows[linkage.leaders[side[kept]]] for side in (linkage.left, linkage.right))
        pairs = {
            "one": np.append(one, other),
            "other": np.append(other, one),
            "chance": np.tile(linkage.chances[kept], 2),
        }
        return cls(rows, records, linkage.scorer.weights, linkage.homes, pd.DataFrame(pairs), {})

    def after(self, decided: Pairs) -> Self:
        return self if decided == self.decided else replace(self, decided=decided)

    @cached_property
    def homes(self) -> pd.Series:
        """By the file's row, with people's decisions."""
        position = pd.Index(self.rows)
        held = {pair: same for pair, same in self.decided.items() if pair[0] in position and pair[1] in position}
        pairs = {(position.get_loc(one), position.get_loc(other)): same for (one, other), same in held.items()}
        return pd.Series(overruled(self.matched, pairs, self.records, self.weights), self.rows)

    def others(self, row: int) -> pd.DataFrame:
        """By row: the ads that are, or may be, the same home, with `same`, `chance` and whether it is `decided`."""
        homes, likely = self.homes, self.likely[self.likely["one"] == row].set_index("other")["chance"]
        said = [one + other - row for one, other in self.decided if row in (one, other)]
        rows = pd.Index([*said, *homes.index[homes == homes[row]], *likely.sort_values(ascending=False).index])
        rows = rows[rows.isin(homes.index) & (rows != row)].unique()
        return pd.DataFrame(
            {"same": homes[rows] == homes[row], "chance": likely.reindex(rows), "decided": rows.isin(said)}
        )

    def doubts(self, values: pd.Series) -> pd.DataFrame:
        """Undecided pairs that are neither sure nor unlikely. The money is the gap between their values."""
        pairs = self.likely[self.likely["chance"].between(0.2, 0.9)]
        ends = pd.MultiIndex.from_arrays(np.sort(pairs[["one", "other"]].to_numpy(), axis=1).T)
        pairs = pairs[~ends.isin(list(self.decided))] if self.decided else pairs
        gaps = np.abs(values.reindex(pairs["one"]).to_numpy() - values.reindex(pairs["other"]).to_numpy())
        found = pd.DataFrame({"row": pairs["one"], "kind": "repost", "field": "", "money": np.nan_to_num(gaps)})
        return found.sort_values("money").drop_duplicates("row", keep="last")
