"""Progress bars on standard error, for work that is long enough to wait for."""

import sys
import time
from collections.abc import Iterable, Iterator

QUIET_SECONDS = 1.0


def track[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `items`, with a bar once they have taken a second and someone is watching."""
    remaining = iter(items)
    start = time.monotonic()
    watched = sys.stderr.isatty()
    for done, item in enumerate(remaining, 1):
        yield item
        if watched and time.monotonic() - start > QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import track as bar

            yield from bar(remaining, description, total, completed=done, console=Console(stderr=True), transient=True)
