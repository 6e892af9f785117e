import pytest

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.text.masking import mask_ad
from multimodal_avm.text.reading import ReadAd


@pytest.fixture(scope="session")
def encoders():
    return Encoders(Config(preset="fast", threads=1))


@pytest.fixture(scope="session")
def rule_facts():
    def read(text):
        return {claim.field: claim.value for claim in ReadAd.of(mask_ad("", text)).rule_claims(0)}

    return read
