"""Ways to split a market into training and test homes. No split leaves a test home's reposts in its training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from multimodal_avm.bench.sample import Sample
from multimodal_avm.config import Config
from multimodal_avm.features.encodings import keys_of
from multimodal_avm.model.intervals import homes_needed

LARGE = 5000  # homes
MIN_TRAIN = 40
BLOCKS = 30  # as many equal blocks as the market's are worth
MIN_TIME_BLOCKS = 10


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

    @property
    def in_time(self) -> bool:
        return self.blocked_by == "periods"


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


def fold_count(sample: Sample, config: Config) -> int:
    return config.backtest.folds or (3 if is_large(sample) else 5)


def is_large(sample: Sample) -> bool:
    return bool(sample.homes.max() >= LARGE)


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
