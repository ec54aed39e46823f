"""The one way that work is spread over cores or a cluster, as joblib is configured to."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, delayed, parallel_config

from firmware_bridge.errors import UserError
from training.console import progress

_CONNECT_SECONDS = 10


@contextmanager
def workers(jobs: int | None, dask: str | None = None) -> Iterator[None]:
    """So many cores, or all. `dask` is a scheduler's address, or `local` for a cluster of those cores."""
    if not dask:
        with parallel_config(n_jobs=jobs or -1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A worker stopped")  # one that has grown is renewed
            yield
        return
    try:
        from distributed import Client  # type: ignore[import-not-found,unused-ignore]
    except ImportError:
        raise UserError("--dask needs Dask; install it with pip install 'dask[distributed]'") from None
    local = {"n_workers": jobs, "threads_per_worker": 1, "dashboard_address": None, "memory_limit": None}
    try:
        client = Client(**local) if dask == "local" else Client(dask, timeout=_CONNECT_SECONDS)
    except OSError, ValueError:
        raise UserError(f"no Dask scheduler answers at {dask}; start one, or give --dask local") from None
    with client, parallel_config("dask", n_jobs=-1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # jobs carry their examples by design
        yield


def run_jobs[T](
    work: Callable[..., T], arguments: Sequence[tuple[Any, ...]], description: str
) -> Iterable[T]:
    """The results, in order. A lone job runs here, since starting workers takes seconds."""
    parallel = Parallel(1 if len(arguments) == 1 else None, return_as="generator")
    return progress(parallel(delayed(work)(*each) for each in arguments), description, len(arguments))
