"""The user's own tables of points, layers and series. An ad sees only the figures published by its own date."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.config import Config, LayerConfig, ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import as_text, quoted
from multimodal_avm.ingest.coordinates import read_degrees
from multimodal_avm.ingest.dates import read_dates
from multimodal_avm.ingest.extras import figures_if_numeric
from multimodal_avm.ingest.headers import candidates
from multimodal_avm.ingest.numbers import NumberCells, settle_marks
from multimodal_avm.ingest.tables import read_table
from multimodal_avm.space.spelling import slug

_KEYS = ["_published", "_district"]


class Table:
    """Columns are taken one by one; `numbers` gives what is left."""

    def __init__(self, path: Path, config: ReadConfig, cells: pd.DataFrame | None = None) -> None:
        self.path, self.config = path, config
        self.cells = read_table(path, config) if cells is None else cells
        self._placed_by: dict[str, NumberCells] = {}

    def header(self, name: str, *others: str) -> str | None:
        """The column with one of these names, or that a file of ads would call `name`."""
        by_name = {slug(header): header for header in self.cells}
        known = (header for header in self.cells if name in candidates(header))
        return next((by_name[each] for each in (name, *others) if each in by_name), next(known, None))

    def texts(self, header: str) -> pd.Series:
        return as_text(self.cells.pop(header)).fillna("").str.strip()

    def coordinates(self) -> np.ndarray:
        """Longitude and latitude, or x and y. NaN where they can't be read."""
        east, north = self.header("lon", "x", "easting"), self.header("lat", "y", "northing")
        if not (east and north):
            raise InputError(f"{self.path}: it needs the columns lat and lon, or x and y")
        self._placed_by = {"lon": NumberCells.of(self.cells.pop(east)), "lat": NumberCells.of(self.cells.pop(north))}
        return np.column_stack([read_degrees(figures) for figures in self._placed_by.values()])

    def dates(self, header: str) -> np.ndarray:
        cells = self.cells.pop(header)
        dates = read_dates(cells, self.config.day_first)
        self._stop_at(header, cells, dates.open_rows, "could have its day or its month first; set `read.day_first`")
        self._stop_at(header, cells, np.isnat(dates.values), "is not a date")
        return dates.values

    def numbers(self) -> pd.DataFrame:
        """Every numeric column left, but for ids and codes."""
        figures = {
            header: found[0]
            for header, cells in sorted(self.cells.items())
            if not {"id", "fid", "gid", "objectid", "geoid", "code", "postcode"} & {*slug(header).split("_")}
            and (found := figures_if_numeric(cells))
            and not np.isnan(found[0].numbers).all()
        }
        marks = settle_marks(figures | self._placed_by, self.config.decimal, None)
        for header, column in figures.items():
            for rows in () if marks[header] else column.unsure.values():
                self._stop_at(header, self.cells[header], rows, "could have decimals or thousands; set `read.decimal`")
        return pd.DataFrame(
            {slug(name): column.read(marks[name]) for name, column in figures.items()}, self.cells.index
        )

    def _stop_at(self, header: str, cells: pd.Series, is_wrong: np.ndarray, cause: str) -> None:
        for row in np.flatnonzero(is_wrong)[:1]:
            cell = "an empty cell" if pd.isna(cells.iloc[row]) else quoted(cells.iloc[row])
            raise InputError(f"{self.path}: row {row + 1}, {header}: {cell} {cause}")


@dataclass
class TimeSeries:
    figures: pd.DataFrame  # _published, _district ("" for everywhere) and the features, in order of publication

    @classmethod
    def read(cls, path: Path, config: Config) -> "TimeSeries":
        table = Table(path, config.read)
        told = table.header("published", "publication_date", "release_date")
        published = table.dates(told) if told else None
        if not (dated := table.header("date", "period", "month", "quarter", "year")):
            raise InputError(f"{path}: a series needs a date column")
        dates, by = table.dates(dated), table.header("district")
        districts = table.texts(by).map(slug) if by else ""
        figures = table.numbers().add_prefix(f"space_series_{slug(path.stem)}_")
        if figures.empty:
            raise InputError(f"{path}: it has no numeric column")
        if published is None:
            lag = config.space.layers.get(path.stem, LayerConfig()).lag_days
            published = dates + _period(dates) + np.timedelta64(lag, "D")
        figures = figures.assign(_published=published, _district=districts, _date=dates).astype({"_district": "str"})
        for row in np.flatnonzero(figures.duplicated([*_KEYS, "_date"]))[:1]:
            raise InputError(f"{path}: row {row + 1} repeats an earlier row's date{' and district' * bool(by)}")
        return cls(figures.sort_values(["_published", "_date"]).drop(columns="_date").reset_index(drop=True))

    def known_to(self, dates: pd.Series, districts: pd.Series) -> dict[str, np.ndarray]:
        """Each ad's latest figures: its district's, or else those for everywhere."""
        ads = pd.DataFrame({"_published": dates.astype("datetime64[us]"), "_district": districts.map(slug)})
        ads = ads.astype({"_district": "str"}).dropna().sort_values("_published")
        found = {}
        for name in self.figures.columns.drop(_KEYS):
            known = self.figures[[*_KEYS, name]].dropna()
            local, general = (
                pd.merge_asof(asked, known, on="_published", by="_district")[name]
                for asked in (ads, ads.assign(_district=ads["_district"].str[:0]))
            )
            found[name] = local.fillna(general).set_axis(ads.index).reindex(dates.index).to_numpy()
        return found


def _period(dates: np.ndarray) -> np.timedelta64:
    """A date is taken as its period's start, which is the safe reading: the figure is not known until the end."""
    gaps = np.diff(np.unique(dates))
    return np.median(gaps).astype(gaps.dtype) if len(gaps) else np.timedelta64(365, "D")
