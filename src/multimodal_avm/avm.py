"""The library's front: a scikit-learn regressor that takes ads."""

import datetime
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d, validate_data

from multimodal_avm.appraisal import COMPARABLES, Appraisal
from multimodal_avm.config import Config, Settings, as_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.explain.explanation import Explanation
from multimodal_avm.facts.extractor import Extraction, extraction_of
from multimodal_avm.frames import numbers_in, with_index_of
from multimodal_avm.ingest import parse_listings, read_listings
from multimodal_avm.model.ensemble import one_blas_thread
from multimodal_avm.model.folder import load_model, save_model
from multimodal_avm.model.pipeline import ValuationPipeline
from multimodal_avm.model.recalibration import recalibrate
from multimodal_avm.progress import track
from multimodal_avm.report.cards import data_sheet, model_card

if TYPE_CHECKING:
    import shap

ROWS_AT_A_TIME = 50_000
_OF_SCORING = ("level", "as_of", "asking_discount")

Ads = Any
"""A pandas or polars frame, or an Arrow table."""


class NotTrainedError(MavmError, NotFittedError):
    """The model has been neither fitted nor loaded."""


class AVM(RegressorMixin, BaseEstimator):
    """An automated valuation model, and a scikit-learn regressor.

    Every method takes ads as a pandas or polars frame, raw or from `read_listings`, and keeps a pandas frame's index.

    Parameters
    ----------
    config : Config or dict, optional
        Any of the settings. The keywords below outrank it.
    preset, device, precision, threads, seed : optional
        The settings of those names.
    level, as_of, asking_discount : optional
        Those of the `[score]` section.
    members : dict, optional
        Your own scikit-learn regressors, by name. They are blended, calibrated and explained like the model's own.
    read, text, photos, link, space, model : dict, optional
        Settings of those sections. `set_params` and a grid search name one as in `model__text`.

    Examples
    --------
    >>> ads = generate_homes(300)
    >>> model = AVM(seed=3).fit(ads[:250])
    >>> model.value(ads[250:], level=0.8)[["value", "low", "high"]].shape
    (50, 3)
    """

    def __init__(
        self,
        config: Settings = None,
        *,
        preset: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        threads: int | None = None,
        seed: int | None = None,
        level: float | None = None,
        as_of: datetime.date | str | None = None,
        asking_discount: float | None = None,
        members: dict[str, Any] | None = None,
        read: dict[str, Any] | None = None,
        text: dict[str, Any] | None = None,
        photos: dict[str, Any] | None = None,
        link: dict[str, Any] | None = None,
        space: dict[str, Any] | None = None,
        model: dict[str, Any] | None = None,
    ) -> None:
        self.config, self.members = config, members
        self.preset, self.device, self.precision, self.threads, self.seed = preset, device, precision, threads, seed
        self.level, self.as_of, self.asking_discount = level, as_of, asking_discount
        self.read, self.text, self.photos, self.link, self.space, self.model = read, text, photos, link, space, model

    def fit(self, X: Ads, y: Any = None) -> Self:
        """Train on the ads `X`. `y` gives their prices, in order; without it, their own price column does."""
        if not _is_frame(X):
            X, y = validate_data(self, X, y, ensure_all_finite="allow-nan", y_numeric=True)
            X = pd.DataFrame(X)
        settings = self._settings()
        # With `y`, no other column must be taken for the price.
        listings = parse_listings(X, settings if y is None else as_config(settings, read={"guess": False}))
        with one_blas_thread():
            return self._take(ValuationPipeline.fit(_priced(listings, y), Encoders(settings)))

    def predict(self, X: Ads) -> np.ndarray:
        """An estimate for every ad, as scikit-learn's metrics need. It warns of those to which `value` gives none."""
        parts = [(np.exp(some.log_values), np.isnan(some.value)) for some in self._batches(X)]
        estimates, is_refused = map(np.concatenate, zip(*parts, strict=True))
        if is_refused.any():
            warnings.warn(
                f"the model refuses to value {is_refused.sum():,} of these ads; `value` says why", stacklevel=2
            )
        return estimates

    def score(self, X: Ads, y: Any = None, sample_weight: Any = None) -> float:
        """The R² of `predict`, over the ads that have a price in `y`, or else in their own price column."""
        prices = numbers_in(_priced(self._parsed(X), y), ["price"])[:, 0]
        if not (is_priced := ~np.isnan(prices)).any():
            raise InputError("none of these ads has a price to score against; give `y`")
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_priced]
        return float(r2_score(prices[is_priced], self.predict(X)[is_priced], sample_weight=weights))

    def appraise(self, listings: Ads, parsed: bool = False, **score: Any) -> Appraisal:
        """Read the ads once, for a result whose `values`, `effects` and `comparables()` come when they are asked for.

        Keywords replace settings of the `[score]` section. With `parsed`, the ads are taken to be as `read_ads` gives.
        """
        settings, table = self.settings.score, listings if parsed else self._parsed(listings)
        if score:
            settings = as_config({"score": settings.model_dump() | score}).score
        found = Appraisal.of(table, self.pipeline, self.encoders, settings)
        found.index = listings.index if isinstance(listings, pd.DataFrame) and not parsed else None
        found.asking = table["price"].to_numpy() if "price" in table else None
        return found

    def value(self, listings: Ads, level: float | None = None) -> pd.DataFrame:
        """One row for each ad, with its status, its value, and the interval that holds its price at this `level`."""
        return self._table(listings, lambda ads: ads.values, **({} if level is None else {"level": level}))

    def quantiles(self, listings: Ads, shares: Sequence[float] = (0.05, 0.25, 0.5, 0.75, 0.95)) -> pd.DataFrame:
        """For each share, the amount that so many of such homes' prices lie below."""
        return self._table(listings, lambda ads: ads.quantiles(shares))

    def explain(self, listings: Ads) -> pd.DataFrame:
        """As `value`, and `base_value` with one `effect_NAME` a group, in money, which sum to `value`."""
        return self._table(listings, lambda ads: ads.values.join(ads.effects))

    def column_effects(self, listings: Ads) -> pd.DataFrame:
        """Finer than `explain`: each input column's effect on the log value."""
        return self._table(listings, lambda ads: ads.column_effects)

    def shap_values(self, listings: Ads) -> "shap.Explanation":
        """The same effects as a `shap.Explanation`, for `shap.plots`."""
        return self.appraise(listings).shap_values()

    def comparables(self, listings: Ads, count: int = COMPARABLES) -> pd.DataFrame:
        """For each ad that gets a value (`subject_id`), the most alike training homes and their adjusted prices."""
        return self._table(listings, lambda ads: ads.comparables(count))

    def explanation(self, listing: Ads) -> Explanation:
        """All that the value of a frame's one ad rests on, as plain data: what its valuation report shows."""
        return self.appraise(listing).explanation()

    def extract(self, listings: Ads) -> Extraction:
        """Facts and their evidence, with the heads and the energy proxy that this model learned."""
        found = extraction_of(self.pipeline.extractor.transform(self._parsed(listings), self.encoders))
        return replace(found, facts=with_index_of(listings, found.facts))

    def photo_direction(self, listings: Ads) -> np.ndarray:
        """For each ad, about how its log value changes with the mean of its photos' embeddings."""
        if (centring := self.pipeline.featurizer.centrings.get("photos")) is None:
            raise InputError("this model's values do not use photos")
        by_fold = np.stack([model.process.directions["photos"] for model in self.pipeline.ensemble.fold_models])
        return np.vstack([ads.routes.shares @ by_fold for ads in self._batches(listings)]) / centring.spread

    def read_ads(self, path: str | Path) -> pd.DataFrame:
        """A file of ads, read as the training file was wherever it is itself silent."""
        return read_listings(path, self.settings, self.pipeline.conventions)

    def recalibrate(self, listings: Ads) -> Self:
        """A new model whose index and intervals follow these newer, priced ads."""
        return clone(self)._take(recalibrate(self.pipeline, self._parsed(listings), self.encoders))

    def without(self, listing_ids: list[str]) -> Self:
        """A new model with these ads' homes gone from its comparables and its matcher."""
        return clone(self)._take(self.pipeline.without(listing_ids))

    def save(self, folder: str | Path) -> None:
        """Write the model folder, with its card and data sheet."""
        save_model(self.pipeline, Path(folder), model_card(self.pipeline), data_sheet(self.pipeline))

    @classmethod
    def load(cls, folder: str | Path, config: Settings = None, **settings: Any) -> Self:
        """Open a model folder. `config` and the keywords say how to score: the device, the level, the date."""
        return cls.of(load_model(Path(folder)), config, **settings)

    @classmethod
    def of(cls, pipeline: ValuationPipeline, config: Settings = None, **settings: Any) -> Self:
        """The same for stages that are already fitted."""
        return cls(config, **settings)._take(pipeline)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `model__text` names a section's setting, and `members__NAME__alpha` a member's."""
        for key, value in params.items():
            name, _, inner = key.partition("__")
            if inner and name in self.get_params():
                value, key = _with_setting(getattr(self, name), inner, value), name
            super().set_params(**{key: value})
        return self._take(self.pipeline_) if hasattr(self, "pipeline_") else self

    @property
    def pipeline(self) -> ValuationPipeline:
        return self._trained().pipeline_

    @property
    def encoders(self) -> Encoders:
        return self._trained().encoders_

    @property
    def settings(self) -> Config:
        return self.encoders.config

    def __repr__(self) -> str:
        if not hasattr(self, "pipeline_"):
            return super().__repr__()
        return f"<{super().__repr__()}, which {self.pipeline.record}>"

    def __getstate__(self) -> dict[str, Any]:
        """Without the loaded encoders, which a copy loads again."""
        return super().__getstate__() | ({"encoders_": replace(self.encoders_)} if hasattr(self, "encoders_") else {})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.positive_only = True
        return tags

    def _trained(self) -> Self:
        if not hasattr(self, "pipeline_"):
            raise NotTrainedError("the model is not trained yet: call `fit`, or open one with `AVM.load`")
        return self

    def _settings(self) -> Config:
        given = self.get_params(deep=False)
        given["score"] = {name: given.pop(name) for name in _OF_SCORING}
        members = given.pop("members")
        return as_config(as_config(given.pop("config"), **given), model={"members": members})

    def _take(self, pipeline: ValuationPipeline) -> Self:
        settings, basis = self._settings(), pipeline.record.basis
        score = pipeline.score.model_copy(update=settings.score.given())
        if score.asking_discount and basis in ("sales", "rents"):
            raise InputError(f"`score.asking_discount` is for asking prices; this model learned {basis}")
        settings = settings.model_copy(update={"score": score})
        self.pipeline_, self.encoders_ = pipeline, Encoders(settings, pipeline.text_encoder, pipeline.photo_encoder)
        return self

    def _parsed(self, listings: Ads) -> pd.DataFrame:
        if not _is_frame(listings) and hasattr(self, "n_features_in_"):
            listings = pd.DataFrame(validate_data(self, listings, reset=False, ensure_all_finite="allow-nan"))
        return parse_listings(listings, self.settings, self.pipeline.conventions)

    def _batches(self, listings: Ads, **score: Any) -> Iterator[Appraisal]:
        """So that memory stays flat. Each is indexed by its ads' positions among all."""
        parsed = self._parsed(listings)
        starts = range(0, max(len(parsed), 1), ROWS_AT_A_TIME)
        for start in track(starts, "Valuing", len(starts)) if len(starts) > 1 else starts:
            batch = parsed.iloc[start : start + ROWS_AT_A_TIME] if len(starts) > 1 else parsed
            found = self.appraise(batch.reset_index(drop=True), parsed=True, **score)
            found.index = batch.index
            yield found

    def _table(self, listings: Ads, part: Callable[[Appraisal], pd.DataFrame], **score: Any) -> pd.DataFrame:
        table = pd.concat(map(part, self._batches(listings, **score)))
        return table.set_axis(listings.index.take(table.index)) if isinstance(listings, pd.DataFrame) else table


def _is_frame(X: Any) -> bool:
    """A path counts, so that the parser can say what to do with one."""
    return isinstance(X, str | Path) or hasattr(X, "columns") or hasattr(X, "collect")


def _priced(listings: pd.DataFrame, y: Any) -> pd.DataFrame:
    if y is None:
        return listings
    if (prices := column_or_1d(y, dtype=None, warn=True)).dtype.kind in "OU" and any(
        type(one) is str for one in prices.tolist()
    ):
        raise InputError("`y` must be numbers; prices that are written as text can stay in the ads' own price column")
    prices = pd.array(prices, "Float64").to_numpy(float, na_value=np.nan)
    if len(prices) != len(listings):
        raise InputError(f"there are {len(listings):,} ads, and `y` has {len(prices):,} prices")
    return listings.assign(price=np.where((prices > 0) & np.isfinite(prices), prices, np.nan))


def _with_setting(section: Any, key: str, value: Any) -> Any:
    """A copy, as the one that the user gave may be shared with other models."""
    if isinstance(section, BaseEstimator):
        return clone(section).set_params(**{key: value})
    section = section.given() if isinstance(section, Config) else section or {}
    name, _, inner = key.partition("__")
    return section | {name: _with_setting(section.get(name), inner, value) if inner else value}
