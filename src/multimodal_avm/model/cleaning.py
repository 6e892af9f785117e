"""Which training ads teach the model, and a list of everything that was changed on the way."""

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.model.likelihood import spread_of

# A let home, or one with unpermitted works, is still a whole home at a market price. Where there are enough of them the
# flag is a feature, and they teach what it costs. The other flags' prices are not those of a whole home.
LEARNABLE_FLAGS, MIN_FLAGGED = ("sitting_tenant", "unpermitted_works"), 20
GROSS_ERROR = 5  # deviations


def flags_for(deal: str | None) -> dict[str, str]:
    """An ad to let says `let` of itself, and means no tenant."""
    return {flag: meaning for flag, meaning in schema.FLAGS.items() if (flag, deal) != ("sitting_tenant", "rent")}


def untaught_flags(facts: pd.DataFrame, homes: np.ndarray, deal: str | None) -> list[str]:
    """The flags whose homes must not teach a price, gravest first."""

    def is_common(flag: str) -> bool:
        return len(np.unique(homes[facts[flag].fillna(False).to_numpy(bool)])) >= MIN_FLAGGED

    return [flag for flag in flags_for(deal) if not (flag in LEARNABLE_FLAGS and is_common(flag))]


def flagged_out(facts: pd.DataFrame, homes: np.ndarray, deal: str | None) -> pd.Series:
    """For each ad, why it must not teach a price, or ""."""
    reasons = pd.Series("", facts.index, "str")
    for flag in reversed(untaught_flags(facts, homes, deal)):
        is_flagged = facts[flag].fillna(False).to_numpy(bool)
        # A home's other ads may keep quiet about it; only a price on request is the ad's own affair.
        reasons[is_flagged if flag == "price_on_request" else np.isin(homes, homes[is_flagged])] = schema.FLAGS[flag]
    return reasons


def changes_table(*changes: tuple[pd.Series, str, pd.Series | str]) -> pd.DataFrame:
    """From listing ids, a field, and what was done."""
    parts = [pd.DataFrame({"listing_id": ids, "field": field, "change": change}) for ids, field, change in changes]
    return pd.concat(parts, ignore_index=True).astype("str")


def gross_errors(errors: np.ndarray) -> np.ndarray:
    """The prices that the robust losses all but ignore."""
    return np.abs(errors) > GROSS_ERROR * spread_of(errors)
