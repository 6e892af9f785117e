"""The settings: one TOML file, in which unknown keys are errors."""

import tomllib
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError

from multimodal_avm.config.backtest import BacktestConfig
from multimodal_avm.config.base import Section
from multimodal_avm.config.gates import GatesConfig
from multimodal_avm.config.link import LinkConfig
from multimodal_avm.config.model import ModelConfig, ScoreConfig
from multimodal_avm.config.photos import PhotosConfig
from multimodal_avm.config.read import ReadConfig
from multimodal_avm.config.service import ServiceConfig
from multimodal_avm.config.space import SpaceConfig
from multimodal_avm.config.text import TextConfig
from multimodal_avm.errors import InputError


class Config(Section):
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


S = TypeVar("S", bound=Section)


def load_config(path: Path | None = None, **overrides: Any) -> Config:
    return load_settings(Config, path, **overrides)


def load_settings(kind: type[S], path: Path | None, **overrides: Any) -> S:
    """Read a TOML file, if any. Overrides that are not None win; a dict overrides keys within a section."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path else {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a UTF-8 TOML file: {error}") from error
    for key, value in _given(overrides).items():
        section = settings.get(key, {})
        settings[key] = section | _given(value) if isinstance(value, dict) and isinstance(section, dict) else value
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        faults = "; ".join(_describe(fault) for fault in error.errors())
        raise InputError(f"{path or 'options'}: {faults}") from error


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _describe(fault: Any) -> str:
    key = ".".join(map(str, fault["loc"]))
    return f"unknown key `{key}`" if fault["type"] == "extra_forbidden" else f"`{key}`: {fault['msg']}"
