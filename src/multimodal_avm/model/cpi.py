"""A consumer price index, to learn from real prices and give values in the money of their date."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.features.describer import days_of
from multimodal_avm.ingest import parse_listings
from multimodal_avm.ingest.tables import read_table

SLACK_DAYS = 366


@dataclass
class Deflator:
    days: np.ndarray
    logs: np.ndarray  # zero for the average training home

    @classmethod
    def read(cls, path: Path | None, training_days: np.ndarray) -> "Deflator":
        """The first column holds dates and the second the index. Gaps are bridged, and it is flat past its ends."""
        if path is None:
            return cls(np.zeros(1), np.zeros(1))
        table = read_table(path, Config().read)
        if table.shape[1] < 2:
            raise InputError(f"{path}: a price index needs a column of dates and then a column of values")
        # An index is no price, whose third decimal would be taken for a thousands mark.
        series = parse_listings(table.iloc[:, :2].set_axis(["date", "cpi"], axis=1)).reindex(columns=["date", "cpi"])
        series = series[series["cpi"] > 0].dropna().sort_values("date") if series["cpi"].dtype == float else series[:0]
        if len(series) < 2:
            raise InputError(f"{path}: found no dates in its first column with positive numbers in its second")
        days, logs, dated = days_of(series["date"]), np.log(series["cpi"].to_numpy()), ~np.isnan(training_days)
        if not dated.any():
            raise InputError(f"{path}: the ads have no dates to deflate their prices by")
        if np.mean(np.abs(training_days - training_days.clip(days[0], days[-1]))[dated] > SLACK_DAYS) > 0.05:
            span = " to ".join(f"{date:%Y-%m}" for date in series["date"].iloc[[0, -1]])
            raise InputError(f"{path}: it runs from {span}, which does not cover the ads' dates")
        return cls(days, logs - np.interp(training_days[dated], days, logs).mean())

    def at(self, days: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(days), 0, np.interp(days, self.days, self.logs))
