"""The errors a user is meant to read. Each names its cause in one line and carries the command's exit code."""


class MavmError(Exception):
    """The job failed."""

    exit_code = 1


class InputError(MavmError, ValueError):
    """The usage, the config or a file is wrong."""

    exit_code = 2


class TooManyRejectedError(MavmError):
    """The job is done and written, but more rows were rejected than the user allows."""

    exit_code = 3


class PhotoError(MavmError):
    """One photo can't be read. It is skipped and named, and never stops a batch."""
