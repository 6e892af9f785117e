"""Checks the ranking of sentences on real ads: python scripts/explain/sentences.py MODEL ADS [COUNT]

For the first ads with three sentences or more, it cuts the top sentence, and a random one, out of the ad's own cell and
values both as new ads. The random one may be the top one, which counts as a failure.
"""

import sys

import numpy as np
import pandas as pd

from multimodal_avm import AVM
from multimodal_avm.explain.removal import Sentence, sentence_effects


def without(ad: pd.DataFrame, sentence: Sentence) -> pd.DataFrame:
    cell = ad[sentence.column].iloc[0]
    return ad.assign(**{sentence.column: f"{cell[: sentence.start]} {cell[sentence.end :]}"})


def main(folder: str, path: str, count: str = "100") -> None:
    model, random, trials = AVM.load(folder, {"threads": 1}), np.random.default_rng(0), []
    model.encoders_ = model.encoders.unrecorded()
    ads = model.read_ads(path)
    for row in range(len(ads)):
        ad = ads.iloc[[row]].reset_index(drop=True)
        ranked = sentence_effects(model.appraise(ad, parsed=True))
        if len(ranked) >= 3:
            drawn = random.integers(len(ranked))
            three = pd.concat([ad, without(ad, ranked[0]), without(ad, ranked[drawn])], ignore_index=True)
            values = model.value(three)["value"]
            trials.append((*np.abs(np.log(values[1:] / values[0])), drawn == 0))
        if len(trials) == int(count):
            break
    top, other, is_same = np.array(trials).T
    wins = (top > other) & (is_same == 0)
    print(f"{path}: the top sentence moved the value more in {wins.sum()} of {len(wins)} ads;", end=" ")
    print(
        f"the draw was the top one in {is_same.sum():.0f}; median moves {np.median(top):.1%} and {np.median(other):.1%}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
