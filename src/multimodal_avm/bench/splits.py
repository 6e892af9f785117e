"""Ways to split a market into training and test homes. No split leaves a test home's reposts in its training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from multimodal_avm.bench.sample import Sample
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.features.encodings import keys_of
from multimodal_avm.ingest.cells import NOTHING, as_text
from multimodal_avm.ingest.layout import tidy
from multimodal_avm.ingest.tables import read_table
from multimodal_avm.model.intervals import homes_needed

MIN_TRAIN = 40
BLOCKS = 30  # as many equal blocks as the market's are worth
MIN_TIME_BLOCKS = 10
TRAIN, TEST = "train", "test"
MAX_FOLDS = 100  # of the user's own

Skipped = list[tuple[str, str]]  # what, and why


class Unsupported(Exception):
    """The ads can't be split this way; the message says why."""


@dataclass
class Fold:
    name: str
    train: np.ndarray  # positions in the sample
    test: np.ndarray  # one ad of each home
    purged: int  # training ads that were dropped as possible reposts of test homes

    @classmethod
    def of(cls, name: object, train: np.ndarray, test: np.ndarray, sample: Sample, config: Config) -> "Fold":
        """From two masks over the sample."""
        reposts = train & np.isin(sample.families, sample.families[test])
        kept, tested = train & ~reposts, sample.first_ads(test)
        homes, needed = len(sample.first_ads(kept)), max(MIN_TRAIN, 2 * homes_needed(config.score.level))
        if homes < needed:
            raise Unsupported(f"too few homes: fold {name} would train on {homes}, and needs {needed}")
        if not len(tested):
            raise Unsupported(f"fold {name} has no priced home to test")
        return cls(str(name), np.flatnonzero(kept), tested, int(reposts.sum()))


@dataclass
class Split:
    name: str
    method: str
    folds: list[Fold]
    blocks: np.ndarray  # for each ad: what the bootstrap draws, and what the tests take to be independent
    blocked_by: str


def in_time(sample: Sample, config: Config) -> Split:
    """Rolling origin: each fold trains on all that came before its period, and tests the homes first seen in it."""
    first = np.isin(np.arange(len(sample.ads)), sample.first_ads())
    days = sample.days
    dated = _known(days[first], "dates")
    shares = 1 - config.backtest.latest_share * np.linspace(1, 0, fold_count(sample, config), endpoint=False)
    origins = np.unique(np.quantile(dated, shares, method="lower"))
    if origins[-1] == dated.min():
        raise Unsupported("nearly all the ads have one date")
    origins = origins[origins > dated.min()]
    periods = enumerate(zip(origins, [*origins[1:], np.inf], strict=True), 1)
    folds = [
        Fold.of(n, days < start, first & (days >= start) & (days < end), sample, config) for n, (start, end) in periods
    ]
    method = "Rolling origin: each fold trains on all earlier ads, and tests the homes first seen in its period."
    edges = np.unique(np.quantile(dated[dated >= origins[0]], np.arange(BLOCKS) / BLOCKS, method="lower"))
    if len(edges) >= MIN_TIME_BLOCKS:
        return Split("time", method, folds, np.searchsorted(edges, days, side="right"), "periods")
    return Split("time", method, folds, buildings(sample), "homes and buildings")


def by_area(sample: Sample, config: Config) -> Split:
    """Square blocks, dealt out to the folds, with a buffer round the test homes."""
    first, points, settings = sample.first_ads(), sample.points, config.backtest
    _known(points[first, 0], "coordinates")
    placed = ~np.isnan(points[:, 0])
    first, count = first[placed[first]], fold_count(sample, config)
    side = settings.block_km or _block_side(points[first])
    buffer = side / 10 if settings.buffer_km is None else settings.buffer_km
    blocks = _squares(np.nan_to_num(points), side)
    if (occupied := len(np.unique(blocks[first]))) < count:
        raise Unsupported(f"the homes lie in {occupied} blocks of {side:.3g} km, and there are {count} folds")
    dealt, folds = _deal(blocks, first, count, config.seed), []
    for number in range(count):
        test = np.isin(np.arange(len(points)), first) & (dealt == number)
        train = placed & (dealt != number)
        train[train] = KDTree(points[test]).query(points[train])[0] >= buffer
        folds.append(Fold.of(number + 1, train, test, sample, config))
    method = f"{occupied} blocks of {side:.3g} km a side. No training home is within {buffer:.3g} km of a test home."
    return Split("area", method, folds, blocks, "spatial blocks")


