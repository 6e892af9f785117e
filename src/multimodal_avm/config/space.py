"""How a city is prepared, and how addresses are placed."""

from pydantic import Field

from multimodal_avm.config.base import Section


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
