"""How a file was read, and what is wrong in it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config, ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import URL, Cells, sole, text_of
from multimodal_avm.ingest.conventions import Conventions, conventions_of
from multimodal_avm.ingest.headers import key_of
from multimodal_avm.ingest.market import Market, screen, stray_coordinates, stray_postcodes, swapped_coordinates
from multimodal_avm.ingest.parser import ListingParser
from multimodal_avm.ingest.tables import read_table
from multimodal_avm.ingest.words import word_list
from multimodal_avm.reasons import Reason, unpacked

_AGES = {key_of(header) for header in word_list("columns.age")}
_AGE_SLACK = 2
_USEFUL = {
    "area_m2": "it is taken from the text, where that gives one",
    "date": "prices can't be followed over time",
    "lat": "neighbours' prices can't be used",
}


@dataclass
class Column:
    header: str
    reading: str
    filled: float
    example: tuple[str, str] | None
    """A cell, and what it was read as."""


@dataclass
class Finding:
    problem: str
    rows: np.ndarray
    headers: list[str]
    """The columns whose cells show it."""


@dataclass
class FileCheck:
    table: pd.DataFrame
    listings: pd.DataFrame
    columns: list[Column]
    absent: dict[str, str]
    findings: list[Finding]
    market: Market | None
    obstacle: str | None
    """Why training would stop."""
    starter_config: str


def check_file(path: Path, config: Config) -> FileCheck:
    table = read_table(path, config.read)
    listings = ListingParser(config, path=str(path)).fit_transform(table)
    found = conventions_of(listings)
    try:
        market, obstacle = screen(listings, config), None
    except InputError as error:
        market, obstacle = None, str(error)
    if market and "partial_ownership" in listings:  # The model learns only a discount from these.
        is_partial = (listings["partial_ownership"] == "true") & (market.left_out == "")
        market.left_out[is_partial] = schema.FLAGS["partial_ownership"]
    header_of = {name: header for header, name in found.columns.items()}
    findings = [
        Finding(problem, np.flatnonzero(rows), [header_of[name] for name in names if name in header_of])
        for problem, rows, names in _problems(table, listings, header_of, market)
        if rows.any()
    ]
    columns = [_column(str(header), table[header], listings, found) for header in table if header[0] != "_"]
    absent = {name: loss for name, loss in _USEFUL.items() if name not in listings or not listings[name].count()}
    return FileCheck(table, listings, columns, absent, findings, market, obstacle, _starter(config.read, found, market))


def _column(header: str, cells: pd.Series, listings: pd.DataFrame, found: Conventions) -> Column:
    if header in found.dropped:
        return Column(header, f"left out: {found.dropped[header]}", float(cells.notna().mean()), None)
    if header not in found.columns:
        return Column(header, found.parts[header], float(cells.notna().mean()), None)
    name = found.columns[header]
    values = listings["lat" if name == "coordinates" else name]
    filled = (values.map(len) > 0 if name == "photos" else values.notna()).to_numpy()
    kind = "numbers" if name in found.numeric else "vectors" if name in found.vectors else "text"
    notes = [name if name in (*schema.COLUMNS, "coordinates") else f"a feature, {kind}"]
    notes += [f"from {found.units[header]}"] if found.units.get(header, "m2") != "m2" else []
    notes += ["decimal comma"] if found.decimals.get(name) == "," else []
    if name == "date" and found.day_first is not None:
        notes.append("day first" if found.day_first else "month first")
    row = int(filled.argmax())
    value = values.iloc[row]
    read_as = f"{value:.15g}" if isinstance(value, float) else str(value)
    if isinstance(value, list | np.ndarray):
        read_as = f"{len(value)} {'photos' if name == 'photos' else 'numbers'}"
    example = (text_of(cells.iloc[row]) or "", read_as.removesuffix(" 00:00:00")) if filled.any() else None
    return Column(header, ", ".join(notes), float(filled.mean()), example)


def _problems(
    table: pd.DataFrame, listings: pd.DataFrame, header_of: dict[str, str], market: Market | None
) -> Iterator[tuple[str, np.ndarray | pd.Series, tuple[str, ...]]]:
    is_noted = np.zeros(len(listings), bool)  # as to its coordinates
    for kind, outcome in ((schema.REJECTED, "rejected"), (schema.DOUBTS, "left empty")):
        rows_of = defaultdict(list)
        for row, cell in listings[kind][listings[kind] != ""].items():
            for reason in unpacked(cell):
                rows_of[_in_general(reason), reason.field].append(row)
        for (problem, field), rows in sorted(rows_of.items()):
            is_noted[rows] |= field in ("lat", "lon")
            yield f"{outcome}: {problem}", listings.index.isin(rows), (field,)
    if market:
        for why in market.left_out[listings[schema.REJECTED] == ""].unique():
            shown = ("price", "area_m2", "deal", "currency")
            yield f"not trained on: {why}", (market.left_out == why) & bool(why), shown
    where = ("lat", "lon", "coordinates")
    if "lat" in header_of:
        blanked = Cells.of(table[header_of["lat"]]).filled & listings["lat"].isna()
        yield "left empty: the coordinates are 0, 0", blanked & ~is_noted, where
    yield "latitude and longitude are swapped; training swaps them back", swapped_coordinates(listings), where
    yield "far from all the other ads", stray_coordinates(listings), where
    yield "the postcode belongs with another district", stray_postcodes(listings), ("postcode", "district")
    yield from _contradictions(listings)
    if "listing_id" in header_of:
        yield "the id is on an earlier row too", listings["listing_id"].duplicated(), ()
    if "photos" in listings:
        urls = listings["photos"].map(lambda paths: any(map(URL.match, paths)))
        missing = listings["photos"].map(lambda paths: any(map(_is_missing, paths)))
        yield "photos are URLs, which are used only with --fetch-photos", urls, ()
        yield "a photo's file is missing", missing, ("photos",)


def _in_general(reason: Reason) -> str:
    """Without what tells one row's reason from another's."""
    if "number" in reason.parameters:
        return "the " + str(replace(reason, parameters=reason.parameters | {"number": ""})).replace("  ", " ")
    return str(replace(reason, parameters=reason.parameters | {"cell": ""})).replace(":  ", " ")


def _contradictions(listings: pd.DataFrame) -> Iterator[tuple[str, pd.Series, tuple[str, ...]]]:
    for problem, less, more in (
        ("renovated before it was built", "year_built", "renovation_year"),
        ("more bedrooms than rooms", "bedrooms", "rooms"),
    ):
        if less in listings and more in listings:
            yield problem, listings[less] > listings[more], (less, more)
    if "date" in listings:
        yield "the date is in the future", listings["date"] > pd.Timestamp.now() + pd.Timedelta(days=1), ("date",)
    ages = [name for name in conventions_of(listings).numeric if key_of(name) in _AGES]
    for age in ages if "year_built" in listings else ():
        now = listings["year_built"] + listings[age]
        # Ages are counted to the ad's date, or to the day of the export.
        off = (now - now.median()).abs() > _AGE_SLACK
        if "date" in listings:
            off &= ~((now - listings["date"].dt.year).abs() <= _AGE_SLACK)
        yield "the year built contradicts the age", off, ("year_built", age)


def _is_missing(path: str) -> bool:
    try:
        return not URL.match(path) and not Path(path).is_file()
    except OSError:
        return True


def _starter(config: ReadConfig, found: Conventions, market: Market | None) -> str:
    """What was found, as settings; those that nothing decided are commented out."""
    unit = sole(set(found.units.values()))
    learned = {
        "decimal": sole({mark for name, mark in found.decimals.items() if name not in ("lat", "lon")}),
        "day_first": found.day_first,
        "area_unit": unit if unit in ("m2", "sqft") else None,
        "deal": market.deal if market else None,
        "currency": market.currency if market else None,
    } | config.model_dump(exclude_defaults=True, exclude={"columns"})
    examples = {"decimal": ".", "day_first": True, "area_unit": "m2", "deal": "sale", "currency": "EUR"}
    examples |= {"price_per": "home", "ignore": []}
    lines = ["[read]"]
    for key, example in (examples | learned).items():
        is_set = learned.get(key) is not None
        lines += [f"# {ReadConfig.model_fields[key].description}"]
        lines += [f"{key} = {_toml(example)}" if is_set else f"# {key} = {_toml(examples[key])}"]
    lines += ["", "[read.columns]", '# "Your header" = "the column it holds"']
    mapped = {header: name for header, name in found.columns.items() if name in schema.COLUMNS and name != header}
    lines += [f"{_toml(header)} = {_toml(name)}" for header, name in mapped.items()]
    return "\n".join([*lines, *(["", "[model]", f"basis = {_toml(found.basis)}"] if found.basis else []), ""])


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
