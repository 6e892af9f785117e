"""What may be wrong with each ad's reading, and how much money it could move."""

from dataclasses import replace

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.features.inputs import AS_WORDED, PROSE_AREA, Inputs
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects

KINDS = ("conflict", "unsure", "missing", "price", "repost", "status")
COLUMNS = ["row", "kind", "field", "now", "rival", "money"]
SURE_FROM = 0.9
_MISSING_AS = {"coordinates": "lat", "location": "lat"}


def doubts_of(
    subjects: Subjects, values: pd.DataFrame, asking: np.ndarray, trained: Trained, threads: int
) -> pd.DataFrame:
    """One row a doubt. For a fact, `money` is how far the value would move if the other reading were the right one."""
    value, low, high = (values[name].to_numpy() for name in ("value", "low", "high"))
    rivals = _rival_readings(subjects)
    rivals = rivals[~np.isnan(value[rivals["row"]])]
    rivals["money"] = value[rivals["row"]] * np.abs(np.expm1(_moves(subjects, rivals, trained, threads)))
    found = [rivals]
    for name, variances in trained.ignorance.of(subjects.inputs).items():
        if (field := _MISSING_AS.get(name, name)) not in subjects.inputs.embeddings:
            found.append(_where("missing", value * np.expm1(np.sqrt(variances)), field=field))
    found.append(_where("price", np.maximum(low - asking, asking - high)))
    # A conflict of areas and a missing fact are reasons for review too, and are counted above.
    reasons = values["reason"].str.replace(
        r"(area_m2: the prose says|too little is known: no) [^;]*(; )?", "", regex=True
    )
    is_flagged = (values["status"] == "review") & (reasons != "")
    is_mendable = (values["status"] == "rejected") | ((values["status"] == "refused") & reasons.str.contains("area_m2"))
    money = np.where(is_flagged, value * values["fsd"], is_mendable * trained.homes["price"].median())
    found.append(_where("status", money).assign(now=reasons.to_numpy(object)[money > 0]))
    return pd.concat(found, ignore_index=True).reindex(columns=COLUMNS).astype({"now": object, "rival": object})


def _where(kind: str, money: np.ndarray, field: str = "") -> pd.DataFrame:
    rows = np.flatnonzero(money > 0)
    return pd.DataFrame({"row": rows, "kind": kind, "field": field, "money": money[rows]})


def _rival_readings(subjects: Subjects) -> pd.DataFrame:
    """Each conflict's strongest rival, and for a fact that is merely unsure, its absence."""
    claims = subjects.reading.facts.evidence
    chosen = claims.loc[claims["chosen"], ["row", "field", "value", "confidence"]].rename(columns={"value": "now"})
    rivals = (
        claims[claims["conflict"]]
        .sort_values("confidence", kind="stable")
        .drop_duplicates(["row", "field"], keep="last")
    )
    both = chosen.merge(rivals[["row", "field", "value"]].rename(columns={"value": "rival"}), "left", ["row", "field"])
    both["kind"] = np.where(both["rival"].notna(), "conflict", "unsure")
    return both[both["rival"].notna() | (both["confidence"] < SURE_FROM)].drop(columns="confidence")


def _moves(subjects: Subjects, rivals: pd.DataFrame, trained: Trained, threads: int) -> np.ndarray:
    """In logs. The wording, the photos and the energy estimate are held as they are, so nothing is read again."""
    if rivals.empty:
        return np.zeros(0)
    doubted, which = np.unique(rivals["row"], return_inverse=True)
    rows = np.append(rivals["row"], doubted)
    table = subjects.inputs.table.iloc[rows].reset_index(drop=True)
    for field, at in rivals.groupby("field").indices.items():
        rival = rivals["rival"].iloc[at].astype(table[field].dtype)
        table.loc[at, field] = (rival.fillna(0) if field in schema.FLAGS else rival).to_numpy()
        if field + AS_WORDED in table:
            table.loc[at, field + AS_WORDED] = None
        if field == "area_m2":
            table.loc[at, PROSE_AREA] = 0.0
    fields_only = replace(trained.describer, ngrams=[], centrings={})
    homes = replace(fields_only.apply(Inputs(table, [], {})), vectors=subjects.features[rows].vectors)
    logs = trained.valuer.log_prices(homes, subjects.folds[rows], threads)[0]
    logs += sum(trained.discounts.of(table, subjects.numbers[rows])[0].values())
    return logs[: len(rivals)] - logs[len(rivals) :][which]
