"""Checks C4.5 and RIPPER against Weka's J48 and JRip, on the same rows."""

import re
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.papers import common
from training.ensemble.registry import make_member

TWINS = {"c45": "trees.J48", "ripper": "rules.JRip"}


@click.command("weka")
@common.data_option
@common.seeds_option(3)
@common.rows_option(5000)
@click.option("--jar", default="/usr/share/java/weka.jar", type=click.Path(exists=True), show_default=True)
def command(data, seeds, rows, jar):
    """AUC of our C4.5 and RIPPER beside Weka's, on the ADBench sets."""
    results = {}
    for name, table in common.adbench(data).items():
        results[name] = np.mean([trial(table, seed, rows, jar) for seed in range(seeds)], axis=0)
    results["mean"] = np.mean(list(results.values()), axis=0)
    table = [[name, *(f"{auc:.3f}" for auc in aucs)] for name, aucs in results.items()]
    common.show("AUC", ["", "C4.5", "J48", "RIPPER", "JRip"], table)


def trial(table, seed, rows, jar):
    train, test = (common.subsample(part, rows, seed) for part in common.split(table, seed))
    aucs = []
    with tempfile.TemporaryDirectory() as folder:
        files = [
            "-t",
            write_arff(Path(folder, "train.arff"), train),
            "-T",
            write_arff(Path(folder, "test.arff"), test),
        ]
        for kind, twin in TWINS.items():
            ours = make_member(kind, seed=seed).fit(train.X, train.y).predict_proba(test.X)[:, 1]
            java = ["java", "-cp", jar, f"weka.classifiers.{twin}", *files, "-o", "-v", "-i"]
            report = subprocess.run(java, capture_output=True, text=True, check=True).stdout
            aucs += [roc_auc_score(test.y, ours), float(re.search(r"([\d.]+) +anomaly\n", report)[1])]
    return aucs


def write_arff(path, table):
    lines = ["@relation table", *(f"@attribute x{index} numeric" for index in range(table.X.shape[1]))]
    lines += ["@attribute class {normal,anomaly}", "@data"]
    for row, label in zip(table.X, table.y, strict=True):
        lines.append(",".join([*map(str, row), "anomaly" if label else "normal"]))
    path.write_text("\n".join(lines))
    return path
