"""Sets the rivals against each other on real markets: python scripts/compare_rivals.py DATA OUT

DATA/markets/* each hold train.csv, test.csv and answers.csv. Rivals learn, and are tuned, on train.csv alone. Each
market's table and each rival's values are kept in OUT, so a stopped run resumes. It prints the errors as Markdown.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import read_listings
from multimodal_avm.bench.rivals import CannotRun, RivalFeaturizer, expand, rival, tuned
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.files import atomic
from multimodal_avm.ingest import conventions_of
from multimodal_avm.model.training_set import TrainingSet

# Each rival that a paper puts forward, and those that it should beat.
CLAIMS = {
    "catboost": ("ols", "comparative", "tabnet"),
    "sem": ("ols",),
    "stack": ("catboost",),
    "attention": ("lightgbm",),
    "m4": ("m2", "m3", "gwr"),
    "m5": ("m4",),
    "random-forest": ("ols-plain", "ols"),
    "extra-trees": ("ols-plain", "ols"),
    "knn": ("ols-plain", "ols"),
    "xgboost": ("ols", "random-forest", "adaboost", "mlp", "xgboost-no-open-data"),
    "xgboost-rfe": ("xgboost",),
    "location-score": ("lightgbm",),
}


def prepared(market: Path, out: Path, config: Config) -> pd.DataFrame:
    """The training homes, cleaned and merged as the value model has them, and then the test ads, with no price."""
    path = out / market.name / "table.parquet"
    if not path.exists():
        encoders, ads = Encoders(config), read_listings(market / "train.csv", config)
        training_set, test = (
            TrainingSet.of(ads, encoders),
            read_listings(market / "test.csv", config, conventions_of(ads)),
        )
        known = training_set.inputs()
        new = Inputs.of(
            training_set.extractor.transform(
                test.drop(columns=["price", *training_set.ignored], errors="ignore"), encoders
            )
        )
        featurizer = RivalFeaturizer.fit(known)
        parts = [
            featurizer.transform(known).assign(
                log_price=np.log(training_set.homes["price"]), id=training_set.homes["listing_id"]
            ),
            featurizer.transform(new).assign(id=test["listing_id"]),
        ]
        with atomic(path) as scratch:
            pd.concat(parts, ignore_index=True).set_index("id").to_parquet(scratch)
    return pd.read_parquet(path)


def outcome(name: str, table: pd.DataFrame, trials: int, config: Config) -> dict:
    is_known, X = table["log_price"].notna(), table.drop(columns="log_price")
    y = table["log_price"][is_known].to_numpy()
    try:
        model, started = rival(name, config), time.process_time()
        model = tuned(model, X[is_known], y, trials).fit(X[is_known], y)
        values = dict(zip(X.index[~is_known], model.predict(X[~is_known]).round(5), strict=True))
    except CannotRun as reason:
        return {"skipped": str(reason)}
    return {"seconds": time.process_time() - started, "log_values": values}


def errors_on(market: Path, options: argparse.Namespace) -> pd.DataFrame:
    """Each test home's absolute log error, times 100, by rival. It is empty for a rival that can't run."""
    config, errors = Config(threads=1), {}
    (options.out / market.name).mkdir(parents=True, exist_ok=True)
    table = prepared(market, options.out, config)
    prices = pd.read_csv(market / "answers.csv", dtype={"listing_id": str}, index_col="listing_id")["price"]
    for name in expand(options.rivals):
        path = options.out / market.name / f"{name}.{options.trials}.json"
        if not path.exists():
            with atomic(path) as scratch:
                scratch.write_text(json.dumps(outcome(name, table, options.trials, config)))
        values = pd.Series(json.loads(path.read_text()).get("log_values", {}), dtype=float)
        errors[name] = 100 * (values.reindex(prices.index) - np.log(prices)).abs()
    return pd.DataFrame(errors)


def mean_of(errors: pd.Series) -> str:
    return "–" if errors.isna().any() else f"{errors.mean():.2f}"


def change_in(errors: pd.Series, base: pd.Series) -> str:
    """In brackets if it lies within two standard errors of the homes' paired differences."""
    if (differences := errors - base).isna().any():
        return "–"
    change = f"{differences.mean() / base.mean():+.1%}"
    return change if abs(differences.mean()) > 2 * differences.sem() else f"({change})"


def show(title: str, markets: list[str], rows: dict[str, list[str]]) -> None:
    print(f"\n| {title} | {' | '.join(markets)} |\n|{'---|' * (len(markets) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--markets", nargs="+", help="by default, all")
    parser.add_argument("--rivals", nargs="+", default=["all"])
    parser.add_argument("--trials", type=int, default=0, help="settings tried for each rival, besides its defaults")
    options = parser.parse_args()
    markets = options.markets or sorted(path.name for path in (options.data / "markets").iterdir())
    tables, names = [errors_on(options.data / "markets" / name, options) for name in markets], expand(options.rivals)
    show("Rival", markets, {f"`{name}`": [mean_of(table[name]) for table in tables] for name in names})
    pairs = [(name, base) for name, bases in CLAIMS.items() for base in bases if {name, base} <= set(names)]
    changes = {
        f"`{name}` against `{base}`": [change_in(one[name], one[base]) for one in tables] for name, base in pairs
    }
    show("Change in error", markets, changes)


if __name__ == "__main__":
    main()
