"""A real Dask cluster of two processes gives what this process gives."""

import os
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest
from pandas.testing import assert_frame_equal

from multimodal_avm import read_listings
from multimodal_avm.config import load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.facts.extractor import FactExtractor

pytest.importorskip("distributed")

from multimodal_avm.batch import cluster

CONFIG = load_config(threads=2, device="cpu", preset="fast")


@pytest.fixture(scope="module")
def client():
    with cluster.connected("local", CONFIG) as workers:
        yield workers.client


@pytest.fixture
def uncached(monkeypatch):
    monkeypatch.setenv("MAVM_CACHE_GB", "0")


def test_a_local_cluster_listens_on_loopback_only(client):
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    ports = [port for process in ours for port in process.net_connections() if port.status == "LISTEN"]
    assert len(client.nthreads()) == 2
    assert {port.laddr.ip for port in ports} == {"127.0.0.1"}


@pytest.mark.usefixtures("small_windows", "uncached")
def test_a_killed_worker_changes_no_value(client, score, plain, ads, monkeypatch):
    expected, submit, tasks = score(plain, ads, explain=True)[1], cluster.Cluster.submit, []

    def submit_then_kill(self, *arguments):
        tasks.append(submit(self, *arguments))
        if len(tasks) == 4:
            tasks[0]()
            busiest = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
            os.kill(client.run(os.getpid)[busiest], signal.SIGKILL)
        return tasks[-1]

    before = set(client.nthreads())
    monkeypatch.setattr(cluster.Cluster, "submit", submit_then_kill)
    assert_frame_equal(score(plain, ads, explain=True, cluster=client.scheduler.address)[1], expected, check_exact=True)
    assert before - set(client.nthreads())


def test_prose_and_photos_get_the_same_values_and_share_the_cache(client, score, pictured, pictured_ads):
    values = score(pictured, pictured_ads, cluster=client.scheduler.address)[1]
    assert score(pictured, pictured_ads)[0].from_cache == len(values)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAVM_CACHE_GB", "0")
        assert_frame_equal(score(pictured, pictured_ads)[1], values, rtol=1e-9)


def test_encoding_ahead_leaves_nothing_for_this_machine_to_encode(
    client, pictured_ads, own_cache, tmp_path, monkeypatch
):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "encoders").symlink_to(own_cache.with_name("encoders"))
    monkeypatch.setenv("MAVM_CACHE", str(tmp_path / "cache"))
    listings, encoders = read_listings(pictured_ads), Encoders(CONFIG)
    cluster.encode_on(client.scheduler.address, listings, CONFIG)
    query = "SELECT count(*) FROM entry"
    with closing(sqlite3.connect(tmp_path / "cache" / "listings" / "encoded.sqlite")) as database:
        brought = database.execute(query).fetchone()
        FactExtractor().transform(listings, encoders)
        assert database.execute(query).fetchone() == brought == (27,)


def test_a_worker_with_other_code_is_refused(client, score, plain, ads, monkeypatch):
    monkeypatch.setattr(cluster, "code_version", lambda: "another")
    with pytest.raises(MavmError, match="a worker has other code"):
        score(plain, ads, cluster=client.scheduler.address)


def test_what_is_no_address_is_named(score, plain, ads):
    with pytest.raises(InputError, match="--cluster nonsense://x: no Dask scheduler"):
        score(plain, ads, cluster="nonsense://x")
