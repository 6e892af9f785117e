"""The Sintra paper's models: M0 to M3 by least squares, and M4 and M5 by GTWR. All have the same traits."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from multimodal_avm.bench.rivals.base import Findings, Rival, Space
from multimodal_avm.bench.rivals.fixed_effects import Periods, WithinEstimator, Zones
from multimodal_avm.bench.rivals.gtwr import Gtwr, aicc
from multimodal_avm.bench.rivals.table import (
    AREA,
    DATE,
    CannotRun,
    DummyEncoder,
    ImputingScaler,
    ages_of,
    is_location,
    map_of,
    numbers_in,
    placed_rows,
    places_of,
    territorial_in,
    traits_in,
    varies,
)
from multimodal_avm.evaluate.ratios import ratio_study
from multimodal_avm.text.masking.contacts import redact

AGE = "year_built"
TRAITS, HOMES_A_TRAIT = 8, 8  # a local regression has few homes, so it can bear few regressors
MOST_COMPONENTS = 4
UNIT = "as the change in log price for one standard deviation, or for a level"


@dataclass
class Traits:
    """The paper's log area, log age, lot and type where the market has them, and then the most telling of the rest."""

    newest: float
    scaled: ImputingScaler
    dummies: DummyEncoder
    chosen: list[int]

    @classmethod
    def fit(cls, X: pd.DataFrame, y: np.ndarray) -> "Traits":
        newest = X[AGE].max() if AGE in X else np.nan
        numbers = [name for name in numbers_in(_aged(X, newest)) if not is_location(name)]
        categories = traits_in(X)
        traits = cls(newest, ImputingScaler().fit(_aged(X, newest)[numbers]), DummyEncoder().fit(X[categories]), [])
        left = traits._every(X)
        left, errors, sources = left - left.mean(axis=0), y - y.mean(), traits.scaled.sources_ + traits.dummies.sources_
        wanted = [name for name in (AREA, AGE, "lot_m2", "property_type") if name in sources]
        for turn in range(min(TRAITS, len(X) // HOMES_A_TRAIT)):
            sizes = (left**2).sum(axis=0)
            gains = np.where(sizes > 1e-4 * len(X), (errors @ left) ** 2 / (sizes + 1e-12), 0)
            asked = gains * [name in wanted[turn : turn + 1] for name in sources]
            if not gains.any():
                break
            traits.chosen.append(best := int((asked if asked.any() else gains).argmax()))
            left = left - np.outer(left[:, best], left[:, best] @ left / sizes[best])
        return traits

    @property
    def names(self) -> list[str]:
        numbers = ["log age" if name == AGE else name for name in self.scaled.columns_]
        marks = [f"{name} unknown" for name in self.scaled.sources_[len(numbers) :]]
        levels = [f"{name}: {one}" for name, some in self.dummies.levels_.items() for one in ("other", *some[1:])]
        return [redact([*numbers, *marks, *levels][column]) for column in self.chosen]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return self._every(X)[:, self.chosen]

    def _every(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.scaled.transform(_aged(X, self.newest)), self.dummies.transform(X)])


@dataclass
class Territory:
    """As in the paper, access and the other territorial columns are reduced apart. Kaiser's rule keeps components."""

    parts: dict[str, tuple[ImputingScaler, PCA]]

    @classmethod
    def fit(cls, X: pd.DataFrame) -> "Territory":
        if not (columns := territorial_in(X)):
            raise CannotRun("these homes have no territorial columns; `model.space` adds them")
        parts, access = {}, [name for name in columns if name.startswith("space_")]
        for theme, names in (("access", access), ("territory", [name for name in columns if name not in access])):
            if names:
                scaled = ImputingScaler().fit(X[names])
                numbers = scaled.transform(X)[:, : len(names)]
                count = np.clip((PCA().fit(numbers).explained_variance_ >= 1).sum(), 1, MOST_COMPONENTS)
                parts[theme] = scaled, PCA(count, whiten=True, svd_solver="full").fit(numbers)
        return cls(parts)

    @property
    def names(self) -> list[str]:
        return [f"{theme} {one + 1}" for theme, (_, pca) in self.parts.items() for one in range(pca.n_components_)]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        scores = [pca.transform(scaled.transform(X)[:, : len(scaled.columns_)]) for scaled, pca in self.parts.values()]
        return np.hstack([np.zeros((len(X), 0)), *scores])

    def loadings(self) -> pd.DataFrame:
        """Each component's share of its theme's variance, and the three columns that load on it most."""
        rows = []
        for scaled, pca in self.parts.values():
            loadings = pca.components_ * np.sqrt(pca.explained_variance_)[:, None]
            for axis, share in zip(loadings, pca.explained_variance_ratio_, strict=True):
                most = np.argsort(-np.abs(axis))[:3]
                rows.append((100 * share, ", ".join(f"{scaled.columns_[i]} {axis[i]:+.2f}" for i in most)))
        table = pd.DataFrame(rows, self.names, ["variance_percent", "loadings"])
        return table.reset_index(names="component")


def _aged(X: pd.DataFrame, newest: float) -> pd.DataFrame:
    return X if np.isnan(newest) else X.assign(**{AGE: np.log1p(ages_of(X, newest))})


@dataclass(kw_only=True, eq=False, repr=False)
class _Sintra(Rival):
    territory: bool = False

    def learn_variables(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.territory_ = Territory.fit(X) if self.territory else Territory({})
        self.traits_ = Traits.fit(X, y)

    @property
    def names(self) -> list[str]:
        return [*self.traits_.names, *self.territory_.names]

    def variables(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.traits_.transform(X), self.territory_.transform(X)])

    def tables(self, y: np.ndarray, fitted: np.ndarray, parameters: float, more: dict) -> dict[str, pd.DataFrame]:
        """The paper's indicators. It takes them on the homes that were fitted, so they flatter a flexible model."""
        ratios, residuals = ratio_study(np.exp(fitted), np.exp(y)), y - fitted
        figures = more | {
            "Parameters": parameters,
            "Adjusted R²": 1 - np.mean(residuals**2) / y.var() * (len(y) - 1) / (len(y) - parameters),
            "AICc": aicc(residuals, parameters, len(y)),
            "COD": ratios["cod"],
            "PRD": ratios["prd"],
        }
        tables = {"Fit to the training homes": pd.DataFrame(figures.items(), columns=["figure", "value"])}
        return tables | ({"Territorial components": self.territory_.loadings()} if self.territory else {})


@dataclass(kw_only=True, eq=False, repr=False)
class GlobalSintra(_Sintra):
    zones: Literal["coarse", "fine"] | None = None  # the paper's parishes and localities

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.zones_ = getattr(Zones, self.zones)(X, self.seed) if self.zones else Zones.whole()
        if self.zones and len(self.zones_) < 2:
            raise CannotRun("it needs zones: a district, a postcode, or coordinates for 50 homes")
        self.learn_variables(X, y)
        self.periods_ = Periods.fit(X)
        fit = WithinEstimator.of(self._matrix(X), self.zones_.codes(X) + 1)
        self.slopes_, self.intercepts_, residuals = fit.solve(y)
        self.used_, self.outcome_ = fit.used, (y, y - residuals, len(y) - fit.freedom)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._matrix(X)[:, self.used_] @ self.slopes_ + self.intercepts_[self.zones_.codes(X) + 1]

    def findings(self) -> Findings:
        tables = self.tables(*self.outcome_, {f"Zones ({self.zones_})": len(self.zones_)})
        slopes = pd.DataFrame({"regressor": pd.Series(self.names), "coefficient": pd.Series(self.slopes_, self.used_)})
        return Findings(tables | {f"Coefficients, {UNIT}": slopes.dropna().reset_index(drop=True)})

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        return np.hstack([self.variables(X), self.periods_.dummies(X)])


@dataclass(kw_only=True, eq=False, repr=False)
class LocalSintra(_Sintra):
    """A date outside training counts as the nearest in it. A home without a place gets the global coefficients."""

    timed: bool = True
    kernel: Literal["gaussian", "bisquare"] = "gaussian"
    shrinkage: float = 1.0
    most_homes: int | None = 200_000

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        placed = placed_rows(X)
        self.homes_, y = X[placed], y[placed]
        self.learn_variables(self.homes_, y)
        self.days_ = self.homes_[DATE].quantile([0, 0.5, 1]).to_numpy() if varies(self.homes_, DATE) else np.zeros(3)
        points = self._points(self.homes_, undated=self.days_[1])
        self.gtwr_ = Gtwr(points, self._matrix(self.homes_), y, self.kernel, self.shrinkage)
        self.bandwidth_ = self.gtwr_.search(self.timed, self.seed)
        self.overall_ = np.linalg.lstsq(self.gtwr_.matrix, y)[0]

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        coefficients, placed = np.tile(self.overall_, (len(X), 1)), places_of(X)[1]
        coefficients[placed] = self.gtwr_.coefficients(self._points(X, self.days_[2])[placed], self.bandwidth_)
        return (coefficients * self._matrix(X)).sum(axis=1)

    def space(self) -> Space:
        return {"kernel": ["gaussian", "bisquare"], "shrinkage": (0.1, 10.0)}

    def findings(self) -> Findings:
        fit, bandwidth = self.gtwr_.fit(self.bandwidth_), self.bandwidth_
        names = ["the constant", *self.names]
        chosen = {"Neighbours": bandwidth.neighbours, "km that a year counts for": 365.25 * bandwidth.km_a_day}
        spread = pd.DataFrame(np.percentile(fit.coefficients, [5, 25, 50, 75, 95], axis=0).T, names)
        spread = spread.set_axis(["p5", "p25", "median", "p75", "p95"], axis=1).assign(overall=self.overall_)
        tables = self.tables(self.gtwr_.y, fit.fitted, fit.parameters, chosen)
        tables[f"Local coefficients, {UNIT}"] = spread.reset_index(names="regressor")
        maps = {
            f"The coefficient of {name}": map_of(self.homes_, column)
            for name, column in zip(names, fit.coefficients.T, strict=True)
        }
        return Findings(tables, maps)

    def _matrix(self, X: pd.DataFrame) -> np.ndarray:
        return np.column_stack([np.ones(len(X)), self.variables(X)])

    def _points(self, X: pd.DataFrame, undated: float) -> np.ndarray:
        days = X.reindex(columns=[DATE])[DATE].fillna(undated).clip(self.days_[0], self.days_[2])
        return np.column_stack([places_of(X)[0], days])