def grouped(sample: Sample, config: Config) -> Split:
    groups, count = buildings(sample), fold_count(sample, config)
    dealt = _deal(groups, sample.first_ads(), count, config.seed)
    folds = [Fold.of(number + 1, dealt != number, dealt == number, sample, config) for number in range(count)]
    method = "Random folds, each with whole homes and whole buildings."
    return Split("grouped", method, folds, groups, "homes and buildings")


SPLITS = {"time": in_time, "grouped": grouped, "area": by_area}  # the first that the ads support is the main one


def read_folds(folds: pd.DataFrame | str | Path, listing_ids: pd.Series, config: Config) -> pd.DataFrame:
    """From `listing_id`, `fold` and perhaps `role`: a row for each fold and each ad in it, with its role there."""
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


def make_splits(sample: Sample, roles: pd.DataFrame | None, config: Config) -> tuple[list[Split], Skipped]:
    """`roles` are the user's own folds, as `read_folds` gives them."""
    wanted = config.backtest.splits or (SPLITS if roles is None else ())
    makers: dict[str, Callable[..., Split]] = {} if roles is None else {"own": partial(own, roles)}
    splits, skipped = [], []
    for name, make in (makers | {name: make for name, make in SPLITS.items() if name in wanted}).items():
        try:
            splits.append(make(sample, config))
        except Unsupported as error:
            skipped.append((f"the {name} split", str(error)))
    return splits, skipped


def fold_count(sample: Sample, config: Config) -> int:
    return config.backtest.folds or (3 if sample.is_large else 5)


def buildings(sample: Sample) -> np.ndarray:
    """A number that an ad shares with its reposts, its `building_id` and its numbered address."""
    places = sample.ads.reindex(columns=["building_id", "address", "postcode"]).astype("str")
    numbered = places["address"].where(places["address"].str.contains(r"\d")) + " " + places["postcode"].fillna("")
    ads, edges, nodes = np.arange(len(places)), [], len(places)
    for labels in (sample.families, keys_of("", places["building_id"]), keys_of("", numbered)):
        codes = pd.factorize(labels)[0]
        edges.append(np.array([ads, nodes + codes])[:, codes >= 0])
        nodes += codes.max() + 1
    pairs = np.hstack(edges)
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(nodes, nodes))
    return connected_components(graph, directed=False)[1][ads]


def _known(numbers: np.ndarray, what: str) -> np.ndarray:
    known = numbers[~np.isnan(numbers)]
    if not len(known):
        raise Unsupported(f"the ads have no {what}")
    if 2 * len(known) < len(numbers):
        raise Unsupported(f"only {len(known):,} of {len(numbers):,} homes have {what}, and half must")
    return known


def _deal(groups: np.ndarray, counted: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each ad's fold. Groups go, largest first and else at random, to the fold with the fewest `counted` ads."""
    sizes = np.bincount(groups[counted], minlength=groups.max() + 1)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    dealt, totals = np.zeros(len(sizes), int), [0] * folds
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        dealt[group] = emptiest = totals.index(min(totals))
        totals[emptiest] += sizes[group]
    return dealt[groups]


def _squares(points: np.ndarray, side: float) -> np.ndarray:
    east, north = np.floor(points / side).T
    return np.unique(east + 1j * north, return_inverse=True)[1]


def _block_side(points: np.ndarray) -> float:
    """The longest side that gives enough blocks. Counting them by their shares keeps a city from being one block."""
    sides = np.outer([1000, 100, 10, 1, 0.1], [8, 6, 5, 4, 3, 2.5, 2, 1.5, 1]).ravel()
    worth = np.array([len(points) ** 2 / np.square(np.bincount(_squares(points, side))).sum() for side in sides])
    return float(sides[np.argmax(worth >= min(BLOCKS, worth.max() / 2))])
