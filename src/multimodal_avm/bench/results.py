"""What a backtest gives back, and how it is put together from its jobs' outcomes."""

from dataclasses import dataclass, field, fields

import numpy as np
import pandas as pd

from multimodal_avm.bench.running import Outcomes
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Split
from multimodal_avm.bench.studies import ablation, comparison, importance, learning, robustness
from multimodal_avm.bench.tables import accuracy, bias, profile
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
        every = {one.name: getattr(self, one.name) for one in fields(self)}
        return {name: table for name, table in every.items() if isinstance(table, pd.DataFrame) and len(table)}

    def __repr__(self) -> str:
        return f"Backtest({', '.join(self.tables)})"


def gather(
    outcomes: Outcomes,
    splits: list[Split],
    skipped: list[tuple[str, str]],
    sample: Sample,
    named: dict[str, str],
    config: Config,
) -> Backtest:
    values, level, seed = _with_errors(outcomes.table("values"), splits, sample), config.score.level, config.seed
    studies = {name: homes.reset_index(drop=True) for name, homes in values.groupby("study")} if len(values) else {}
    first, every = sample.first_ads(), profile.numbers_of(sample)
    numbers, homes = every.iloc[first], sample.table.iloc[first]
    found = Backtest(
        splits=_splits(splits, sample),
        skipped=pd.DataFrame([*skipped, *_failures(outcomes.table("notes"), splits)], columns=["what", "why"]),
        folds=_folds(splits, sample),
        distributions=profile.distributions(numbers),
        categories=profile.categories(homes),
        missingness=profile.missingness(profile.gaps_of(homes), sample),
        collinearity=profile.collinearity(profile.explanatory(numbers)),
        balance=profile.balance(every, splits, sample),
        moran=accuracy.moran(studies.get(comparison.STUDY, pd.DataFrame()), sample),
        findings=outcomes.findings["table"],
        maps=outcomes.findings["map"],
    )
    if (compared := studies.pop(comparison.STUDY, None)) is not None:
        found.predictions = compared[[*_VALUED, "low", "high", "status", "pit", "crps"]]
        found.accuracy, found.by_fold = accuracy.accuracy(compared, level, seed), accuracy.by_fold(compared, level)
        found.ratios, found.calibration = accuracy.ratios(compared, seed), accuracy.calibration(compared)
        found.rivals = accuracy.rivals(compared, splits, config)
        found.groups = bias.groups(compared[compared["split"] == splits[0].name], sample, named, config)
        found.tuned = outcomes.table("tuned").reindex(columns=["split", "fold", "model", "settings"])
    if studies:
        found.single_fits = pd.concat(studies.values(), ignore_index=True)[["study", *_VALUED]]
    if ablation.STUDY in studies:
        found.ablation = accuracy.ablation(studies[ablation.STUDY], outcomes.table("costs"), splits, config)
    if importance.STUDY in studies and len(shuffled := accuracy.changes(studies[importance.STUDY], splits, seed)):
        shuffled = shuffled.drop(columns="against").rename(columns={"model": "group"})
        found.importance = shuffled.sort_values("change", ascending=False, ignore_index=True)
    if learning.STUDY in studies:
        found.learning = accuracy.learning(studies[learning.STUDY], seed)
    if robustness.STUDY in studies:
        found.robustness = accuracy.changes(studies[robustness.STUDY], splits, seed)
        found.stability = accuracy.stability(studies[robustness.STUDY], outcomes.table("shap"))
    return found


def _with_errors(values: pd.DataFrame, splits: list[Split], sample: Sample) -> pd.DataFrame:
    """The first place where a test home's value meets its price, but for the PIT and the CRPS."""
    if values.empty:
        return values
    ads = values["ad"].to_numpy()
    blocks = np.select([values["split"] == split.name for split in splits], [split.blocks[ads] for split in splits])
    residuals = 100 * np.log(values["value"] / sample.prices[ads])
    known = {"listing_id": sample.ads["listing_id"].array[ads], "row": sample.rows[ads], "price": sample.prices[ads]}
    return values.assign(**known, block=blocks, residual=residuals, loss=residuals.abs())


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


def _failures(notes: pd.DataFrame, splits: list[Split]) -> list[tuple[str, str]]:
    total, failures = sum(len(split.folds) for split in splits), []
    for (name, why), folds in notes.groupby(["what", "why"], sort=False) if len(notes) else ():
        where = "" if len(folds) == total else f", in {', '.join(folds['split'] + ' fold ' + folds['fold'])}"
        failures.append((f"the rival {name}{where}", str(why)))
    return failures
