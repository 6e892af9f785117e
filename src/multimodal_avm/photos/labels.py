"""Reads a user's labels for fine-tuning: of single photos, by `path`, or of whole ads, by `listing_id`."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.tables import read_table
from multimodal_avm.photos.heads import CUES, ROOMS
from multimodal_avm.photos.reading import PhotoResults

_WORDS = {"yes": "1", "true": "1", "no": "0", "false": "0"}

log = logging.getLogger(__name__)


@dataclass
class Labels:
    """Columns are cues, from 0 to 1, and `room` for photos. Any column or cell may be missing."""

    ads: pd.DataFrame  # one row a listing
    photos: pd.DataFrame  # one row for each photo that was read


def read_label_file(path: Path, config: Config) -> pd.DataFrame:
    """The file's labels, indexed by absolute `path` or by `listing_id`."""
    table = read_table(path, config.read).rename(columns=lambda name: str(name).strip().lower().replace(" ", "_"))
    table = table.reset_index(drop=True).astype("str").apply(lambda cells: cells.str.strip()).replace("", None)
    key = next((name for name in ("path", "listing_id") if name in table), None)
    known = (*CUES, "room") if key == "path" else CUES
    if key is None or not set(known) & set(table):
        raise InputError(f"{path}: labels need a column `path` or `listing_id`, and one of: {', '.join(known)}")
    labels = pd.DataFrame({name: _column(table[name].str.lower(), path) for name in known if name in table})
    _refuse(table[key], table[key].isna() & labels.notna().any(axis=1), path, "is empty")
    if key == "path":
        table[key] = table[key].map(
            lambda name: str((path.parent / name.replace("\\", "/")).resolve()), na_action="ignore"
        )
    _refuse(
        table[key], labels.groupby(table[key]).transform("nunique").gt(1).any(axis=1), path, "has labels that differ"
    )
    return labels.groupby(table[key]).first()


def match_labels(labels: pd.DataFrame, listings: pd.DataFrame, photo_results: PhotoResults) -> Labels:
    by_photo = labels.index.name == "path"
    keys = (
        photo_results.photos["path"].map(lambda path: str(Path(path).resolve())) if by_photo else listings["listing_id"]
    )
    unused = ~labels.index.isin(keys)
    if unused.all():
        raise InputError(
            f"no label's `{labels.index.name}` is among these ads; the first is {labels.index[:1].tolist()}"
        )
    if unused.any():
        log.warning(
            "%d of %d labels are not for these ads, such as %s", unused.sum(), len(labels), labels.index[unused][0]
        )
    matched = labels.reindex(keys).reset_index(drop=True)
    return Labels(listings[[]], matched) if by_photo else Labels(matched, photo_results.photos[[]])


def _column(cells: pd.Series, path: Path) -> pd.Series:
    if cells.name == "room":
        rooms = cells.str.replace(" ", "_").replace("living_room", "living")
        _refuse(cells, cells.notna() & ~rooms.isin(ROOMS), path, f"is not one of {', '.join(ROOMS)}")
        return rooms
    numbers = pd.to_numeric(cells.replace(_WORDS).str.replace(",", "."), errors="coerce").astype(float)
    _refuse(cells, cells.notna() & ~numbers.abs().le(1000), path, "is not yes, no or a number up to 1000")
    if numbers.dropna().between(0, 1).all():
        return numbers
    if numbers.nunique() == 1:
        raise InputError(f"{path}: `{cells.name}` is always {numbers.max():g}, so its scale is unknown; use 0 to 1")
    log.info("%s: taking `%s` to run from %g (no) to %g (yes)", path, cells.name, numbers.min(), numbers.max())
    return (numbers - numbers.min()) / (numbers.max() - numbers.min())


def _refuse(cells: pd.Series, wrong: pd.Series, path: Path, cause: str) -> None:
    if wrong.any():
        row = wrong.idxmax()
        raise InputError(f"{path}: label {row + 1}, `{cells.name}`: {cells.fillna('')[row][-60:]!r} {cause}")
