"""A profile of the data, with each home counted once: distributions, gaps, collinearity, and balance between splits."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.tools import add_constant

from multimodal_avm import schema
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import Split
from multimodal_avm.features.featurizer import AREA, MIN_ADS
from multimodal_avm.features.inputs import AS_WORDED, OFF_THE_MAP, PROSE_AREA
from multimodal_avm.text.masking.contacts import redact

MOST_COLUMNS, MOST_LEVELS, LEAST_OF_A_LEVEL = 100, 6, 5
_NO_NUMBERS = ("lat", "lon", PROSE_AREA, *schema.FLAGS)
_NO_CATEGORIES = ("address", "building_id", OFF_THE_MAP)


def tables_of(sample: Sample, splits: list[Split]) -> dict[str, pd.DataFrame]:
    first, numbers = sample.first_ads(), numbers_of(sample)
    return {
        "distributions": distributions(numbers.iloc[first]),
        "categories": categories(sample.table.iloc[first]),
        "missingness": missingness(gaps_of(sample.table.iloc[first]), sample),
        "collinearity": collinearity(numbers.iloc[first, 2:]),
        "balance": balance(numbers, splits, sample),
    }


def log_price_per_m2(sample: Sample) -> pd.Series:
    """Or the log price, where most ads give no area."""
    if sample.table[AREA].notna().mean() < 0.5:
        return pd.Series(np.log(sample.prices), name="log price")
    return np.log(sample.prices / sample.table[AREA]).rename("log price per m²")


def numbers_of(sample: Sample) -> pd.DataFrame:
    """For each ad: the price and its log first, then the best filled of the numbers that vary."""
    table = sample.table.select_dtypes(float).drop(columns=list(_NO_NUMBERS), errors="ignore")
    table = table.loc[:, (table.count() >= MIN_ADS) & (table.nunique() > 1)]
    kept = table.columns.isin(table.count().nlargest(MOST_COLUMNS).index)
    return pd.concat([pd.Series(sample.prices, name="price"), log_price_per_m2(sample), table.loc[:, kept]], axis=1)


def distributions(numbers: pd.DataFrame) -> pd.DataFrame:
    low, median, high = (numbers.quantile(share) for share in (0.25, 0.5, 0.75))
    away = (numbers - median).abs()
    mad, iqr = away.median(), high - low
    table = {
        "known": numbers.count(),
        "minimum": numbers.min(),
        "median": median,
        "maximum": numbers.max(),
        "iqr": iqr,
        "mad": mad,
        "skewness": numbers.skew(),
        "kurtosis": numbers.kurt(),
        # Neither rule says anything of a column that is mostly one value.
        "outliers_z": (0.6745 * away > 3.5 * mad).sum().where(mad > 0),
        "outliers_iqr": ((numbers < low - 1.5 * iqr) | (numbers > high + 1.5 * iqr)).sum().where(iqr > 0),
    }
    return pd.DataFrame(table).reset_index(names="column")


def categories(homes: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (name, cells.nunique(), redact(str(level)), count, 100 * count / len(cells))
        for name, cells in homes.select_dtypes("str").items()
        if name not in _NO_CATEGORIES and not str(name).endswith(AS_WORDED)
        for level, count in cells.value_counts().head(MOST_LEVELS).items()
        if count >= LEAST_OF_A_LEVEL
    ]
    return pd.DataFrame(rows, columns=["column", "levels", "level", "homes", "share"])


def gaps_of(homes: pd.DataFrame) -> pd.DataFrame:
    """Where the cells are empty, in the columns that are neither full nor all but empty; emptiest last."""
    gaps = homes[[name for name in homes if not name.endswith(AS_WORDED) and name != "lon"]].isna()
    counts = gaps.sum()[lambda counts: counts.between(1, len(gaps) - MIN_ADS)]
    return gaps[counts.nsmallest(MOST_COLUMNS).index]


def missingness(gaps: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    """`p` is of the F test that a gap has nothing to do with the home's price, size, place or date."""
    known = {"price": np.log(sample.prices), AREA: np.log(sample.table[AREA]), "date": sample.days}
    known = pd.DataFrame(known | dict(zip(("lat", "lon"), sample.points.T, strict=True))).loc[gaps.index]
    known = ((known - known.mean()) / known.std()).fillna(0)
    rows = []
    for name, is_gap in gaps.items():
        causes = known.drop(columns=["lat", "lon"] if name == "lat" else [name], errors="ignore").to_numpy()
        p = np.nan
        if causes.any() and is_gap.sum() >= MIN_ADS:
            with warnings.catch_warnings(action="ignore"):  # of causes that repeat others; the test goes by their rank
                p = OLS(is_gap.to_numpy(float), add_constant(causes)).fit().f_pvalue
        rows.append(("coordinates" if name == "lat" else name, is_gap.sum(), 100 * is_gap.mean(), p))
    return pd.DataFrame(rows, columns=["column", "missing", "share", "p"])


def collinearity(numbers: pd.DataFrame) -> pd.DataFrame:
    """Each number's variance inflation factor, with gaps at the median, and the one that ranks homes most like it."""
    numbers = numbers.loc[:, (numbers.notna().mean() >= 0.5) & (numbers.nunique() > 1)]
    count = numbers.shape[1]
    if not 2 <= count < len(numbers):
        return pd.DataFrame()
    vif = np.diag(np.linalg.inv(numbers.fillna(numbers.median()).corr() + 1e-9 * np.eye(count)))
    ranks = np.nan_to_num(numbers.rank().corr().to_numpy()) * (1 - np.eye(count))
    closest = np.abs(ranks).argmax(axis=1)
    table = {"column": numbers.columns, "vif": vif, "closest": numbers.columns[closest]}
    return pd.DataFrame(table | {"spearman": ranks[range(count), closest]}).sort_values("vif", ascending=False)


def balance(numbers: pd.DataFrame, splits: list[Split], sample: Sample) -> pd.DataFrame:
    """Test homes against training homes: the standardised mean difference, and Kolmogorov and Smirnov's test."""
    rows = []
    for split, fold in ((one, fold) for one in splits for fold in one.folds):
        trained = sample.first_ads(np.isin(np.arange(len(numbers)), fold.train))
        for name, cells in numbers.items():
            train, test = (cells.iloc[side].dropna().to_numpy() for side in (trained, fold.test))
            if min(len(train), len(test)) >= MIN_ADS and (spread := np.sqrt((train.var() + test.var()) / 2)):
                ks = stats.ks_2samp(train, test, method="asymp")
                rows.append(
                    (split.name, fold.name, name, (test.mean() - train.mean()) / spread, ks.statistic, ks.pvalue)
                )
    return pd.DataFrame(rows, columns=["split", "fold", "column", "smd", "ks", "p"])
