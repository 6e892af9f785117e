"""The settings: one TOML file, in which unknown keys are errors."""

import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, field_validator

from multimodal_avm import schema
from multimodal_avm.errors import InputError
from multimodal_avm.languages import parsed, validated

DETECTOR = "facebook/detr-resnet-50"


Switch = Literal["auto", "on", "off"]


SplitName = Literal["time", "area", "grouped"]
StudyName = Literal["comparison", "ablation", "importance", "learning", "robustness"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    def given(self) -> dict[str, Any]:
        """The settings that were set, as a dict. Unlike `model_dump`, it leaves a user's regressors as they are."""
        values = {name: getattr(self, name) for name in self.model_fields_set}
        return {name: value.given() if isinstance(value, Section) else value for name, value in values.items()}

    def __repr_args__(self) -> list[tuple[str, Any]]:
        """Only the settings that differ from the defaults."""
        fields = type(self).model_fields
        return [(name, value) for name, value in self if value != fields[name].get_default(call_default_factory=True)]


class ReadConfig(Section):
    """The `[read]` section."""

    columns: dict[str, str] = Field(default_factory=dict)
    """Your header -> the column it holds, for headers that are not recognised."""
    ignore: tuple[str, ...] = ()
    """Headers of columns to leave out."""
    guess: bool = True
    """Work out columns with unknown headers from their cells, their arithmetic and their headers' meaning."""
    encoding: str = "utf-8"
    """Of a CSV or JSON file, such as `cp1253` or `utf-16`."""
    sheet: str | None = None
    """Of a workbook. The default is the one that looks like a table of ads."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for columns whose cells don't show it."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February, where the column doesn't show it."""
    area_unit: Literal["m2", "sqft"] | None = None
    """For areas whose header and cells name no unit."""
    price_per: Literal["home", "m2"] | None = None
    """What a price is for, where its header and cell don't say."""
    multiples: dict[str, Annotated[float, Field(gt=0, le=1e12)]] = Field(default_factory=dict)
    """A word beside prices -> what it multiplies them by, for words that are not understood."""
    deal: Literal["sale", "rent"] | None = None
    """The deal to train on; ads that name none are taken to be of it."""
    currency: str | None = Field(default=None, pattern="^[A-Z]{3}$")
    """The ISO code of the currency to train on; ads that name none are taken to be in it."""
    fetch_photos: bool = False
    """Download photos that are given as URLs."""
    keep_photos: bool = True
    """Keep downloads in the cache, with people and vehicles blurred. If false, they expire when the program ends."""
    photo_hosts: tuple[str, ...] = ()
    """The only hosts to download photos from. The default is any host on the public internet."""
    detector: str = DETECTOR
    """The transformers model, or a folder, that finds people and vehicles to blur."""

    @field_validator("columns")
    @classmethod
    def _onto_the_schema(cls, columns: dict[str, str]) -> dict[str, str]:
        names = list(columns.values())
        for name in names:
            if name not in schema.COLUMNS:
                raise ValueError(f'write "your header" = "column"; `{name}` is none of {", ".join(schema.COLUMNS)}')
            if names.count(name) > 1:
                raise ValueError(f"two headers are given as `{name}`")
        return columns

    @field_validator("encoding")
    @classmethod
    def _a_codec(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError as error:
            raise ValueError(f"no encoding is named `{encoding}`") from error
        return encoding


class TextConfig(Section):
    """The `[text]` section."""

    encoder: str | None = None
    """A transformers model's name, or a folder, in place of the preset's."""


class PhotosConfig(Section):
    """The `[photos]` section."""

    encoder: str | None = None
    """A timm or transformers model's name, or a folder, in place of the preset's."""
    size: int | None = Field(default=None, ge=32, le=1024)
    """The side, in pixels, that photos are resized to."""
    teacher: bool = True
    """Let the prompted model teach a backbone that has no prompts. If false, heads learn from the ads' labels alone."""


class LinkConfig(Section):
    """The `[link]` section."""

    threshold: float = Field(default=0.5, ge=0.05, lt=1)
    """How probable it must be that two ads are one home for them to be merged."""


class LayerConfig(Section):
    """A `[space.layers.NAME]` section, for the layer or series whose file is called NAME."""

    crs: str | None = None
    """Such as `EPSG:2100`, for a file that does not name its own."""
    table: str | None = None
    """Which to read, of a GeoPackage that holds several."""
    totals: list[str] | None = None
    """The columns that count something, and so add up. By default, a point layer's columns of whole numbers."""
    lag_days: int = Field(default=60, ge=0, le=3660)
    """How long after a period's end a series' figure is published."""


class SpaceConfig(Section):
    """The `[space]` section."""

    walk_kmh: float = Field(default=4.8, ge=1, le=30)
    """Walking speed."""
    drive_kmh: dict[str, float] = Field(default_factory=dict)
    """Speeds by OpenStreetMap road class, in place of ours."""
    detour: float = Field(default=1.3, ge=1, le=3)
    """How much longer than a straight line a walk is, where there is no street map."""
    peak_hour: float = Field(default=8, ge=0, lt=24)
    """When transit is measured at its peak."""
    off_peak_hour: float = Field(default=13, ge=0, lt=24)
    """When it is measured off its peak."""
    wait_penalty_minutes: float = Field(default=2, ge=0, le=60)
    """Added for each wait at a stop, on top of its length, when measuring accessibility."""
    transfer_penalty_minutes: float = Field(default=5, ge=0, le=60)
    """Added for each change of vehicle, likewise."""
    reach_minutes: float = Field(default=30, ge=1, le=120)
    """The threshold of cumulative accessibility and of 2SFCA."""
    decay: float = Field(default=0.1, gt=0, le=2)
    """Gravity weighs an opportunity by exp(-decay * minutes)."""
    demand: str = "population"
    """The layers' column that competes for services in 2SFCA."""
    layers: dict[str, LayerConfig] = Field(default_factory=dict)
    """`[space.layers.NAME]` sections, with `crs`, `totals` and `lag_days`."""
    geocoder_url: str | None = Field(default=None, pattern=r"^https?://[^{}]*\{query\}[^{}]*$")
    """A service that answers as Nominatim does, asked before the map. Ads' addresses are sent to it."""
    geocoder_rate: float = Field(default=1, gt=0, le=1000)
    """Requests a second."""


class ModelConfig(Section):
    """The `[model]` section."""

    text: Switch = "auto"
    """`on`, `off` (prose is not read at all), or `auto`, which keeps an ad's wording where it helps."""
    photos: Switch = "auto"
    """The same for photos."""
    keep: tuple[str, ...] = ()
    """Columns to use although they seem to give the price away, or to be identifiers."""
    drop: tuple[str, ...] = ()
    """Columns not to use."""
    monotone: dict[str, Literal["rising", "falling"] | tuple[str, ...]] = {}
    """More columns in which better is never worth less: `rising`, `falling`, or the values from worst to best."""
    basis: Literal["asking", "sales"] | None = None
    """`asking` or `sales`. The default is what the file shows, or else `not stated`."""
    space: Path | None = None
    """A city prepared by `mavm space build`. The model carries what scoring needs of it."""
    cpi: Path | None = None
    """A table of dates and a consumer price index, to deflate prices by."""
    weight_column: str | None = None
    """A column of positive row weights."""
    target_mix: Path | None = None
    """A file of ads. Training is re-weighted to resemble them; their prices are not read."""
    tune_seconds: float = Field(default=0, ge=0, le=7 * 86400)
    """How long Optuna searches for LightGBM's settings."""
    tune_trials: int = Field(default=0, ge=0, le=10_000)
    """How many settings Optuna tries besides the defaults. With `tune_seconds` too, the first limit met ends it."""
    eliminate_features: bool = False
    """Recursive feature elimination for LightGBM."""
    trees_device: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    """LightGBM's device: `auto`, `cpu`, `gpu` (OpenCL) or `cuda`."""
    members: dict[str, Annotated[Any, PlainSerializer(repr, when_used="json")]] = Field(default={}, max_length=3)
    """Up to three more members of the blend, by name: scikit-learn regressors, or their import paths."""


class ScoreConfig(Section):
    """The `[score]` section. A model remembers the level and the discount that it was trained with."""

    level: float = Field(default=0.95, gt=0, lt=1)
    """The chance that the price lies from `low` to `high`."""
    as_of: datetime.date | None = None
    """Value every home at this date, rather than at its own."""
    asking_discount: float = Field(default=0, ge=0, lt=0.5)
    """How far sales fall below asking prices, such as 0.05. It is taken off every value."""


class BacktestConfig(Section):
    """The `[backtest]` section."""

    splits: tuple[SplitName, ...] | None = None
    """Any of `time`, `area` and `grouped`. The default is all three, or none beside your own folds."""
    folds: int | None = Field(default=None, ge=2, le=50)
    """Of each split. The default is 5, and 3 past 5,000 homes."""
    latest_share: float = Field(default=0.3, gt=0, le=0.8)
    """The share of the dated homes that the time split tests."""
    block_km: float | None = Field(default=None, gt=0, le=5000)
    """The side of the area split's blocks. The default makes them worth 30 equal ones."""
    buffer_km: float | None = Field(default=None, ge=0, le=5000)
    """No training home is this near a test home of the area split. The default is a tenth of a block's side."""
    studies: tuple[StudyName, ...] = Field(default=get_args(StudyName), min_length=1)
    """Any of `comparison`, `ablation`, `importance`, `learning` and `robustness`."""
    rivals: tuple[str, ...] = ()
    """Names or import paths of models to compare, besides hedonic OLS and the comparative method."""
    trials: int = Field(default=0, ge=0, le=10_000)
    """How many settings each model tries besides its defaults, on splits of each fold's own training homes."""
    by: tuple[str, ...] = ()
    """Columns to test for bias by, besides zone, type, price, value, size and age."""
    least_gain: float = Field(default=0.02, ge=0, lt=1)
    """The share of the error that a channel must remove to be worth adopting."""


class ServiceConfig(Section):
    """The `[service]` section."""

    max_body_mb: float = Field(default=100, gt=0, le=4096)
    """The largest request, photos included. Its JSON may take up to 16 MB of that."""
    max_batch: int = Field(default=1000, ge=1, le=100_000)
    """The most ads in a request."""
    max_queue: int = Field(default=64, ge=1, le=10_000)
    """The most requests that are waiting or being answered."""


class GatesConfig(Section):
    """The `[gates]` section. Each limit is on how much worse than production's model another may be."""

    min_homes: int = Field(default=100, ge=20)
    """Priced homes that neither model learned from. With fewer, nothing is promoted or rolled back."""
    error: float = Field(default=0.03, ge=0)
    """The rise in mean absolute log error, as a share of production's."""
    cod: float = Field(default=0.05, ge=0)
    """The rise in COD, as a share of production's."""
    prb: float = Field(default=0.01, ge=0)
    """How much further from zero PRB may lie than production's does, or than the IAAO's 0.05."""
    coverage: float = Field(default=0.02, ge=0)
    """How much further the share of prices inside the interval may fall short of its level."""
    valued: float = Field(default=0.02, ge=0)
    """The fall in the share of homes that get a value."""
    subgroup: float = Field(default=0.15, ge=0)
    """The rise in error within any zone, type, source, or band of area, age or price, as a share of production's."""


class Config(Section):
    """The settings, as an object. Whatever takes one also takes a dict of the same shape.

    Examples
    --------
    >>> Config(seed=3, model={"text": "off"})
    Config(seed=3, model=ModelConfig(text='off'))
    """

    preset: Literal["fast", "best"] | None = None
    """Which encoders to use. The default is `fast` on a CPU and `best` on a GPU."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto`, `cpu` or `cuda`."""
    precision: Literal["auto", "float32"] = "auto"
    """`auto` is int8 on a CPU and half precision on a GPU; `float32` runs torch on either."""
    threads: int | None = Field(default=None, ge=1, le=1024)
    """The default is every core this process may use."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """One seed gives one model."""
    read: ReadConfig = ReadConfig()
    text: TextConfig = TextConfig()
    photos: PhotosConfig = PhotosConfig()
    link: LinkConfig = LinkConfig()
    space: SpaceConfig = SpaceConfig()
    model: ModelConfig = ModelConfig()
    score: ScoreConfig = ScoreConfig()
    backtest: BacktestConfig = BacktestConfig()
    service: ServiceConfig = ServiceConfig()
    gates: GatesConfig = GatesConfig()


Settings = Config | dict[str, Any] | None


def as_config(config: Settings, **overrides: Any) -> Config:
    """As a user of the library gave it. Overrides are as in `load_settings`."""
    if isinstance(config, Config) and not overrides:
        return config
    if not isinstance(config, Config | dict | None):
        raise InputError(f"the config must be a Config or a dict, not {type(config).__name__}")
    given = config.given() if isinstance(config, Config) else _overridden({}, config or {})
    return validated(_overridden(given, overrides), Config, "options")


def load_config(path: Path | None = None, **overrides: Any) -> Config:
    return load_settings(Config, path, **overrides)


def load_settings[S: Section](kind: type[S], path: Path | None, **overrides: Any) -> S:
    """Read a TOML file, if any. Overrides that are not None win; a dict overrides keys within a section."""
    try:
        settings = parsed(path.read_bytes(), path) if path else {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return validated(_overridden(settings, overrides), kind, path or "options")


def _overridden(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    for key, value in _given(overrides).items():
        section = settings.get(key, {})
        settings[key] = section | _given(value) if isinstance(value, dict) and isinstance(section, dict) else value
    return settings


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
