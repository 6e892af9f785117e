"""What the torch rivals share: one seed for one result, a standardised target, and a length of training."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

MOST_EPOCHS, LEAST_EPOCHS = 100, 5

# Torch's seed and thread count belong to the process, so two networks can't train at once.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """One thread, too: these networks are too small to gain from more, and their sums would change order."""
    with _ONE_AT_A_TIME, torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def schedule(homes: int, steps: int) -> tuple[int, int]:
    """The size of a batch, and the number of epochs that comes to about this many steps."""
    batch = min(int(np.clip(homes // 16, 32, 256)), homes)
    return batch, int(np.clip(steps * batch / homes, LEAST_EPOCHS, MOST_EPOCHS))
