"""Every Python call, in a process that has made it once before, with the cache of listings off."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

import multimodal_avm as library
from benchmarks.commands import PROSE, TABLE
from benchmarks.kit import Case, Kit
from benchmarks.processes import Cost, FailedError, cost_within

ONCE = (1,)


@dataclass
class Given:
    model: "library.AVM"
    folder: Path  # the model's
    path: Path
    ads: pd.DataFrame  # what `path` holds


def _save(given: Given) -> None:
    with tempfile.TemporaryDirectory() as folder:
        given.model.save(Path(folder, "model"))


def _backtest(given: Given) -> object:
    return library.backtest(given.ads, {"backtest": {"studies": ["comparison"], "folds": 2}})


# By name: the kind of ads, the sizes, the slow sizes, and the call.
CALLS: dict[str, tuple[str, tuple[int, ...], tuple[int, ...], Callable[[Given], object]]] = {
    "read_listings": ("plain", TABLE, (), lambda given: library.read_listings(given.path)),
    "read_listings, 300 columns": ("wide", (1, 1000), (10_000,), lambda given: library.read_listings(given.path)),
    "AVM.fit": ("plain", (200,), (2000,), lambda given: library.AVM().fit(given.ads)),
    "AVM.load": ("plain", ONCE, (), lambda given: library.AVM.load(given.folder)),
    "AVM.of": ("plain", ONCE, (), lambda given: library.AVM.of(given.model.pipeline)),
    "AVM.set_params": ("plain", ONCE, (), lambda given: given.model.set_params(seed=0)),
    "AVM.read_ads": ("plain", TABLE[:2], (), lambda given: given.model.read_ads(given.path)),
    "AVM.save": ("plain", ONCE, (), _save),
    "AVM.value": ("plain", TABLE, (), lambda given: given.model.value(given.ads)),
    "AVM.value, 300 columns": ("wide", (1, 1000), (10_000,), lambda given: given.model.value(given.ads)),
    "AVM.value, prose": ("prose", PROSE, (), lambda given: given.model.value(given.ads)),
    "AVM.value, prose and 5 photos": ("photos", (1, 10), (), lambda given: given.model.value(given.ads)),
    "AVM.predict": ("plain", TABLE[:2], (), lambda given: given.model.predict(given.ads)),
    "AVM.score": ("plain", (200,), (), lambda given: given.model.score(given.ads)),
    "AVM.appraise": ("plain", TABLE[:2], (), lambda given: given.model.appraise(given.ads)),
    "AVM.quantiles": ("plain", (1, 200), (), lambda given: given.model.quantiles(given.ads)),
    "AVM.shap_values": ("plain", (1, 200), (), lambda given: given.model.shap_values(given.ads)),
    "AVM.explanation": ("plain", (1,), (), lambda given: given.model.explanation(given.ads)),
    "AVM.explain": ("plain", (1, 200, 2000), (), lambda given: given.model.explain(given.ads)),
    "AVM.column_effects": ("plain", (1, 200, 2000), (), lambda given: given.model.column_effects(given.ads)),
    "AVM.comparables": ("plain", (1, 200, 2000), (), lambda given: given.model.comparables(given.ads)),
    "AVM.extract": ("prose", (1, 10), (100,), lambda given: given.model.extract(given.ads)),
    "AVM.photo_direction": ("town", (1, 10), (), lambda given: given.model.photo_direction(given.ads)),
    "AVM.recalibrate": ("plain", (200, 2000), (), lambda given: given.model.recalibrate(given.ads)),
    "AVM.without": ("plain", ONCE, (), lambda given: given.model.without(["home-0-0"])),
    "extract": ("prose", (1, 10), (100,), lambda given: library.extract(given.ads)),
    "deduplicate": ("plain", TABLE, (), lambda given: library.deduplicate(given.ads)),
    "ratio_study": (
        "plain",
        TABLE[1:],
        (),
        lambda given: library.ratio_study(given.ads["area_m2"], given.ads["price"]),
    ),
    "generate_homes": ("plain", (2000,), (), lambda given: library.generate_homes(len(given.ads))),
    "generate_town": ("plain", (2000,), (), lambda given: library.generate_town(len(given.ads))),
    "backtest": ("plain", (), (200,), _backtest),
}


def _measure(name: str, folder: Path, paths: list[Path]) -> list[Cost]:
    os.environ["MAVM_CACHE_GB"] = "0"
    model, call, costs = library.AVM.load(folder), CALLS[name][-1], []
    if model.pipeline.text_encoder:
        model.encoders.text.load()
    for path in paths:
        given = Given(model, folder, path, model.read_ads(path))
        if not costs:
            call(given)
        costs.append(cost_within(os.getpid(), lambda given=given: call(given)))
    return costs


def _case(name: str) -> Case:
    kind, usual, slow, _ = CALLS[name]

    def measure(kit: Kit, sizes: Sequence[int]) -> Iterator[Cost]:
        arguments = name, kit.model(kind), [kit.ads(kind, size) for size in sizes]
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            job = process.submit(_measure, *arguments)
            if error := job.exception():
                raise FailedError(f"{name}: {error!r}") from error
            yield from job.result()

    return Case(f"python {name}", measure, usual, slow, "" if usual is ONCE else "ads")


CASES = [_case(name) for name in CALLS]
