"""Writing outputs so that a reader sees the old whole or the new whole, never a part."""

import ctypes
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import combinations
from pathlib import Path

from multimodal_avm.errors import InputError, MavmError

_SCRATCH = ".mavm-partial"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_CURRENT_FOLDER, _EXCHANGE = -100, 2  # Linux's AT_FDCWD and RENAME_EXCHANGE


def check_distinct(**paths: Path | None) -> None:
    """Refuse one file in two roles. `ADS=` names an argument, and `to_label=` the option `--to-label`."""
    given = {name if name.isupper() else f"--{name.replace('_', '-')}": path for name, path in paths.items() if path}
    for (name, path), (other_name, other) in combinations(given.items(), 2):
        if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
            raise InputError(f"{path}: {name} and {other_name} must be different files")


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or folder at; it replaces `target` if the block succeeds."""
    target = target.resolve()
    with naming_a_full_disk(target), _scratch_beside(target) as scratch:
        made = scratch / target.name
        yield made
        for path in made.rglob("*") if made.is_dir() else [made]:
            _flush(path)
        if made.is_dir() and target.is_dir():
            _swap_folders(made, target, scratch / f"{target.name}.old")
        else:
            made.replace(target)


@contextmanager
def naming_a_full_disk(target: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise MavmError(f"{target}: can't be written: {os.strerror(error.errno)}") from error


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            _sweep(target.parent)
            scratch = Path(tempfile.mkdtemp(_SCRATCH, f".{target.name[:40]}.", target.parent))
        except OSError as error:
            if error.errno in _NO_ROOM:
                raise
            raise InputError(f"{target}: can't write there: {error.strerror}") from error
        stack.enter_context(_claimed(scratch, wait=True))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield scratch


@cache
def _sweep(folder: Path) -> None:
    """Delete what killed runs left. An empty scratch folder may be a live run's, which has yet to claim it."""
    for scratch in folder.glob(f".*{_SCRATCH}"):
        with suppress(OSError), _claimed(scratch, wait=False) as is_abandoned:
            names = [path.name for path in scratch.iterdir()]
            # A run that was killed between the two steps of a swap has left the only copy here.
            if is_abandoned and names and not any(name.endswith(".old") for name in names):
                shutil.rmtree(scratch)


@contextmanager
def _claimed(folder: Path, wait: bool) -> Iterator[bool]:
    """Whether we hold the folder's lock, which the system frees however a process ends."""
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    with ExitStack() as stack:
        held = False
        with suppress(OSError):
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            held = True
        yield held


def _flush(path: Path) -> None:
    """Else a power cut could keep the new name and lose the content."""
    if path.is_file() and os.access(path, os.W_OK):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _swap_folders(new: Path, target: Path, aside: Path) -> None:
    exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if exchange and exchange(_CURRENT_FOLDER, bytes(new), _CURRENT_FOLDER, bytes(target), _EXCHANGE) == 0:
        return
    target.replace(aside)
    try:
        new.replace(target)
    except BaseException:
        aside.replace(target)
        raise
