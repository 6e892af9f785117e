import pandas as pd
import pytest

from multimodal_avm.ingest import parse_listings
from multimodal_avm.model.valuation import value
from multimodal_avm.ops.review.desk import Desk
from multimodal_avm.ops.review.steps import take_step
from multimodal_avm.ops.town import generate_homes


class Bench(Desk):
    """A desk, with short ways to act at it."""

    def do(self, row, action, who="appraiser-1", seen=None, **typed):
        seen = self.journal.version(row) if seen is None else seen
        take_step(self, row, action, {"why": "inspected"} | {k: str(v) for k, v in typed.items()}, who, seen)

    def undo(self, row):
        self.do(row, "undo", step=self.journal.live(row)[-1].step)

    def worth(self, row):
        return value(self.subjects(self.corrected([row])), self.model.trained, self.model.config)["value"][0]


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.sqlite"


@pytest.fixture
def ads():
    """New to the model. Rows 30 and 31 are reposts of the first."""
    homes = generate_homes(30, seed=5)
    return pd.concat(
        [homes, homes[:1].assign(listing_id="again"), homes[:1].assign(listing_id="thrice")], ignore_index=True
    )


@pytest.fixture
def open_desk(plain_model, store):
    def opened(ads, model=plain_model, surveyed=False):
        desk = Bench(model, parse_listings(ads, model.config, model.trained.conventions), store)
        if surveyed:
            desk.survey_all()
        return desk

    return opened


@pytest.fixture
def desk(open_desk, ads):
    return open_desk(ads, surveyed=True)
