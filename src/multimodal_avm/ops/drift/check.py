"""The whole check of a file of ads against a model."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.avm import AVM
from multimodal_avm.model.cleaning import flags_for
from multimodal_avm.model.output import values_table
from multimodal_avm.model.scope import STATUSES
from multimodal_avm.model.trained import Trained
from multimodal_avm.model.valuation import Subjects
from multimodal_avm.ops.drift.advice import Advice, advise
from multimodal_avm.ops.drift.inputs import input_shifts
from multimodal_avm.ops.drift.prices import OTHER_ALARMS, Prices, price_checks
from multimodal_avm.ops.drift.shifts import Shift
from multimodal_avm.ops.outcomes import MAX_ADS, as_learned, prices_of, sample_rows

MANY_LOST = 0.15  # of the ads, beyond the share that training itself left out


@dataclass
class Drift:
    drifted: bool
    advice: Advice
    reasons: list[str]
    model_version: str
    checked_at: str
    ads: int  # in the file
    statuses: dict[str, int]  # of those that were checked
    homes: int  # whose inputs were compared
    seen_in_training: int
    inputs: list[Shift]
    prices: Prices | None


def check_drift(avm: AVM, listings: pd.DataFrame, ignored: Collection[str] = ()) -> Drift:
    """`listings` were read with the model's conventions. `ignored` names inputs that are known to move."""
    avm, ads = as_learned(avm), listings.iloc[sample_rows(listings, MAX_ADS)].reset_index(drop=True)
    trained = avm.trained
    subjects = Subjects.of(ads, trained, avm.encoders)
    values = values_table(subjects, trained, avm.config)
    homes = values.join(ads.reindex(columns=["district", "postcode", "lat", "lon", "date"]))
    homes = homes.assign(price=prices_of(ads), date=pd.to_datetime(homes["date"]))[_are_ordinary(subjects, trained)]
    homes = homes[homes["status"] != "rejected"].sort_values(["date", "listing_id"], na_position="first")

    # Reposts would pass for more evidence than they are.
    rows = np.sort(homes.drop_duplicates("property_id", keep="last").index)
    shifts = input_shifts(subjects, rows, trained, ignored) if len(rows) else []
    priced = homes.dropna(subset="price").drop_duplicates("property_id", keep="last")
    prices = price_checks(priced, trained, avm.config.score.level)
    statuses = {status: int((values["status"] == status).sum()) for status in STATUSES}
    advice, reasons = advise(shifts, prices, _lost(statuses, trained))
    return Drift(
        drifted=advice != "none",
        advice=advice,
        reasons=reasons,
        model_version=trained.version,
        checked_at=f"{pd.Timestamp.now('UTC'):%Y-%m-%dT%H:%M:%SZ}",
        ads=len(listings),
        statuses=statuses,
        homes=len(rows),
        seen_in_training=int(values["seen_in_training"].iloc[rows].sum()),
        inputs=shifts,
        prices=prices,
    )


def _are_ordinary(subjects: Subjects, trained: Trained) -> np.ndarray:
    """Training set aside other deals and currencies, and homes with a flag that it could not learn."""
    listings, scope = subjects.reading.listings, trained.scope
    flags = [flag for flag in flags_for(scope.deal) if flag not in trained.describer.numeric]
    odd = subjects.reading.facts.table[flags].fillna(False).to_numpy(bool).any(axis=1)
    for name, ours in (("deal", scope.deal), ("currency", scope.currency)):
        if ours and name in listings:
            odd |= (listings[name].notna() & (listings[name] != ours)).to_numpy()
    return ~odd


def _lost(statuses: dict[str, int], trained: Trained) -> dict[str, float]:
    ads, record = sum(statuses.values()), trained.record
    left_out = record.changes["change"][record.changes["field"] == "row"]
    usual = (~left_out.str.contains("no price")).sum() / record.ads
    return {
        status: statuses[status] / ads
        for status in ("rejected", "refused")
        if statuses[status] / ads >= usual + MANY_LOST
        and stats.binom.sf(statuses[status] - 1, ads, min(1, usual + MANY_LOST / 3)) < OTHER_ALARMS
    }
