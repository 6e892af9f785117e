"""The result of the one scoring call, `AVM.appraise`. Each part of it is worked out when it is first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from multimodal_avm.errors import InputError
from multimodal_avm.explain.comparables import COLUMNS, most_alike
from multimodal_avm.explain.effects import by_input, column_effects, money_effects
from multimodal_avm.explain.explanation import Explanation, explanation, with_experiments
from multimodal_avm.frames import numbers_in, table_from, text_column
from multimodal_avm.link import find_homes
from multimodal_avm.link.linker import property_ids
from multimodal_avm.model.valuation import Valuation

if TYPE_CHECKING:
    import shap

COMPARABLES = 5


@dataclass(repr=False)
class Appraisal(Valuation):
    """All that a model can say of some ads. Its tables have the ads' own index."""

    index: pd.Index | None = None
    asking: np.ndarray | None = None  # the ads' own prices, which are only ever shown

    def __repr__(self) -> str:
        return f"<Appraisal of {len(self):,} ads by the model {self.pipeline.version}>"

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each ad's status, value and interval. Reposts among these ads share a `property_id`."""
        threshold, weights = self.encoders.config.link.threshold, self.pipeline.matcher.weights
        homes = find_homes(self.reading.listings, self.records, weights, threshold)
        ids = shared_ids(pd.Series(self.columns["property_id"]), homes)
        return self._indexed(table_from(self.columns | {"property_id": ids}, len(self)))

    @cached_property
    def column_effects(self) -> pd.DataFrame:
        """Each input column's effect on the log value."""
        return self._indexed(column_effects(self))

    @cached_property
    def effects(self) -> pd.DataFrame:
        """`base_value`, and for each group `effect_NAME` in money and `percent_NAME`. They add up to the value."""
        return money_effects(self.column_effects, self.value)

    def comparables(self, count: int = COMPARABLES) -> pd.DataFrame:
        """For each ad that gets a value (`subject_id`), the most alike training homes and their adjusted prices."""
        table = most_alike(self, count)
        table = table[~np.isnan(self.value[table["row"]])]
        rows, table = table["row"].to_numpy(int), table[COLUMNS]
        table.insert(0, "subject_id", self.reading.listings["listing_id"].array[rows])
        return table.set_axis(rows if self.index is None else self.index[rows])

    def quantiles(self, shares: Sequence[float]) -> pd.DataFrame:
        """A column for each share: the value at 0.5, and elsewhere an end of the interval that leaves that much out."""
        if not all(0 < share < 1 for share in shares):
            raise InputError(f"quantiles lie between 0 and 1, unlike some of {list(shares)}")
        ends = {level: self.interval(level) for level in {round(abs(2 * share - 1), 9) for share in shares} - {0}}
        ends[0] = self.value[:, None].repeat(2, axis=1)
        return self._indexed(pd.DataFrame({s: ends[round(abs(2 * s - 1), 9)][:, int(s > 0.5)] for s in shares}))

    def shap_values(self) -> "shap.Explanation":
        """The inputs' effects on the log value, for shap's plots. An ad with no value has no base."""
        import shap

        logs = by_input(self.column_effects)
        cells = self.inputs.table.reindex(columns=logs.columns)
        return shap.Explanation(
            values=logs.to_numpy(),
            base_values=np.log(self.value) - logs.to_numpy().sum(axis=1),
            data=numbers_in(cells.select_dtypes(float), logs.columns),
            display_data=cells.to_numpy(object),
            feature_names=logs.columns.tolist(),
        )

    def explanation(self, experiments: bool = True, count: int = COMPARABLES) -> Explanation:
        """Of a single ad. Its `experiments` (each sentence, each photo and the what-ifs) take seconds."""
        if len(self) != 1:
            raise InputError(f"a report is on one ad, and the frame holds {len(self):,}")
        found = explanation(self, None if self.asking is None else self.asking[0], count)
        return with_experiments(found, self) if experiments else found

    def _indexed(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if self.index is None else table.set_axis(self.index)


def shared_ids(known: pd.Series, homes: np.ndarray) -> pd.Series:
    """Reposts take the id of a trained home among them, or else that of their own cluster."""
    distinct, home = np.unique(homes, return_inverse=True)
    ids, seen = property_ids(distinct).to_numpy(object), np.flatnonzero(~known.array.isna())[::-1]
    theirs = known.to_numpy(object)[seen]
    ids[home[seen]] = theirs
    ids = ids[home]
    ids[seen] = theirs
    return text_column(ids)
