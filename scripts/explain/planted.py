"""Recovers premiums planted in generated ads: python scripts/explain/planted.py [HOMES [SEED]]

Each figure is the slope of a group's log effect on its planted premium, with the other premiums held: 1 is perfect.
Larger and newer homes lie further out, so that the groups could be confused.
"""

import sys

import numpy as np
import pandas as pd

from multimodal_avm import AVM

WORD = "It has a fireplace."
FILLERS = ("Bright and airy.", "On a calm street.", "Near the shops.", "Viewing by appointment.", "Rare find.")


def planted_ads(count: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ads, and each one's log premiums by group."""
    random = np.random.default_rng(seed)
    east, north = random.normal(0, 2, (2, count))
    km = np.hypot(east, north)
    area = np.exp(random.normal(np.log(70) + 0.06 * km, 0.3)).round()
    year, has_word = (random.uniform(1950, 2005, count) + 3 * km).round(), random.random(count) < 0.3
    premiums = pd.DataFrame(
        {
            "size": 0.85 * np.log(area),
            "location": -0.12 * km + 0.1 * np.sin(2 * east) * np.cos(north),
            "age": 0.006 * (year - 1985),
            "wording": 0.15 * has_word,
        }
    )
    sentences = [
        random.permutation([*random.choice(FILLERS, 2, replace=False), *[WORD] * has]) for has in has_word.tolist()
    ]
    ads = {
        "listing_id": [f"planted-{seed}-{number}" for number in range(count)],
        "price": (4000 * np.exp(premiums.sum(axis=1) + random.normal(0, 0.07, count))).round(-2),
        "area_m2": area,
        "year_built": year,
        "lat": 40.6 + north / 111.2,
        "lon": 22.9 + east / 84.4,
        "description": [" ".join(some) for some in sentences],
    }
    return pd.DataFrame(ads), premiums


def recovered(model: AVM, ads: pd.DataFrame, premiums: pd.DataFrame) -> dict[str, float]:
    found = model.explain(ads)
    logs_a_unit = np.log(found["value"] / found["base_value"]) / (found["value"] - found["base_value"])
    logs = found[[f"effect_{group}" for group in premiums]].mul(logs_a_unit, axis=0)
    slopes = np.linalg.lstsq(premiums - premiums.mean(), logs)[0]
    return dict(zip(premiums, np.diag(slopes).round(3).tolist(), strict=True))


if __name__ == "__main__":
    homes, seed = map(int, [*sys.argv[1:], *["600", "0"][len(sys.argv) - 1 :]])
    model = AVM({"threads": 1, "preset": "fast"}).fit(planted_ads(homes, seed)[0])
    print(f"{homes:,} homes, seed {seed}:", recovered(model, *planted_ads(500, seed + 1000)))
