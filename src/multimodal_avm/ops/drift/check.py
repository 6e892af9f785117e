"""The whole check of a file of ads against a model."""

from collections.abc import Collection
from dataclasses import dataclass, replace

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
    found = drift_in(*valued(avm, listings.iloc[sample_rows(listings, MAX_ADS)]), avm, ignored)
    return replace(found, ads=len(listings))


def valued(avm: AVM, listings: pd.DataFrame) -> tuple[Subjects, pd.DataFrame]:
    """The ads as the model reads them, and each one's value beside its price, date and place."""
    avm, listings = as_learned(avm), listings.reset_index(drop=True)
    subjects = Subjects.of(listings, avm.trained, avm.encoders)
    table = values_table(subjects, avm.trained, avm.config)
    table = table.join(listings.reindex(columns=["district", "postcode", "lat", "lon", "date"]))
    ordinary = _are_ordinary(subjects, avm.trained)
    return subjects, table.assign(price=prices_of(listings), date=pd.to_datetime(table["date"]), ordinary=ordinary)


def drift_in(subjects: Subjects, ads: pd.DataFrame, avm: AVM, ignored: Collection[str] = ()) -> Drift:
    """Of any rows of what `valued` gave."""
    kept = ads[ads["ordinary"] & (ads["status"] != "rejected")].sort_values(["date", "listing_id"], na_position="first")
    # Reposts would pass for more evidence than they are.
    homes, priced = (some.drop_duplicates("property_id", keep="last") for some in (kept, kept.dropna(subset="price")))
    shifts = input_shifts(subjects, homes.index.to_numpy(), avm.trained, ignored) if len(homes) else []
    prices = price_checks(priced, avm.trained, avm.config.score.level)
    statuses = {status: int((ads["status"] == status).sum()) for status in STATUSES}
    advice, reasons = advise(shifts, prices, _lost(statuses, avm.trained))
    return Drift(
        drifted=advice != "none",
        advice=advice,
        reasons=reasons,
        model_version=avm.trained.version,
        checked_at=f"{pd.Timestamp.now('UTC'):%Y-%m-%dT%H:%M:%SZ}",
        ads=len(ads),
        statuses=statuses,
        homes=len(homes),
        seen_in_training=int(homes["seen_in_training"].sum()),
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
