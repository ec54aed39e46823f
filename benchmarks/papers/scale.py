"""What the default classifier costs to fit, export and run."""

import tempfile
import time
from pathlib import Path

import click
import joblib
import numpy as np
from sklearn.datasets import make_classification

from benchmarks.papers import common
from edge.core.model import Model
from training import FuncBaggingClassifier, export


@click.command("scale")
@click.option("--rows", default=10_000, show_default=True)
@click.option("--dask", is_flag=True, help="Fit again on a local Dask cluster. Needs dask[distributed].")
def command(rows, dask):
    """Times on a simulated table of 40 features."""
    X, y = make_classification(rows, 40, n_informative=20, weights=[0.9], random_state=0)
    model, times = FuncBaggingClassifier(), []

    def timed(name, work):
        cpu, wall = time.process_time(), time.perf_counter()
        result = work()
        times.append([name, f"{time.process_time() - cpu:.2f}", f"{time.perf_counter() - wall:.2f}"])
        return result

    timed("fit", lambda: model.fit(X, y))
    scores = timed("predict every row", lambda: model.predict_proba(X))
    timed("predict 100 rows, one by one", lambda: [model.predict_proba([row]) for row in X[:100]])
    with tempfile.TemporaryDirectory() as folder:
        path = timed("export", lambda: export(model, Path(folder, "model.onnx")))
        loaded = timed(f"load {path.stat().st_size / 1e6:.1f} MB", lambda: Model(path))
    windows = X[:1000, None, None].astype(np.float32)
    timed("run 1,000 rows, one by one", lambda: [loaded.run({"windows": window}) for window in windows])
    if dask:
        from dask.distributed import Client

        cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with Client(**cluster), joblib.parallel_config(backend="dask"):
            spread = timed("fit on two Dask workers", lambda: FuncBaggingClassifier(n_jobs=-1).fit(X, y))
        click.echo(f"Dask's scores differ by at most {np.abs(spread.predict_proba(X) - scores).max():.1e}")
    common.show(f"{rows:,} rows, in seconds", ["", "CPU, in this process", "wall"], times)
