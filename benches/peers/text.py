"""Times the whole way from a file of texts to a model. docs/benchmarks.md describes the method."""

import argparse
import csv
import gzip
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import machine
import records
from problems import Problem
from sparse_problems import public
from tables import UNSCALED
from timing import Contender, Effort, race

EFFORT = Effort(rounds=3, sample=0.01, patience=15)
#: The two differ in a few rare words, and LIBLINEAR penalises the bias.
NEARLY = 2e-3


def command_line(folder: str, *options: str) -> dict[str, Any]:
    command = [os.environ["MONOLAYER_BINARY"], "train", str(public("imdb.csv.gz")), "--json", *options]
    done = subprocess.run([*command, "--out", Path(folder, "model.json")], check=True, capture_output=True)
    return dict(json.loads(done.stdout))


def scikit_learn() -> tuple[Any, Any, Any]:
    with gzip.open(public("imdb.csv.gz"), "rt", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    texts, labels = zip(*rows, strict=True)
    terms = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2), min_df=2, token_pattern=r"[^\W_]+")
    x = terms.fit_transform(texts)
    return x, labels, LogisticRegression(solver="liblinear", dual=True, tol=0.1).fit(x, labels)


def workload(folder: str) -> records.Workload:
    unscaled = command_line(folder, "--scale", "none")

    def check_ours(name: str, summary: dict[str, Any]) -> None:
        assert summary["gap"] <= 1e-6, name

    def check_peer(name: str, result: tuple[Any, Any, Any]) -> None:
        x, labels, model = result
        margins = model.decision_function(x) * np.where(np.array(labels) == model.classes_[1], 1, -1)
        objective = np.logaddexp(0, -margins).mean() + np.vdot(model.coef_, model.coef_) / 2 / len(labels)
        found, expected = [x.shape[1], objective], [unscaled["features"], unscaled["objective"]]
        np.testing.assert_allclose(found, expected, NEARLY, err_msg=name)

    contenders = [
        Contender.of("Monolayer", "ours", partial(command_line, folder), check_ours),
        Contender.of(UNSCALED, "other", partial(command_line, folder, "--scale", "none"), check_ours),
        Contender.of("scikit-learn", "peer", scikit_learn, check_peer, "TfidfVectorizer and dual LIBLINEAR"),
    ]
    shape = sparse.coo_array((unscaled["rows"], unscaled["features"]))
    return records.Workload("text", Problem("logistic", shape, np.empty(0), 1), contenders, "IMDB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/peers/run-text", description=__doc__)
    parser.add_argument("--record", metavar="NAME", help="write to results/NAME and renew the docs")
    name, run = parser.parse_args().record, machine.Run(machine.best_isa(), len(machine.cores()), "quick")
    with tempfile.TemporaryDirectory() as folder:
        work = workload(folder)
        entries = [records.Measurement.of(work, each) for each in race(work.contenders, EFFORT)]
    print(records.Race(entries))
    if name:
        import report

        records.save(
            machine.ROOT / "results" / name, f"text-{run.isa}-{run.threads}", entries, run.describe()
        )
        report.publish()


if __name__ == "__main__":
    main()
