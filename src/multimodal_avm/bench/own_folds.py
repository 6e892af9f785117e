"""The user's own folds, from a table of `listing_id`, `fold` and, if wanted, `role`."""

from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Fold, Split, buildings
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import NOTHING, as_text
from multimodal_avm.ingest.layout import tidy
from multimodal_avm.ingest.tables import read_table

TRAIN, TEST = "train", "test"
MAX_FOLDS = 100


def read_folds(folds: pd.DataFrame | str | Path, listing_ids: pd.Series, config: Config) -> pd.DataFrame:
    """A row for each fold and each ad that is in it, with its role there."""
    source = "the folds" if isinstance(folds, pd.DataFrame) else folds
    table = tidy(folds) if isinstance(folds, pd.DataFrame) else read_table(Path(folds), config.read)
    table = pd.DataFrame(
        {"_".join(str(name).lower().split()): as_text(cells).str.strip() for name, cells in table.items()}
    )
    if lacking := [name for name in ("listing_id", "fold") if name not in table]:
        raise InputError(f"{source}: no column `{lacking[0]}` among {', '.join(map(repr, list(table)[:30]))}")
    table["fold"] = table["fold"].str.normalize("NFKC").str.lower().str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)

    def refuse(wrong: pd.Series, field: str, why: str) -> None:
        if wrong.any():
            row = wrong.to_numpy().argmax()
            raise InputError(f"{source}: row {row + 1}: {field}: {table[field].fillna('').iloc[row]!r} {why}")

    refuse(~table["listing_id"].isin(listing_ids), "listing_id", "is not among the ads")
    refuse(
        table["fold"].fillna("").isin(NOTHING), "fold", f"names no fold; `{TRAIN}` is for an ad that is never tested"
    )
    names = table["fold"][table["fold"] != TRAIN].unique() if "role" not in table else table["fold"].unique()
    if not 0 < len(names) <= MAX_FOLDS:
        raise InputError(f"{source}: it has {len(names)} folds to test, and must have from 1 to {MAX_FOLDS}")
    if "role" in table:
        table["role"] = table["role"].str.lower()
        refuse(~table["role"].isin([TRAIN, TEST]), "role", f"is neither `{TRAIN}` nor `{TEST}`")
        refuse(table.groupby(["fold", "listing_id"])["role"].transform("nunique") > 1, "listing_id", "has both roles")
        return table
    refuse(table.groupby("listing_id")["fold"].transform("nunique") > 1, "listing_id", "is in two folds")
    return pd.concat(table.assign(fold=name, role=np.where(table["fold"] == name, TEST, TRAIN)) for name in names)


def own(roles: pd.DataFrame, sample: Sample, config: Config) -> Split:
    def having(fold: pd.DataFrame, role: str) -> np.ndarray:
        return sample.ads["listing_id"].isin(fold["listing_id"][fold["role"] == role]).to_numpy()

    by_name = sorted(roles.groupby("fold"), key=lambda pair: (len(pair[0]), pair[0]))
    folds = [Fold.of(name, having(fold, TRAIN), having(fold, TEST), sample, config) for name, fold in by_name]
    method = "Your own folds, less any training ad that may be a repost of a test home."
    return Split("own", method, folds, buildings(sample), "homes and buildings")
