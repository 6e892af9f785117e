"""What is known of every ad of a file at once: its value, facts, doubts and reposts. The queue is drawn from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.avm import AVM
from multimodal_avm.features.inputs import AS_WORDED, PROSE_AREA
from multimodal_avm.link.linker import LEAST_REPORTED, Past, link_records
from multimodal_avm.link.links import overruled
from multimodal_avm.link.records import Records
from multimodal_avm.link.weights import Weights
from multimodal_avm.text.cleaning import fold

KINDS = ("conflict", "unsure", "missing", "price", "repost", "status")
COLUMNS = ["row", "kind", "field", "now", "rival", "money"]
SURE_FROM = 0.9
_MISSING_AS = {"coordinates": "lat", "location": "lat"}
SEARCHED = ("listing_id", "address", "district", "postcode", "source")
Pairs = dict[tuple[int, int], bool]


def doubts_of(appraisal: Appraisal) -> pd.DataFrame:
    """One row a doubt. For a fact, `money` is how far the value would move if the other reading were the right one."""
    values, asking = appraisal.table, np.nan if appraisal.asking is None else appraisal.asking
    value, low, high = (values[name].to_numpy() for name in ("value", "low", "high"))
    rivals = _rival_readings(appraisal)
    rivals = rivals[~np.isnan(value[rivals["row"]])]
    rivals["money"] = value[rivals["row"]] * np.abs(np.expm1(_moves(appraisal, rivals)))
    found = [rivals]
    for name, variances in appraisal.missing.items():
        if (field := _MISSING_AS.get(name, name)) not in appraisal.inputs.embeddings:
            found.append(_where("missing", value * np.expm1(np.sqrt(variances)), field=field))
    found.append(_where("price", np.maximum(low - asking, asking - high)))
    # A conflict of areas and a missing fact are reasons for review too, and are counted above.
    reasons = pd.Series(appraisal.reasons).map(
        lambda all_of: [one for one in all_of if one.code not in ("area_conflict", "missing")]
    )
    is_flagged = (values["status"] == "review") & reasons.astype(bool)
    is_of_area = reasons.map(lambda some: any(reason.field == "area_m2" for reason in some))
    is_mendable = (values["status"] == "rejected") | ((values["status"] == "refused") & is_of_area)
    money = np.where(is_flagged, value * values["fsd"], is_mendable * appraisal.pipeline.homes["price"].median())
    found.append(_where("status", money).assign(now=reasons.to_numpy(object)[money > 0]))
    return pd.concat(found, ignore_index=True).reindex(columns=COLUMNS).astype({"now": object, "rival": object})


def _where(kind: str, money: np.ndarray, field: str = "") -> pd.DataFrame:
    rows = np.flatnonzero(money > 0)
    return pd.DataFrame({"row": rows, "kind": kind, "field": field, "money": money[rows]})


def _rival_readings(appraisal: Appraisal) -> pd.DataFrame:
    """Each conflict's strongest rival, and for a fact that is merely unsure, its absence."""
    claims = appraisal.reading.facts.evidence
    chosen = claims.loc[claims["chosen"], ["row", "field", "value", "confidence"]].rename(columns={"value": "now"})
    conflicts = claims[claims["conflict"]].sort_values("confidence", kind="stable")
    rivals = conflicts.drop_duplicates(["row", "field"], keep="last")
    both = chosen.merge(rivals[["row", "field", "value"]].rename(columns={"value": "rival"}), "left", ["row", "field"])
    both["kind"] = np.where(both["rival"].notna(), "conflict", "unsure")
    return both[both["rival"].notna() | (both["confidence"] < SURE_FROM)].drop(columns="confidence")


def _moves(appraisal: Appraisal, rivals: pd.DataFrame) -> np.ndarray:
    """In logs. The wording, the photos and the energy estimate are held as they are, so nothing is read again."""
    if rivals.empty:
        return np.zeros(0)
    doubted, which = np.unique(rivals["row"], return_inverse=True)
    rows = np.append(rivals["row"], doubted)
    table = appraisal.inputs.table.iloc[rows].reset_index(drop=True)
    for field, at in rivals.groupby("field").indices.items():
        rival = rivals["rival"].iloc[at].astype(table[field].dtype)
        table.loc[at, field] = (rival.fillna(0) if field in schema.FLAGS else rival).to_numpy()
        if field + AS_WORDED in table:
            table.loc[at, field + AS_WORDED] = None
        if field == "area_m2":
            table.loc[at, PROSE_AREA] = 0.0
    logs = appraisal.log_values_if(rows, table)
    return logs[: len(rivals)] - logs[len(rivals) :][which]


@dataclass(frozen=True)
class Survey:
    """Never changed once made, so that pages can read one while the next is being built."""

    ads: pd.DataFrame  # by row: the value's columns, the `fields` as they stand, and `_words` to search
    doubts: pd.DataFrame

    @classmethod
    def of(cls, listings: pd.DataFrame, rows: np.ndarray, fields: list[str], model: AVM) -> tuple[Self, Records]:
        """`listings` are the file's `rows`, with their corrections."""
        appraisal = model.appraise(listings, parsed=True)
        reading, doubts = appraisal.reading, doubts_of(appraisal)
        values = appraisal.table[["value", "status", "reason"]].assign(reasons=pd.Series(appraisal.reasons))
        facts = reading.cells.reindex(columns=fields).assign(**reading.facts.table)
        named = zip(
            *(listings[name].fillna("").tolist() for name in SEARCHED if name in listings),
            reading.prose.texts,
            strict=True,
        )
        ads = pd.concat([values.add_prefix("_"), facts], axis=1)
        ads["_words"] = pd.array([fold(" ".join(cells)) for cells in named], "str")
        return cls(ads.set_axis(rows), doubts.assign(row=rows[doubts["row"]])), appraisal.records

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
        linkage = link_records(records, model.settings.link.threshold, Past(weights=model.pipeline.matcher.weights))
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
