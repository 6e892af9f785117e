import numpy as np
import pytest

from multimodal_avm.bench.rivals import RivalFeaturizer
from multimodal_avm.datasets import generate_homes
from multimodal_avm.features.inputs import Inputs


def _inputs(homes, embeddings=None):
    table = homes.drop(columns=["listing_id", "price"], errors="ignore")
    table = table.astype(dict.fromkeys(table.select_dtypes(["number", "bool"]), float))
    return Inputs(table.reset_index(drop=True), [""] * len(table), embeddings or {})


@pytest.fixture(scope="session")
def as_table():
    """Homes as a rival is given them, and their log prices."""

    def made(homes, embeddings=None):
        inputs = _inputs(homes, embeddings)
        return RivalFeaturizer.fit(inputs).transform(inputs), np.log(homes["price"].to_numpy())

    return made


@pytest.fixture(scope="session")
def market():
    """400 homes to learn from and 100 new ones, the last of which has nothing known."""
    homes = generate_homes(500)
    homes["distance_to_port"] = np.hypot(111.2 * (homes["lat"] - 40.63) + 0.8, 84.4 * (homes["lon"] - 22.94))
    homes["property_type"] = np.where(homes["area_m2"] > 110, "house", "flat")
    homes["postcode"] = [f"{lat:.2f} {lon:.2f}" for lat, lon in zip(homes["lat"], homes["lon"], strict=True)]
    homes.loc[::9, "floor"] = np.nan
    known, new = _inputs(homes[:400]), _inputs(homes[400:499].reindex(range(400, 500)))
    featurizer, y = RivalFeaturizer.fit(known), np.log(homes["price"].to_numpy())
    return featurizer.transform(known), y[:400], featurizer.transform(new), y[400:]
