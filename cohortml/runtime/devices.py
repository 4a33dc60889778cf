"""Where torch trains, and how a seed gives the same model there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

# cuBLAS reads this at its first use, and torch asks for it in order to repeat a result.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[np.random.Generator]:
    """Seeds torch within the block only.

    CUDA's usual kernels add in any order, and over an epoch that grows into another model.
    """
    on_cuda, before = device().type == "cuda", torch.are_deterministic_algorithms_enabled()
    with torch.random.fork_rng([torch.cuda.current_device()] if on_cuda else []):
        torch.manual_seed(seed)
        torch.use_deterministic_algorithms(before or on_cuda)
        try:
            yield np.random.default_rng(seed)
        finally:
            torch.use_deterministic_algorithms(before)
