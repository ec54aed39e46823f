"""Fitting uses one thread a job. The work is too fine-grained for more, and results then repeat exactly."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # it takes milliseconds to find the libraries


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    with _controller().limit(limits=1):
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(before)
