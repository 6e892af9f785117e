"""Compares each input of a model in new homes and in training: how far apart (PSI, KS), and how likely by chance."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.appraisal import Appraisal
from multimodal_avm.errors import InputError
from multimodal_avm.features.encodings import keys_of
from multimodal_avm.features.inputs import AS_WORDED, ENERGY
from multimodal_avm.model.record import present

BINS = 10
MAX_LABELS, MIN_LABEL = 20, 20  # a label needs so many training homes to have a bin of its own
EMPTY, OTHER, NEW = "(empty)", "(other)", "(new)"

# An input has drifted if it has moved both far and beyond chance. Without the first, large files would always alarm;
# without the second, small files and wide tables would.
FALSE_ALARMS = 0.005  # for all the inputs together
LARGE_PSI, LARGE_DISTANCE = 0.2, 0.25
MIN_EMBEDDINGS, MAX_EMBEDDINGS = 10, 5000


@dataclass
class Shift:
    name: str
    kind: str  # column, energy proxy or embedding
    chance: float  # of so large a difference between two samples of one market
    psi: float | None = None
    ks: float | None = None
    distance: float | None = None  # between two mean embeddings, over a home's usual distance from the mean
    before: float | str | None = None  # the median, or the label whose share changed most
    now: float | str | None = None
    filled: tuple[float, float] = (1, 1)  # the share of homes that have it, before and now
    shares: dict[str, tuple[float, float]] = field(default_factory=dict)  # of each bin, before and now
    drifted: bool = False


def number_shift(name: str, kind: str, before: np.ndarray, now: np.ndarray) -> Shift:
    known = [values[~np.isnan(values)].astype(float) for values in (before, now)]
    edges, labels = _bins(known[0])
    counts = [
        [*np.bincount(np.searchsorted(edges, values), minlength=len(labels)), len(whole) - len(values)]
        for values, whole in zip(known, (before, now), strict=True)
    ]
    shift = _shift(name, kind, pd.DataFrame(counts, columns=[*labels, EMPTY]))
    shift.before, shift.now = (float(np.median(values)) if len(values) else None for values in known)
    if min(map(len, known)) > 1:
        test = stats.ks_2samp(*known, method="asymp")
        shift.ks, shift.chance = float(test.statistic), min(1.0, 2 * min(shift.chance, float(test.pvalue)))
    return shift


def label_shift(name: str, before: pd.Series, now: pd.Series, taught: np.ndarray) -> Shift:
    """A label is new if no other training home has it; `taught` marks the homes of `now` that are among them."""
    counts = before.value_counts()
    common = counts[counts >= MIN_LABEL].index[:MAX_LABELS]

    def binned(labels: pd.Series, own: np.ndarray | int) -> pd.Series:
        others = labels.map(counts).astype(float).fillna(0) - own
        rest = np.where(labels.isna(), EMPTY, np.where(others > 0, OTHER, NEW))
        return labels.where(labels.isin(common), rest).value_counts()

    table = pd.DataFrame([binned(before, 1), binned(now, taught)]).reindex(columns=[*common, OTHER, NEW, EMPTY])
    shift = _shift(name, "column", table.fillna(0))
    label, shares = max(shift.shares.items(), key=lambda item: abs(item[1][1] - item[1][0]))
    shift.before, shift.now = (f"{label}: {share:.0%}" for share in shares)
    return shift


def presence_shift(name: str, before: tuple[int, int], now: tuple[int, int]) -> Shift:
    """Of the counts of homes with a modality and without."""
    shift = _shift(name, "embedding", pd.DataFrame([before, now], columns=["given", EMPTY]))
    shift.before, shift.now = (f"given: {share:.0%}" for share in shift.filled)
    return shift


def mean_shift(name: str, offsets: np.ndarray, spread: float, homes: int) -> Shift:
    """`offsets` are new embeddings less the mean of `homes` training ones, which lay about `spread` from it.

    By chance, the mean offset's squared length is a weighted sum of chi-squares, which Box's (1954) one stands in for.
    """
    mean, scale = offsets.mean(axis=0), 1 / len(offsets) + 1 / homes
    covariance = np.cov(offsets.T)
    own = float(np.trace(covariance))
    freedom = own**2 / float((covariance**2).sum()) if own > 1e-9 else 1.0
    expected = max(own, spread**2) * scale
    chance = float(stats.chi2.sf(freedom * (mean @ mean) / expected, freedom))
    return Shift(name, "embedding", chance, distance=float(np.sqrt(max(mean @ mean - expected, 0)) / spread))


def _bins(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Deciles, by their upper ends, and their names. A value that many homes share is a bin of its own."""
    if not len(values):
        return np.zeros(0), ["any"]
    ends = np.unique(np.quantile(values, np.arange(1, BINS) / BINS, method="lower"))
    ways = (
        [np.format_float_positional(end, digits, fractional=False, trim="-") for end in ends] for digits in count(4)
    )
    names = next(way for way in ways if len(set(way)) == len(ends))
    edges, labels = [], []
    for end, name, before in zip(ends, names, [None, *names], strict=False):
        is_shared = np.mean(values == end) >= 0.5 / BINS
        edges += [np.nextafter(end, -np.inf), end] if is_shared else [end]
        labels.append(f"{before} to {name}" if before else f"{'under' if is_shared else 'up to'} {name}")
        labels += [name] * bool(is_shared)
    return np.array(edges), [*labels, f"over {names[-1]}"]


