"""How files of ads are read."""

from typing import Literal

from pydantic import Field, field_validator

from multimodal_avm import schema
from multimodal_avm.config.base import Section

DETECTOR = "facebook/detr-resnet-50"


class ReadConfig(Section):
    """The `[read]` section."""

    columns: dict[str, str] = Field(default_factory=dict)
    """Your header -> the column it holds, for headers that are not recognised."""
    ignore: tuple[str, ...] = ()
    """Headers of columns to leave out."""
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
