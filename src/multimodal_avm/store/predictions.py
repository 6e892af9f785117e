"""The store's log of predictions. Each keeps what the model looked at, so it can be made again without the ad."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from multimodal_avm import schema
from multimodal_avm.config import Config, ScoreConfig
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.features.inputs import Inputs, extras_of
from multimodal_avm.ingest import parse_listings
from multimodal_avm.ingest.write import table_writer
from multimodal_avm.model.overrides import ComparableOverrides
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.routing import Routes
from multimodal_avm.model.valuation import Valuation
from multimodal_avm.store.database import Store

Logged = tuple[str | None, bytes | None]
"""An ad's inputs as JSON, and its embeddings."""

ROWS_AT_A_TIME = 10_000
AMOUNTS = ("value", "low", "high", "fsd")
TOLERANCE = 1e-6  # another processor or BLAS may round a sum differently

_OUTPUTS = ("listing_id", "status", "reason", *AMOUNTS, "as_of", "basis")
_VERSIONS = ("model_version", "feature_version", "snapshot_id")
_TIMES = ("first_valued_at", "last_valued_at")
_SHOWN = (*_OUTPUTS, "property_id", *_TIMES, *_VERSIONS, "code_version", "settings", "inputs")

log = logging.getLogger(__name__)


def logged_inputs(ads: Valuation) -> list[Logged]:
    """The prose is masked. A column of the file's own is left out unless the model uses it."""
    inputs, featurizer, listings = ads.inputs, ads.pipeline.featurizer, ads.reading.listings
    unused = set(extras_of(listings)) - set(featurizer.columns)
    table = inputs.table.drop(columns=list(unused), errors="ignore").astype({"date": "str"})
    names, columns = list(table), (column.tolist() for _, column in table.items())
    corrections = listings[schema.CORRECTED].fillna("").tolist() if schema.CORRECTED in listings else [""] * len(table)
    vectors = {name: inputs.embedding(name) for name in featurizer.centrings if inputs.embedding(name).size}
    sure = Routes.sure(ads.numbers, ads.pipeline)
    is_sure = (ads.routes.shares == sure.shares).all(axis=1) & (ads.routes.homes == sure.homes)
    logged: list[Logged] = []
    for row, cells in enumerate(zip(*columns, strict=True)):
        said = {
            "fields": {name: cell for name, cell in zip(names, cells, strict=True) if cell == cell},
            "text": inputs.texts[row] if featurizer.ngrams else "",
            "corrections": corrections[row],
            "corrections_shift": float(ads.overrides.shifts[row]) if ads.overrides else 0.0,
            "training_home": int(ads.numbers[row]),
        }
        if not is_sure[row]:
            said["routes"] = [ads.routes.shares[row].tolist(), int(ads.routes.homes[row])]
        own = {name: matrix[row] for name, matrix in vectors.items() if not np.isnan(matrix[row, 0])}
        text = json.dumps(said, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        logged.append((text, save(own) if own else None))
    return logged


def log_predictions(
    store: Store, values: pd.DataFrame, inputs: list[Logged], code_version: str, settings: dict[str, Any]
) -> None:
    """A prediction that is there already only gets its new time, so a repeated run adds no row."""
    if values.empty:
        return
    scoring = (*values[list(_VERSIONS)].iloc[0], code_version, json.dumps(settings, sort_keys=True))
    (number,) = store.database.execute(
        f"""INSERT INTO scoring ({", ".join(_VERSIONS)}, code_version, settings) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET settings = settings RETURNING number""",
        scoring,
    ).fetchone()

    def rows() -> Iterator[tuple[Any, ...]]:
        columns = (values[name].tolist() for name in (*_OUTPUTS, "property_id", "valued_at"))
        for (*outputs, home, now), (text, embeddings) in zip(zip(*columns, strict=True), inputs, strict=True):
            key = int(digest_of(f"{number}{outputs}{text}".encode() + (embeddings or b""))[:15], 16)
            yield *outputs, home, now, now, key, number, text, embeddings

    store.database.executemany(
        f"""INSERT INTO prediction
            ({", ".join(_OUTPUTS)}, property_id, first_valued_at, last_valued_at, key, scoring, inputs, embeddings)
            VALUES ({", ".join("?" * (len(_OUTPUTS) + 7))})
            ON CONFLICT DO UPDATE
            SET last_valued_at = max(last_valued_at, excluded.last_valued_at), property_id = excluded.property_id""",
        rows(),
    )


def export_predictions(
    path: Path, out: Path, listing_ids: list[str], pipeline: ValuationPipeline | None, config: Config
) -> None:
    """With a `pipeline`, only its own predictions, and each is made again."""
    count = made = differing = 0
    with table_writer(out) as write:
        for table in read_predictions(path, listing_ids, pipeline.version if pipeline else None):
            if pipeline:
                again = reproduce(table, pipeline, config)
                tried = (table["value"].notna() & table["inputs"].notna()).to_numpy()
                same = np.isclose(again, table[again.columns], rtol=TOLERANCE, atol=0).all(axis=1)
                made, differing = made + tried.sum(), differing + (tried & ~same).sum()
                table = table.join(again.add_prefix("reproduced_"))
            write(table.drop(columns="embeddings"))
            count += len(table)
        if not count and (listing_ids or pipeline):
            whose = f" of {', '.join(map(repr, listing_ids))}" if listing_ids else ""
            raise InputError(
                f"{path}: no prediction{whose}" + (f" by the model {pipeline.version}" if pipeline else "")
            )
    log.info("wrote %s: %s predictions%s", out, f"{count:,}", f", {made - differing:,} reproduced" * bool(pipeline))
    if differing:
        raise MavmError(f"{differing:,} values came out otherwise; `code_version` names the code that gave them")


def read_predictions(path: Path, listing_ids: list[str], model_version: str | None) -> Iterator[pd.DataFrame]:
    """Oldest first, in one or more parts, of which the last is empty. With no ids, those of every ad."""
    names = ["prediction.number", *_SHOWN, "embeddings"]
    where = "AND listing_id IN (SELECT value FROM json_each(:ids))" * bool(listing_ids)
    where += " AND model_version = :version" * bool(model_version)
    query = f"""SELECT {", ".join(names)} FROM prediction JOIN scoring ON scoring = scoring.number
                WHERE prediction.number > :after {where} ORDER BY prediction.number LIMIT {ROWS_AT_A_TIME}"""
    after: int | None = 0
    while after is not None:
        # A transaction a part, as a long reader would keep the night's run from committing.
        with Store(path, reading=True) as store:
            given = {"ids": json.dumps(listing_ids), "version": model_version, "after": after}
            rows = store.database.execute(query, given).fetchall()
        after = rows[-1][0] if rows else None
        table = pd.DataFrame(rows, columns=names, dtype=object).drop(columns=names[0])
        yield table.astype(dict.fromkeys(_SHOWN, "str") | dict.fromkeys(AMOUNTS, float))


def reproduce(predictions: pd.DataFrame, pipeline: ValuationPipeline, config: Config) -> pd.DataFrame:
    """The amounts again, from the logged inputs and settings alone. Empty where there was no value."""
    again = pd.DataFrame(np.nan, predictions.index, list(AMOUNTS))
    for settings, alike in predictions.dropna(subset=["value", "inputs"]).groupby("settings"):
        score = ScoreConfig(**json.loads(str(settings))["score"])
        again.loc[alike.index] = _valuation(alike, pipeline, config, score).table[list(AMOUNTS)].to_numpy()
    return again


def _valuation(predictions: pd.DataFrame, pipeline: ValuationPipeline, config: Config, score: ScoreConfig) -> Valuation:
    """Blank ads, with what was read of the real ones put in."""
    said = [json.loads(text) for text in predictions["inputs"].tolist()]
    blank = parse_listings(pd.DataFrame({"listing_id": [f"ad {row}" for row in range(len(said))]}), config)
    ads = Valuation.of(blank, pipeline, Encoders(config), score)
    table = pd.DataFrame([one["fields"] for one in said])
    table = table.join(ads.inputs.table.iloc[:0].drop(columns=table.columns, errors="ignore"))
    table["date"] = pd.to_datetime(table["date"], format="ISO8601").astype("datetime64[us]")
    vectors = [load(held) if held else {} for held in predictions["embeddings"].tolist()]
    embeddings = dict(ads.inputs.embeddings)
    for name, centring in pipeline.featurizer.centrings.items():
        none = np.full(len(centring.mean), np.nan, np.float32)
        embeddings[name] = np.stack([held.get(name, none) for held in vectors])
    inputs = Inputs(table, [one["text"] for one in said], embeddings)
    numbers, shifts = (np.array([one[name] for one in said]) for name in ("training_home", "corrections_shift"))
    features, overrides = pipeline.featurizer.transform(inputs), ComparableOverrides(shifts)
    routes = Routes.sure(numbers.copy(), pipeline)
    for row, one in enumerate(said):
        if "routes" in one:
            routes.shares[row], routes.homes[row] = one["routes"]
    return replace(ads, inputs=inputs, features=features, numbers=numbers, routes=routes, overrides=overrides)
