"""Photos that a table gives as URLs: downloaded on request, and never kept as they came."""

import atexit
import io
import json
import logging
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pandas as pd

from multimodal_avm.config import ReadConfig
from multimodal_avm.encoders.cache import cache_folder, digest_of
from multimodal_avm.encoders.pixels import decode_photo, photo_bytes
from multimodal_avm.errors import MavmError, PhotoError
from multimodal_avm.files import atomic
from multimodal_avm.ingest.blur import safe_to_show
from multimodal_avm.ingest.cells import URL
from multimodal_avm.progress import track

log = logging.getLogger(__name__)

_SIDE = 1024
# Raw files wait on disk only this many at a time, and a stopped run keeps the batches it finished.
_BATCH = 500


def fetch_photos(photos: pd.Series, config: ReadConfig) -> pd.Series:
    """The same lists, with a file in place of each URL that could be fetched."""
    folder = _kept() if config.keep_photos else _expiring()
    urls = {path for paths in photos for path in paths if URL.match(path)}
    files = _files_of(urls, folder)
    wanted = sorted(urls - files.keys())
    failures: dict[str, str] = {}
    if wanted:
        log.info("fetching %d photos", len(wanted))
    batches = range(0, len(wanted), _BATCH)
    for start in track(batches, "Fetching photos", len(batches)):
        failures |= _fetch(wanted[start : start + _BATCH], folder, config)
    examples = {cause: url for url, cause in failures.items()}
    for cause, count in Counter(failures.values()).items():
        log.warning("%d photos were not fetched, such as %r: %s", count, examples[cause], cause)
    files = _files_of(urls, folder)
    return photos.map(lambda paths: [files.get(path, path) for path in paths])


def downloaded(paths: Iterable[str]) -> list[str]:
    """The paths, with our copy in place of each URL that has one."""
    paths = list(paths)
    files = _files_of(filter(URL.match, paths), _kept())
    return [files.get(path, path) for path in paths]


def erase_downloads(digests: Iterable[str]) -> int:
    """Delete our copies of photos with this content, and count them."""
    doomed = set(digests)
    files = [path for path in _kept().glob("*-*.jpg") if path.stem.partition("-")[2] in doomed]
    for path in files:
        path.unlink()
    return len(files)


def _fetch(urls: list[str], folder: Path, config: ReadConfig) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        targets = {url: str(Path(scratch, _name(url))) for url in urls}
        order = json.dumps({"targets": targets, "hosts": config.photo_hosts})
        command = [sys.executable, "-P", "-m", "multimodal_avm.ingest.web.photo_spider"]
        done = subprocess.run(command, input=order, capture_output=True, text=True, check=False)
        if done.returncode:
            raise MavmError(f"the photo download stopped: {done.stderr.strip().rpartition(chr(10))[2]}")
        failures = json.loads(done.stdout)
        for url in targets.keys() - failures.keys():
            try:
                _store(url, photo_bytes(targets[url]), folder, config)
            except PhotoError as error:
                failures[url] = str(error)
    return failures


def _store(url: str, raw: bytes, folder: Path, config: ReadConfig) -> None:
    image = decode_photo(raw, _SIDE)
    if config.keep_photos:
        image.thumbnail((_SIDE, _SIDE))
        safe_to_show(image, config.detector).save(saved := io.BytesIO(), "JPEG", quality=92)
        raw = saved.getvalue()
    with atomic(folder / f"{_name(url)}-{digest_of(raw)}.jpg") as scratch:
        scratch.write_bytes(raw)


def _files_of(urls: Iterable[str], folder: Path) -> dict[str, str]:
    """A file is named for its URL and its content, so that either finds it."""
    files = {path.stem.partition("-")[0]: str(path) for path in folder.glob("*-*.jpg")}
    return {url: files[name] for url in urls if (name := _name(url)) in files}


def _name(url: str) -> str:
    return digest_of(url.encode())


def _kept() -> Path:
    return cache_folder().absolute() / "listings" / "photos"


@cache
def _expiring() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="mavm-photos-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
