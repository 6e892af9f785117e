import numpy as np
import pandas as pd
import pytest

from multimodal_avm.config import Config
from multimodal_avm.ingest import parse_listings
from multimodal_avm.link import link_listings
from multimodal_avm.text import masked_texts


@pytest.fixture(scope="session")
def link():
    def run(ads, photo_results=None):
        listings = parse_listings(pd.DataFrame(ads).reset_index(drop=True))
        return link_listings(listings, masked_texts(listings), photo_results, Config())

    return run


@pytest.fixture(scope="session")
def town():
    """Different homes, scattered over a few kilometres."""

    def make(count, seed=0):
        rng = np.random.default_rng(seed)
        area = rng.lognormal(4.4, 0.35, count).round()
        return pd.DataFrame(
            {
                "listing_id": [f"t{seed}-{number}" for number in range(count)],
                "price": (area * rng.lognormal(7.7, 0.25, count)).round(-3),
                "area_m2": area,
                "bedrooms": (area / 35 + rng.normal(0, 0.5, count)).round().clip(0),
                "floor": rng.integers(0, 8, count),
                "year_built": rng.integers(1950, 2020, count),
                "lat": rng.normal(40.63, 0.015, count).round(6),
                "lon": rng.normal(22.95, 0.015, count).round(6),
            }
        )

    return make


@pytest.fixture(scope="session")
def repost():
    """The same homes under new ids, with prices cut, areas misquoted and pins moved by up to these amounts."""

    def make(ads, tag, cut=0.0, area=0.0, metres=0.0):
        rng = np.random.default_rng(list(tag.encode()))
        again = ads.assign(listing_id=ads["listing_id"] + tag)
        again["price"] = (ads["price"] * (1 - cut * rng.random(len(ads)))).round() if cut else ads["price"]
        if area:
            again["area_m2"] = (ads["area_m2"] * (1 + area * rng.uniform(-1, 1, len(ads)))).round()
        for axis in ("lat", "lon") if metres else ():
            again[axis] = ads[axis] + metres / 111_000 * rng.uniform(-1, 1, len(ads))
        return again

    return make
