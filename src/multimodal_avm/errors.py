"""The errors a user is meant to read. Each names its cause in one line and carries the command's exit code."""

from collections.abc import Iterator
from contextlib import contextmanager

from multimodal_avm.reasons import Reason


class MavmError(Exception):
    """The job failed."""

    exit_code = 1


class InputError(MavmError, ValueError):
    """The usage, the config or a file is wrong."""

    exit_code = 2


class PhotoError(MavmError):
    """One photo can't be read. It is skipped and named, and never stops a batch."""

    @property
    def reason(self) -> Reason:
        return self.args[0]


class MissingExtraError(InputError):
    """A library from one of the package's extras is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around the imports of an extra's libraries."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; in a clone of multimodal-avm, run: pip install ".[{extra}]"'
        ) from error
