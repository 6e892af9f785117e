"""A trial's evidence: the champion's and the challenger's values of the same ads."""

from pathlib import Path

import pandas as pd
from pyarrow import ArrowException

from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.registry.ledger import Trial

MAX_ADS = 20_000  # priced, and as many again without a price


def read_evidence(registry: Path, trial: Trial) -> pd.DataFrame | None:
    path = registry / trial.evidence
    try:
        return pd.read_parquet(path) if path.is_file() else None
    except ArrowException as error:
        raise InputError(f"{path}: the trial's evidence is damaged; delete it, and the trial starts afresh") from error


def write_evidence(pairs: pd.DataFrame, registry: Path, trial: Trial) -> None:
    with atomic(registry / trial.evidence) as scratch:
        pairs.to_parquet(scratch, index=False)


def add_evidence(new: pd.DataFrame, registry: Path, trial: Trial) -> pd.DataFrame:
    """All of it. An ad that comes again counts once, so a run can be repeated."""
    pairs = pd.concat([read_evidence(registry, trial), new], ignore_index=True)
    pairs = pairs.iloc[pairs["price"].notna().argsort(kind="stable")]
    pairs = pairs.drop_duplicates("listing_id", keep="last")
    pairs = pairs.groupby(pairs["price"].notna()).tail(MAX_ADS).reset_index(drop=True)
    write_evidence(pairs, registry, trial)
    return pairs
