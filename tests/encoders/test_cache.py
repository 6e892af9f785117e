import numpy as np
import pytest

from multimodal_avm.encoders import cache
from multimodal_avm.errors import InputError

MEGABYTE = 2**20


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MAVM_CACHE", str(tmp_path))
    return tmp_path / "listings"


def test_values_and_encodings_share_the_cap_and_the_oldest_go(folder, monkeypatch):
    monkeypatch.setenv("MAVM_CACHE_GB", str(1 / 1024))
    encodings = cache.Cache("maker")
    for number in range(40):
        encodings.put({str(number): {"states": np.zeros(50_000, np.int8)}})
    assert sum(path.stat().st_size for path in folder.iterdir()) > 0.9 * MEGABYTE
    for number in range(40):
        cache.put_values((100 * number + row, (b"x" * 400, None)) for row in range(100))
        assert sum(path.stat().st_size for path in folder.iterdir()) <= MEGABYTE
    assert list(encodings.get(["0", "39"])) == ["39"]
    assert list(cache.get_values([0, 3999])) == [3999]


def test_a_cap_of_0_touches_no_disk_and_a_wrong_one_is_named(folder, monkeypatch):
    monkeypatch.setenv("MAVM_CACHE_GB", "0")
    cache.put_values([(1, (b"[]", None))])
    assert (cache.get_values([1]), folder.exists()) == ({}, False)
    monkeypatch.setenv("MAVM_CACHE_GB", "lots")
    with pytest.raises(InputError, match="MAVM_CACHE_GB must be a number"):
        cache.get_values([1])


def test_erasure_finds_an_id_wherever_a_value_names_it():
    cache.put_values(
        enumerate((said.encode(), None) for said in ('[["σπίτι-1"]]', '[["b"],["σπίτι-1"]]', '[["σπίτι-10"]]'))
    )
    assert cache.erase_values("σπίτι-1") == 2
    assert list(cache.get_values([0, 1, 2])) == [2]


def test_a_damaged_cache_starts_again(folder):
    folder.mkdir()
    (folder / "valued.sqlite").write_bytes(b"damaged" * 1000)
    assert cache.get_values([1]) == {}
    cache.put_values([(1, (b"[]", None))])
    assert cache.get_values([1]) == {1: (b"[]", None)}
