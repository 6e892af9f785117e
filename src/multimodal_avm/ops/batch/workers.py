"""Where a run's tasks are done. This is the plain case, in the run's own process; `cluster` has the other."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders

R = TypeVar("R")


class Workers:
    count = 1
    windows_ahead = 0

    def encoders(self, like: Encoders) -> Encoders:
        """These encoders, as a task is to have them."""
        return like

    def share(self, thing: Any) -> Any:
        """What to give `submit` for an argument that many tasks need, and that each worker is to keep."""
        return thing

    def submit(self, task: Callable[..., R], *arguments: Any) -> Callable[[], R]:
        """Gives a function that waits for the result."""
        return partial(task, *arguments)


@contextmanager
def workers_at(address: str | None, config: Config) -> Iterator[Workers]:
    if address is None:
        yield Workers()
        return
    from multimodal_avm.ops.batch.cluster import connected

    with connected(address, config) as workers:
        yield workers
