"""Writing outputs so that a reader sees the old whole or the new whole, never a part."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from multimodal_avm.errors import InputError


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to make a file or folder at; it replaces `target` if the block succeeds."""
    target = target.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    except OSError as error:
        raise InputError(f"{target}: can't write there: {error.strerror}") from error
    try:
        made = scratch / target.name
        yield made
        if made.is_dir() and target.is_dir():
            _swap_folders(made, target, scratch / f"{target.name}.old")
        else:
            made.replace(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _swap_folders(new: Path, target: Path, aside: Path) -> None:
    target.replace(aside)
    try:
        new.replace(target)
    except BaseException:
        aside.replace(target)
        raise
