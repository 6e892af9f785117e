"""Times GTWR, with its bandwidth search and its fit at every home: python scripts/gtwr_at_scale.py ADS [HOMES]"""

import resource
import sys
import time

import numpy as np

from multimodal_avm import read_listings
from multimodal_avm.bench.rivals import RivalFeaturizer, rival
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.model.training_set import TrainingSet


def main(path: str, count: str = "10000") -> None:
    config = Config(threads=1)
    training_set = TrainingSet.of(read_listings(path, config), Encoders(config))
    rows = np.random.default_rng(0).permutation(len(training_set.homes))[: int(count)]
    inputs = training_set.inputs().take(rows)
    X, y = RivalFeaturizer.fit(inputs).transform(inputs), np.log(training_set.homes["price"].to_numpy()[rows])
    wall, cpu = time.perf_counter(), time.process_time()
    findings = rival("m5", config).fit(X, y).findings()
    print(findings.tables["Fit to the training homes"].round(3).to_string(index=False))
    print(
        f"{len(X):,} homes, {len(findings.maps)} regressors: {time.perf_counter() - wall:.1f} s, "
        f"{time.process_time() - cpu:.1f} CPU s; the whole process took at most "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
