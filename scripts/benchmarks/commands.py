"""Every command, as a whole process with no listing cached."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.kit import CITY_JUNCTIONS, TRAINING, TRAINING_SEED, Case, Kit
from benchmarks.places import write_map, write_pages
from benchmarks.processes import Cost

TABLE, PROSE, PHOTOS = (1, 2000, 20_000), (1, 10, 100), (1, 2, 20)


def command(
    name: str, line: str, kind: str, sizes: tuple[int, ...], slow: tuple[int, ...] = (), unit: str = "ads"
) -> Case:
    """In `line`, the words of `_STANDS_FOR` become paths, and so does any word that starts with OUT."""

    def argument(word: str, kit: Kit, size: int) -> object:
        if word.startswith("OUT"):
            return kit.new(word.lower())
        return _STANDS_FOR[word](kit, kind, size) if word in _STANDS_FOR else word

    def measure(kit: Kit, sizes: Sequence[int]) -> Iterator[Cost]:
        return (kit.mavm(*(argument(word, kit, size) for word in line.split())) for size in sizes)

    return Case(f"mavm {name}", measure, sizes, slow, unit)


def training(name: str, kind: str, sizes: tuple[int, ...], slow: tuple[int, ...] = ()) -> Case:
    return Case(f"mavm {name}", lambda kit, sizes: (kit.train(kind, size) for size in sizes), sizes, slow)


def _registry(kit: Kit, *_: object) -> Path:
    """A copy of one with model 1 in production, and a recalibrated model 2."""
    registry, model = kit.folder / "registry", kit.model("plain")
    if not registry.exists():
        kit.mavm("recalibrate", model, kit.ads("plain", 200, seed=2), "--out", newer := kit.new("model"))
        for arguments in (("add", model), ("promote", 1, "--why", "first"), ("add", newer)):
            kit.mavm("registry", arguments[0], registry, *arguments[1:])
    return shutil.copytree(registry, kit.new("registry"))


def _registry_with_trial(kit: Kit, *_: object) -> Path:
    kit.mavm("registry", "promote", registry := _registry(kit), 2, "--shadow", "--why", "trial")
    return registry


def _store(kit: Kit, kind: str, size: int) -> Path:
    kit.mavm("dedup", kit.ads(kind, size), "--out", kit.new("homes.csv"), "--store", store := kit.new("store.sqlite"))
    return store


def _log(kit: Kit, kind: str, size: int) -> Path:
    store = kit.new("store.sqlite")
    kit.mavm("score", kit.model(kind), kit.ads(kind, size), "--out", kit.new("values.csv"), "--store", store)
    return store


_STANDS_FOR: dict[str, Callable[[Kit, str, int], object]] = {
    "SIZE": lambda kit, kind, size: size,
    "ADS": lambda kit, kind, size: kit.ads(kind, size),
    "TRAINING": lambda kit, kind, size: kit.ads(kind, size, TRAINING_SEED),
    "PHOTOS": lambda kit, kind, size: kit.ads(kind, size).with_name("photos"),
    "PAGES": lambda kit, kind, size: write_pages(kit.new("pages"), kit.ads(kind, size)),
    "MODEL": lambda kit, kind, size: kit.model(kind),
    "MAP": lambda kit, kind, size: write_map(kit.new("map.osm"), size),
    "CITY": lambda kit, kind, size: kit.city(),
    "STORE": _store,
    "LOG": _log,
    "REGISTRY": _registry,
    "TRIAL": _registry_with_trial,
}

_SCORE, _EXPLAIN = "score MODEL ADS --out OUT.csv", "explain MODEL ADS --row 1 --out OUT.html"
_FINETUNE_PHOTOS = "finetune photos TRAINING --encoder timm/resnet18.a1_in1k --size 128 --epochs 1 --out OUT"

CASES = [
    command("--help", "--help", "plain", (1,), unit=""),
    command("download", "download", "plain", (1,), unit=""),
    command("check", "check ADS", "plain", TABLE),
    training("train", "plain", (TRAINING["plain"], 10_000)),
    training("train, 300 columns", "wide", (TRAINING["wide"],), slow=(3000,)),
    training("train, prose", "prose", (100,), slow=(1000, 10_000)),
    training("train, long prose", "long", (), slow=(100, 1000)),
    training("train, short prose and 2 photos", "town", (TRAINING["town"],), slow=(500,)),
    command("recalibrate", "recalibrate MODEL ADS --out OUT", "plain", (200, 2000)),
    command("score", _SCORE, "plain", TABLE),
    command("score, 300 columns", _SCORE, "wide", (1, 1000), slow=(10_000,)),
    command("score, prose", _SCORE, "prose", PROSE),
    command("score, long prose", _SCORE, "long", (1, 10), slow=(100,)),
    command("score, prose and 5 photos", _SCORE, "photos", PHOTOS),
    command("score, prose and 5 photos of 12 megapixels", _SCORE, "12-megapixel", (1, 10)),
    command("score, prose and 40 photos", _SCORE, "40-photos", (1,), slow=(10,)),
    command("score --explain", f"{_SCORE} --explain", "plain", (1, 200, 2000)),
    command("score --comparables", f"{_SCORE} --comparables OUT.csv", "plain", (1, 200, 2000)),
    command("score --store", f"{_SCORE} --store OUT.sqlite", "plain", (1, 200, 2000)),
    command("predictions", "predictions LOG --model MODEL --out OUT.csv", "plain", (200, 2000)),
    command("explain", _EXPLAIN, "plain", (1, 20_000)),
    command("explain, prose and 5 photos", _EXPLAIN, "photos", (1,)),
    command("explain, the model", "explain MODEL --out OUT.html", "plain", (1,), unit=""),
    command("audit --export", "audit MODEL ADS --store OUT.sqlite --export OUT.xlsx", "plain", (1, 200, 2000)),
    command("extract", "extract ADS --out OUT.csv", "prose", PROSE),
    command("photos", "photos PHOTOS --out OUT.csv", "photos", (1, 10), unit="ads of 5 photos"),
    command("photos --cam", "photos PHOTOS --out OUT.csv --cam OUT --cam-head room", "town", (), slow=(1, 10)),
    command("dedup", "dedup ADS --out OUT.csv", "prose", (1, 500, 5000)),
    command("embed", "embed ADS --out OUT.parquet", "prose", PROSE),
    command("backtest", "backtest TRAINING --out OUT --studies comparison --folds 2", "plain", (200,), slow=(2000,)),
    command("backtest, every study", "backtest TRAINING --out OUT", "plain", (), slow=(200, 2000)),
    command("drift", "drift MODEL ADS --out OUT.html", "plain", TABLE[1:]),
    command("registry add", "registry add OUT MODEL", "plain", (1,), unit=""),
    command("registry list", "registry list REGISTRY", "plain", (1,), unit=""),
    command("registry compare", "registry compare REGISTRY 2 ADS", "plain", (200, 2000)),
    command("registry promote", "registry promote REGISTRY 2 ADS --why newer", "plain", (200, 2000)),
    command("registry rollback", "registry rollback TRIAL --why worse", "plain", (1,), unit=""),
    command("forget", "forget home-1-0 --store STORE", "plain", TABLE[1:], unit="ads in the store"),
    command("scrape", "scrape --from-folder PAGES --out OUT", "prose", PROSE, unit="saved pages"),
    command("space build", "space build --osm MAP --out OUT", "plain", (250, CITY_JUNCTIONS), (25_000,), "junctions"),
    command("space features", "space features CITY ADS --out OUT.csv", "plain", TABLE),
    command("space times", "space times CITY ADS --out OUT.csv", "plain", PROSE, unit="points"),
    command("space isochrone", "space isochrone CITY ADS --out OUT.geojson", "plain", PROSE, unit="points"),
    command("space score", "space score MODEL ADS --out OUT.csv", "plain", PROSE),
    command("finetune text", "finetune text TRAINING --epochs 1 --out OUT", "town", (), slow=(TRAINING["town"], 500)),
    command("finetune photos", _FINETUNE_PHOTOS, "town", (), slow=(TRAINING["town"], 500)),
    command("demo", "demo --homes SIZE --out OUT", "plain", (), slow=(40, 400), unit="homes"),
]
