"""Check a trained model's promises on a real market.

    python scripts/check_values.py MODEL MARKET

MARKET is a folder with train.csv, test.csv and answers.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm import AVM, read_listings


def main(folder: Path, market: Path) -> None:
    model = AVM.load(folder)
    train, test = (
        read_listings(market / f"{part}.csv", known=model.pipeline.conventions) for part in ("train", "test")
    )
    values = model.value(test)
    prices = values["listing_id"].map(pd.read_csv(market / "answers.csv", index_col="listing_id")["price"])
    covered = prices.between(values["low"], values["high"]).groupby(pd.qcut(values["value"], 5)).mean()
    print("coverage by fifth of value, %:", (100 * covered).round(1).tolist())

    sample = train.iloc[:: len(train) // 5000 + 1]
    errors = np.abs(np.log(model.value(sample)["value"] / sample["price"].to_numpy()))
    print(f"error on the training file: {100 * errors.mean():.2f}; the model {model.pipeline.record}")

    alone = pd.concat([model.value(test.iloc[[row], ::-1]) for row in range(10)])["value"].to_numpy()
    print(f"alone against in the batch: at most {np.nanmax(np.abs(alone / values['value'][:10].to_numpy() - 1)):.0e}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