def _shift(name: str, kind: str, table: pd.DataFrame) -> Shift:
    """From two rows of counts. Each bin gets Fisher's exact test, which holds however few homes it has."""
    table = table.loc[:, table.sum() > 0]
    counts = table.to_numpy(float)
    totals = counts.sum(axis=1, keepdims=True)
    urn = (int(totals.sum()), counts.sum(axis=0).astype(int), int(totals[1, 0]))
    tails = np.minimum(stats.hypergeom.cdf(counts[1], *urn), stats.hypergeom.sf(counts[1] - 1, *urn))
    before, now = (counts + 0.5) / (totals + 0.5 * counts.shape[1])  # an empty bin would make PSI infinite
    shares = {str(label): (float(a), float(b)) for label, a, b in zip(table, *(counts / totals), strict=True)}
    empty = shares.get(EMPTY, (0.0, 0.0))
    chance, psi = min(1.0, 2 * len(tails) * float(tails.min())), float((now - before) @ np.log(now / before))
    return Shift(name, kind, chance, psi, filled=(1 - empty[0], 1 - empty[1]), shares=shares)


def input_shifts(appraisal: Appraisal, rows: np.ndarray, ignored: Collection[str]) -> list[Shift]:
    """Of these `rows`, which are one a home. The drifted come first, and then the largest."""
    before = appraisal.pipeline.training_homes()
    shifts = [*_columns(appraisal, rows, before), *_embeddings(appraisal, rows, len(before))]
    if unknown := set(ignored) - {_input_of(shift) for shift in shifts}:
        raise InputError(f"--ignore: the model has no input {min(unknown)!r}")
    shifts = [shift for shift in shifts if _input_of(shift) not in ignored]
    for shift in shifts:
        shift.chance = min(1.0, shift.chance * len(shifts))
        shift.drifted = shift.chance < FALSE_ALARMS and size_of(shift) >= 1
    return sorted(shifts, key=lambda shift: (not shift.drifted, -size_of(shift)))


def size_of(shift: Shift) -> float:
    """1 is large."""
    return (shift.psi or 0) / LARGE_PSI + (shift.distance or 0) / LARGE_DISTANCE


def _input_of(shift: Shift) -> str:
    return shift.name.partition(":")[0] if shift.kind == "embedding" else shift.name.removesuffix(AS_WORDED)


def _columns(appraisal: Appraisal, rows: np.ndarray, before: pd.DataFrame) -> Iterator[Shift]:
    featurizer, given = appraisal.pipeline.featurizer, appraisal.inputs.table.iloc[rows].reset_index(drop=True)
    places = given.reindex(columns=["lat", "lon"]).astype(float)
    now = featurizer.inverse_transform(appraisal.features[rows]).join(places)
    for name in (*featurizer.numeric, *["lat", "lon"] * bool(featurizer.locator)):
        kind = "energy proxy" if name == ENERGY else "column"
        shift = number_shift(name, kind, before[name].to_numpy(float), now[name].to_numpy(float))
        # The model pulls in what lies beyond training's range, and a wrong unit lies there.
        if len(stated := pd.to_numeric(given.get(name, now[name]), errors="coerce").dropna()):
            shift.now = float(stated.median())
        yield shift
    taught = appraisal.pipeline.rows_of(appraisal.numbers[rows]) >= 0
    for name, cells in given.reindex(columns=featurizer.categorical).items():
        yield label_shift(str(name), before[name], keys_of(str(name), cells), taught)


def _embeddings(appraisal: Appraisal, rows: np.ndarray, homes: int) -> Iterator[Shift]:
    pipeline = appraisal.pipeline
    for name in dict.fromkeys((*pipeline.sketches, *pipeline.featurizer.centrings)):
        sketch, centring = pipeline.sketches.get(name), pipeline.featurizer.centrings.get(name)
        now = present(appraisal.inputs.embedding(name)[rows])
        given = len(now), len(rows) - len(now)
        if sketch:
            had, mean, spread = min(sketch.homes, homes), sketch.mean, np.sqrt(np.mean(sketch.measures[:, -1] ** 2))
        elif centring:  # without a sketch, a model knows only whether nearly every home had the modality
            had = homes if name in pipeline.missingness.costs else max(1, homes * len(now) // len(rows))
            mean, spread = centring.mean, centring.spread
        else:
            continue
        if sketch or had == homes:
            yield presence_shift(name, (had, homes - had), given)
        if len(now) < MIN_EMBEDDINGS:
            continue
        now = now[:: len(now) // MAX_EMBEDDINGS + 1].astype(float)
        yield mean_shift(f"{name}: mean", now - mean, float(spread) or 1.0, had)
        if sketch:
            names = [*(f"axis {axis + 1}" for axis in range(sketch.axes.shape[1])), "distance from the mean"]
            for measure, then, found in zip(names, sketch.measures.T, sketch.measure(now).T, strict=True):
                yield number_shift(f"{name}: {measure}", "embedding", then, found)
