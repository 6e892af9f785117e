"""What a backtest gives back, and how it is put together from its jobs' tables."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from multimodal_avm.bench import ablation, comparison, profile, sensitivity, tables
from multimodal_avm.bench.fold_data import Tables
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Skipped, Split
from multimodal_avm.config import Config

PER_HOME = ("predictions", "single_fits", "folds")
_VALUED = ["listing_id", "row", "split", "fold", "model", "price", "value"]


@dataclass(repr=False)
class Backtest:
    """Data frames, each empty if its study was not run or the ads can't support it."""

    splits: pd.DataFrame
    skipped: pd.DataFrame
    folds: pd.DataFrame
    distributions: pd.DataFrame
    categories: pd.DataFrame
    missingness: pd.DataFrame
    collinearity: pd.DataFrame
    balance: pd.DataFrame
    moran: pd.DataFrame
    predictions: pd.DataFrame = field(default_factory=pd.DataFrame)
    single_fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    accuracy: pd.DataFrame = field(default_factory=pd.DataFrame)
    by_fold: pd.DataFrame = field(default_factory=pd.DataFrame)
    rivals: pd.DataFrame = field(default_factory=pd.DataFrame)
    tuned: pd.DataFrame = field(default_factory=pd.DataFrame)
    ratios: pd.DataFrame = field(default_factory=pd.DataFrame)
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    ablation: pd.DataFrame = field(default_factory=pd.DataFrame)
    importance: pd.DataFrame = field(default_factory=pd.DataFrame)
    learning: pd.DataFrame = field(default_factory=pd.DataFrame)
    robustness: pd.DataFrame = field(default_factory=pd.DataFrame)
    stability: pd.DataFrame = field(default_factory=pd.DataFrame)
    findings: dict[str, pd.DataFrame] = field(default_factory=dict)  # the rivals' own tables, by caption
    maps: dict[str, pd.DataFrame] = field(default_factory=dict)  # and their maps, of `lat`, `lon` and `value`

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that have rows."""
        return {name: table for name, table in vars(self).items() if isinstance(table, pd.DataFrame) and len(table)}

    def __repr__(self) -> str:
        return f"Backtest({', '.join(self.tables)})"


def gather(
    done: Tables, splits: list[Split], skipped: Skipped, sample: Sample, named: dict[str, str], config: Config
) -> Backtest:
    """`done` is what the jobs gave, and `named` holds the columns to test for bias by."""
    studies, level, seed = _by_study(done["values"], splits, sample), config.score.level, config.seed
    found = Backtest(
        splits=_splits(splits, sample),
        skipped=pd.DataFrame([*skipped, *_failures(done["notes"], splits)], columns=["what", "why"]),
        folds=_folds(splits, sample),
        **profile.tables_of(sample, splits),
        moran=tables.moran(studies.get(comparison.STUDY), sample),
        findings={name.removeprefix("table|"): one for name, one in done.items() if name.startswith("table|")},
        maps={name.removeprefix("map|"): one for name, one in done.items() if name.startswith("map|")},
    )
    if (compared := studies.pop(comparison.STUDY, None)) is not None:
        found.predictions = compared[[*_VALUED, "low", "high", "status", "pit", "crps"]]
        found.accuracy, found.by_fold = tables.accuracy(compared, level, seed), tables.by_fold(compared, level)
        found.ratios, found.calibration = tables.ratios(compared, seed), tables.calibration(compared)
        found.rivals = tables.rivals(compared, config)
        found.groups = tables.groups(compared[compared["split"] == splits[0].name], sample, named, config)
        found.tuned = done["tuned"].reindex(columns=["split", "fold", "model", "settings"])
    if studies:
        found.single_fits = pd.concat(studies.values(), ignore_index=True)[["study", *_VALUED]]
    if ablation.STUDY in studies:
        found.ablation = tables.ablation(studies[ablation.STUDY], done["costs"], config)
    if sensitivity.IMPORTANCE in studies and len(shuffled := tables.changes(studies[sensitivity.IMPORTANCE], seed)):
        shuffled = shuffled.drop(columns="against").rename(columns={"model": "group"})
        found.importance = shuffled.sort_values("change", ascending=False, ignore_index=True)
    if sensitivity.LEARNING in studies:
        found.learning = tables.learning(studies[sensitivity.LEARNING], seed)
    if (stressed := studies.get(sensitivity.ROBUSTNESS)) is not None:
        found.robustness, found.stability = tables.changes(stressed, seed), tables.stability(stressed, done["shap"])
    return found


def _by_study(values: pd.DataFrame, splits: list[Split], sample: Sample) -> Tables:
    """The first place where a test home's value meets its price, but for the PIT and the CRPS."""
    if values.empty:
        return {}
    ads = values["ad"].to_numpy()
    residuals = 100 * np.log(values["value"] / sample.prices[ads])
    values = values.assign(
        listing_id=sample.ads["listing_id"].array[ads],
        row=sample.rows[ads],
        price=sample.prices[ads],
        residual=residuals,
        loss=residuals.abs(),
        block=np.select([values["split"] == split.name for split in splits], [split.blocks[ads] for split in splits]),
        in_time=values["split"].isin([split.name for split in splits if split.blocked_by == "periods"]),
    )
    return {str(name): homes.reset_index(drop=True) for name, homes in values.groupby("study")}


def _splits(splits: list[Split], sample: Sample) -> pd.DataFrame:
    rows = []
    for split, fold in ((one, fold) for one in splits for fold in one.folds):
        dates = pd.to_datetime(sample.days[fold.test], unit="D")
        sizes = {"train_ads": len(fold.train), "test_homes": len(fold.test), "purged": fold.purged}
        rows.append({"split": split.name, "fold": fold.name, **sizes, "first": dates.min(), "last": dates.max()})
    return pd.DataFrame(rows)


def _folds(splits: list[Split], sample: Sample) -> pd.DataFrame:
    """In the form that `--folds-file` reads."""
    ids = sample.ads["listing_id"].array
    parts = [
        pd.DataFrame({"listing_id": ids[ads], "fold": f"{split.name}-{fold.name}", "role": role})
        for split in splits
        for fold in split.folds
        for role, ads in (("train", fold.train), ("test", fold.test))
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _failures(notes: pd.DataFrame, splits: list[Split]) -> Skipped:
    total, failures = sum(len(split.folds) for split in splits), []
    for (name, why), folds in notes.groupby(["what", "why"], sort=False) if len(notes) else ():
        where = "" if len(folds) == total else f", in {', '.join(folds['split'] + ' fold ' + folds['fold'])}"
        failures.append((f"the rival {name}{where}", str(why)))
    return failures
