"""How often `mavm drift` alarms on a market that has not changed, and whether it does on one that has.

    python scripts/drift_alarms.py MARKET... [--trainings 20] [--halves 0]
    python scripts/drift_alarms.py MARKET... --models FOLDER --halves 20

A market is a folder with train.csv, test.csv and answers.csv. Each training is on a random half of train.csv, and the
other half is checked. With `--models`, FOLDER/MARKET/model is checked on test.csv instead. The ads are checked as they
are, with prices 10% up and 10% down, and with areas in square feet; and so are `--halves` random halves of them.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import AVM, read_listings
from multimodal_avm.monitoring.check import drift_in, valued
from multimodal_avm.monitoring.prices import price_checks

SQUARE_FEET = 10.764


def splits(market: Path, options: argparse.Namespace) -> Iterator[tuple[AVM, pd.DataFrame]]:
    """Models, each with priced ads that it was not trained on."""
    config = {"threads": options.threads}
    if options.models:
        model = AVM.load(options.models / market.name / "model", config)
        ads = read_listings(market / "test.csv", model.settings, model.pipeline.conventions)
        prices = pd.read_csv(market / "answers.csv", dtype={"listing_id": str}).set_index("listing_id")["price"]
        yield model, ads.assign(price=ads["listing_id"].map(prices).astype(float))
        return
    ads = read_listings(market / "train.csv")
    for seed in range(options.trainings):
        taught, new = map(np.sort, np.array_split(np.random.default_rng(seed).permutation(len(ads)), 2))
        yield AVM(config).fit(ads.iloc[taught]), ads.iloc[new]


def measure(market: Path, options: argparse.Namespace) -> None:
    outcomes = defaultdict(Counter)
    for model, ads in splits(market, options):
        appraisal, whole = valued(model, ads)
        halves = [whole.sample(frac=0.5, random_state=seed) for seed in range(options.halves)]
        for size, table in [("whole", whole), *(("halves", half) for half in halves)]:
            found = drift_in(appraisal, table)
            outcomes[f"{size}, unchanged"][found.advice] += 1
            if found.drifted:
                print(f"  {size}, unchanged: {found.reasons}", flush=True)
            homes = table[table["ordinary"]].dropna(subset="price").drop_duplicates("property_id")
            for name, times in (
                ("10% up", 1.1),
                ("10% down", 0.9),
            ):  # the inputs are the same, so only prices are tried
                prices = price_checks(
                    homes.assign(price=homes["price"] * times), model.pipeline, model.settings.score.level
                )
                outcomes[f"{size}, {name}"]["fires" if "level" in prices.whole.alarms else "missed"] += 1
            if size == "whole":
                shift = found.prices.whole.shift
        some = ads.sample(min(len(ads), 100), random_state=0)
        found = drift_in(*valued(model, some.assign(area_m2=some["area_m2"] * SQUARE_FEET)))
        outcomes["100 ads in square feet"][found.advice] += 1
    print(f"{market.name}, {len(ads):,} ads, last shift {shift:+.1f}%")
    print(*(f"  {case}: {dict(counts)}" for case, counts in outcomes.items()), sep="\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", type=Path, nargs="+")
    parser.add_argument("--trainings", type=int, default=20)
    parser.add_argument("--halves", type=int, default=0)
    parser.add_argument("--models", type=Path)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    for folder in arguments.markets:
        measure(folder, arguments)
