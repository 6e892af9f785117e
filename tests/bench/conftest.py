import pytest

from multimodal_avm.model.ensemble import one_blas_thread


@pytest.fixture(autouse=True)
def as_in_a_study(monkeypatch):
    """One thread for matrix products, as a study has; and the encoders are timed on fewer ads."""
    monkeypatch.setattr("multimodal_avm.bench.ablation.ENCODED_ADS", 2)
    with one_blas_thread():
        yield
