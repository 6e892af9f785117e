"""What the cases share: their form, and inputs and models that are made once."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.inputs import KINDS
from benchmarks.places import write_map
from benchmarks.processes import Cost, mavm
from benchmarks.servers import Server, running
from multimodal_avm.encoders.cache import cache_folder

# The ads that each kind's model learns from. The town's model reads prose and photos.
TRAINING = {"plain": 1000, "wide": 300, "town": 50}
TRAINING_SEED, SCORING_SEED = 0, 1
# Left to itself, training would drop generated prose and photos as useless, and scoring would then skip them.
SETTINGS = '[model]\ntext = "on"\nphotos = "on"\n'
CITY_JUNCTIONS = 2500


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable[["Kit", Sequence[int]], Iterable[Cost]]  # one cost a size
    sizes: tuple[int, ...] = (1,)
    slow_sizes: tuple[int, ...] = ()  # only with --slow
    unit: str = "ads"


@dataclass
class Kit:
    folder: Path
    closing: ExitStack  # stops the servers
    stores: dict[tuple[str, int], Path] = field(default_factory=dict)  # by the kind and number of ads under review
    _trainings: dict[Path, Cost] = field(default_factory=dict)
    _servers: dict[tuple, Server] = field(default_factory=dict)

    def ads(self, kind: str, count: int, seed: int = SCORING_SEED) -> Path:
        path = self.folder / f"{kind}-{count}-{seed}" / "ads.csv"
        if not path.exists():
            photos = path.with_name("photos")
            photos.mkdir(parents=True, exist_ok=True)
            KINDS[kind](count, seed, photos).to_csv(path, index=False)
        return path

    def train(self, kind: str, count: int) -> Cost:
        ads = self.ads(kind, count, TRAINING_SEED)
        if ads not in self._trainings:
            settings = ads.with_name("settings.toml")
            settings.write_text("" if kind in ("plain", "wide") else SETTINGS, encoding="utf-8")
            self._trainings[ads] = self.mavm("train", ads, "--out", ads.with_name("model"), "--config", settings)
        return self._trainings[ads]

    def model(self, kind: str) -> Path:
        """The model that values this kind of ads."""
        kind = kind if kind in TRAINING else "town"
        model = self.ads(kind, TRAINING[kind], TRAINING_SEED).with_name("model")
        if not model.exists():
            self.train(kind, TRAINING[kind])
        return model

    def city(self) -> Path:
        if not (city := self.folder / "city").exists():
            self.mavm("space", "build", "--osm", write_map(self.new("map.osm"), CITY_JUNCTIONS), "--out", city)
        return city

    def new(self, name: str) -> Path:
        """A path that nothing has used."""
        return Path(tempfile.mkdtemp(dir=self.folder), name)

    def cold_cache(self) -> Path:
        """It has the prepared encoders, and no listing."""
        cache, prepared = self.new("cache").parent, cache_folder() / "encoders"
        prepared.mkdir(parents=True, exist_ok=True)
        (cache / "encoders").symlink_to(prepared.resolve())
        return cache

    def server(self, *arguments: object) -> Server:
        if arguments not in self._servers:
            started = running(list(arguments), self.cold_cache(), self.new("log.txt"))
            self._servers[arguments] = self.closing.enter_context(started)
        return self._servers[arguments]

    def mavm(self, *arguments: object) -> Cost:
        return mavm(*arguments, cache=self.cold_cache())
