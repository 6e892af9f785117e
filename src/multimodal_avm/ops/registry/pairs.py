"""Two models' values of the same ads, and which of those ads are a fair test of both."""

import numpy as np
import pandas as pd

from multimodal_avm.avm import AVM
from multimodal_avm.evaluate.subgroups import TRAITS
from multimodal_avm.model.trained import Trained
from multimodal_avm.ops.outcomes import FAR_OFF, as_learned, prices_of

SIDES = ("champion", "challenger")
OTHER_HOME = np.log(1.25)  # between the areas of two ads with one id: files often number their rows from 1


def paired(models: tuple[AVM, AVM], listings: tuple[pd.DataFrame, pd.DataFrame]) -> pd.DataFrame:
    """One row an ad. Each of SIDES gets the same ads, as it reads them."""
    ads = listings[0].reset_index(drop=True)
    pairs = ads[[name for name in ("listing_id", "date", *TRAITS) if name in ads]].assign(price=prices_of(ads))
    pairs.attrs, pairs["learned"] = {}, False
    for side, model, own in zip(SIDES, models, listings, strict=True):
        values = as_learned(model).value(own)
        pairs[[f"{side}_{name}" for name in ("value", "low", "high")]] = values[["value", "low", "high"]]
        pairs[f"{side}_level"], pairs[f"{side}_home"] = model.config.score.level, values["property_id"]
        pairs["learned"] |= values["seen_in_training"] | _named_in(model.trained, ads)
    return pairs


def fair(pairs: pd.DataFrame) -> pd.DataFrame:
    """The latest ad of each home that neither model learned from, if it has a market price and either values it."""
    learned = pairs["learned"].to_numpy(bool, copy=True)
    for side in SIDES:  # a repost may be known by its twin alone
        learned |= pairs[f"{side}_home"].isin(pairs[f"{side}_home"][learned]).to_numpy()
    off = np.log(pairs[[f"{side}_value" for side in SIDES]].div(pairs["price"], axis=0)).abs().min(axis=1)
    kept = pairs[~learned & (off < FAR_OFF)]
    kept = kept.sort_values([name for name in ("date", "listing_id", "price") if name in kept], na_position="first")
    return kept.drop_duplicates("champion_home", keep="last").reset_index(drop=True)


def _named_in(trained: Trained, ads: pd.DataFrame) -> np.ndarray:
    """What the matcher can miss: a training ad that was rewritten under its id, and a recalibration's ads."""
    rows = trained.positions[trained.ads["home"].to_numpy()]
    taught = trained.ads[rows >= 0].assign(area_m2=trained.homes["area_m2"].to_numpy()[rows[rows >= 0]])
    areas = taught.drop_duplicates("listing_id").set_index("listing_id")["area_m2"]
    apart = np.abs(np.log(ads["listing_id"].map(areas).astype(float) / ads.get("area_m2", np.nan))) > OTHER_HOME
    named = (ads["listing_id"].isin(areas.index) & ~apart) | ads["listing_id"].isin(trained.record.recalibrated_on)
    if trained.record.notes and not trained.record.recalibrated_on and "date" in ads:
        # A recalibration of format 1 kept no ids, only its last date.
        named |= ads["date"].dt.floor("D") <= pd.to_datetime(trained.scope.last_day, unit="D")
    return named.to_numpy()
