import itertools
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.config import Config
from multimodal_avm.datasets import generate_town
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.runtime import Runtime, run_ahead
from multimodal_avm.encoders.text import OVERLAP, text_digest, window_cuts
from multimodal_avm.errors import MavmError, PhotoError


@pytest.fixture(scope="module")
def items(tmp_path_factory):
    ads = generate_town(3, seed=9, photo_folder=tmp_path_factory.mktemp("pictures"))
    texts = ads["description"].tolist()
    return {"text": [*texts[:2], " ".join(texts * 4)], "photo": [paths.split("|")[0] for paths in ads["photos"]]}


def encoder_of(kind, **settings):
    return getattr(Encoders(Config(preset="fast", device="cpu", **settings)), kind)


def embeddings(encoder, items):
    return np.stack([item.embedding for item in encoder.encode(items)])


@pytest.mark.parametrize("kind", ["text", "photo"])
def test_an_item_gets_the_same_bits_alone_in_a_batch_and_from_the_cache(kind, items, cache_folder):
    encoder = encoder_of(kind)
    together = embeddings(encoder, items[kind])
    from_cache = encoder_of(kind)
    np.testing.assert_array_equal(embeddings(from_cache, items[kind][::-1])[::-1], together)
    assert "backend" not in vars(from_cache)
    shutil.rmtree(cache_folder / "listings")
    np.testing.assert_array_equal(embeddings(encoder, items[kind][1:2])[0], together[1])


@pytest.mark.parametrize("kind", ["text", "photo"])
def test_int8_agrees_with_float32(kind, items):
    int8, exact = (embeddings(encoder_of(kind, precision=precision), items[kind]) for precision in ("auto", "float32"))
    cosines = (int8 * exact).sum(1) / np.linalg.norm(int8, axis=1) / np.linalg.norm(exact, axis=1)
    assert (cosines > 0.97).all()
    assert not np.array_equal(int8, exact)


@pytest.mark.parametrize("kind", ["text", "photo"])
def test_the_number_of_threads_and_the_chunks_change_nothing(kind, items):
    def uncached(threads):
        return getattr(Encoders(Config(preset="fast", device="cpu", threads=threads), cache_use="ignore"), kind)

    expected = embeddings(uncached(1), items[kind][:2])
    encoder, encoded = uncached(2), []
    backend = encoder.backend
    encoder.backend = lambda batch: encoded.extend(batch) or backend(batch)
    np.testing.assert_array_equal(embeddings(encoder, items[kind][:2] * 20), np.tile(expected, (20, 1)))
    assert len(encoded) <= 4  # a repeat within a chunk is not encoded again


def test_unrecorded_encoders_read_the_cache_and_leave_nothing_in_it():
    encoders = Encoders(Config(preset="fast", device="cpu"))
    kept, altered = "A flat with a lift, as listed.", "A flat with no lift, as altered."
    expected = embeddings(encoders.text, [kept])
    quiet = encoders.unrecorded().text
    np.testing.assert_array_equal(embeddings(quiet, [kept]), expected)
    assert "backend" not in vars(quiet)
    embeddings(quiet, [altered])
    assert list(encoders.text.cache.get(map(text_digest, [kept, altered]))) == [text_digest(kept)]
    ignoring = replace(encoders, cache_use="ignore").text
    embeddings(ignoring, [kept])
    assert vars(ignoring)["backend"] is encoders.text.backend


def test_work_runs_one_item_ahead_and_its_error_reaches_the_caller():
    started = threading.Event()

    def work():
        started.set()
        yield from (None, 1)
        raise MavmError("broken")

    coming = run_ahead(work(), Runtime("cpu", "int8", threads=2))
    assert started.wait(60)
    assert [next(coming), next(coming)] == [None, 1]
    with pytest.raises(MavmError, match="broken"):
        next(coming)


def test_long_texts_go_fewer_at_a_time():
    encoder, batches = Encoders(Config(preset="fast", device="cpu", threads=1), cache_use="ignore").text, []
    encoder.backend = lambda windows: batches.append(len(windows)) or [np.ones((len(w), 2)) for w in windows]
    texts = [f"{number} " + "room " * 8000 for number in range(3)]
    assert len(list(encoder.encode(texts))) == len(batches) == 3


def test_a_long_text_has_one_state_for_every_token(items):
    text = items["text"][-1]
    [encoded] = encoder_of("text").encode([text])
    assert len(encoded.states) == len(encoded.offsets) > 256
    assert encoded.offsets[-1, 1] == len(text)


@given(st.integers(0, 20_000), st.integers(100, 512))
def test_windows_cover_the_text_and_overlap(tokens, longest):
    cuts = window_cuts(tokens, longest)
    assert (cuts[0][0], cuts[-1][1]) == (0, tokens)
    assert all(end - start <= longest for start, end in cuts)
    assert all(first[1] - second[0] == OVERLAP for first, second in itertools.pairwise(cuts))


def test_a_missing_photo_gives_its_error_in_its_place(items):
    found = list(encoder_of("photo").encode([items["photo"][0], "nowhere.jpg", items["photo"][0]]))
    assert [isinstance(item, PhotoError) for item in found] == [False, True, False]


def test_a_damaged_cache_costs_only_time(items, cache_folder):
    expected = embeddings(encoder_of("text"), items["text"][:1])
    (cache_folder / "listings" / "encoded.sqlite").write_bytes(b"damaged" * 1000)
    np.testing.assert_array_equal(embeddings(encoder_of("text"), items["text"][:1]), expected)
    shutil.rmtree(cache_folder / "listings")


def test_a_model_that_cannot_be_downloaded_is_named_with_the_way_round(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(MavmError, match=r"^can't download the model nobody/nothing .* use a local folder[^\n]*$"):
        encoder_of("text", text={"encoder": "nobody/nothing"})
