import pandas as pd
import pytest

from multimodal_avm.datasets import generate_homes
from multimodal_avm.ingest import parse_listings
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.review.steps import take_step


class Bench(ReviewSession):
    """A session, with short ways to act at it."""

    def do(self, row, action, who="appraiser-1", seen=None, **typed):
        seen = self.journal.version(row) if seen is None else seen
        take_step(self, row, action, {"why": "inspected"} | {k: str(v) for k, v in typed.items()}, who, seen)

    def undo(self, row):
        self.do(row, "undo", step=self.journal.live(row)[-1].step)

    def worth(self, row):
        return self.appraise([row]).value[0]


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
def open_session(plain_model, store):
    def opened(ads, model=plain_model, surveyed=False):
        session = Bench(model, parse_listings(ads, model.settings, model.pipeline.conventions), store)
        if surveyed:
            session.survey_all()
        return session

    return opened


@pytest.fixture
def session(open_session, ads):
    return open_session(ads, surveyed=True)
