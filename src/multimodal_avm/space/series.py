"""Figures by date, and maybe by district, of which an ad sees only those published by its own date."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.config.space import LayerConfig
from multimodal_avm.errors import InputError
from multimodal_avm.space.spelling import slug
from multimodal_avm.space.tables import Table

_KEYS = ["_published", "_district"]


@dataclass
class Series:
    figures: pd.DataFrame  # _published, _district ("" for everywhere) and the features, in order of publication

    @classmethod
    def read(cls, path: Path, config: Config) -> "Series":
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
