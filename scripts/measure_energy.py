"""Measures the energy proxy, learned and prior, on ads whose class was removed.

python scripts/measure_energy.py DATA/energy/toulon ...
"""

import argparse
from pathlib import Path

import pandas as pd

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.facts.energy import EnergyProxy, figures_of, ranks_of
from multimodal_avm.facts.extractor import FactExtractor
from multimodal_avm.ingest import read_listings


def measure(folder: Path) -> None:
    config = Config()
    encoders, train, test = Encoders(config), read_listings(folder / "train.csv"), read_listings(folder / "test.csv")
    extractor = FactExtractor.fit(train, encoders)[0]
    reading = extractor.transform(test, encoders)
    answers = pd.read_csv(folder / "answers.csv", index_col="listing_id")["energy_class"]
    ranks = ranks_of(answers[test["listing_id"]])
    prior = EnergyProxy.prior().estimate(reading.facts.table, reading.prose, reading.photo_results, test).dropna()
    results = {
        "training homes, held out": extractor.energy.report,
        f"{len(test)} test ads": figures_of(reading.energy, ranks),
        f"{len(prior)} test ads, by the prior": figures_of(prior, ranks[prior.index]),
    }
    print(folder.name, pd.DataFrame(results).drop(index=["basis", "calibration"]).T.to_string(), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    for chosen in parser.parse_args().folders:
        measure(chosen)
