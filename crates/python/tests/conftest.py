"""Data and tools that the tests share."""

import contextlib
import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sklearn
from distributed import Client, LocalCluster
from scipy import sparse

ROOT = Path(__file__).parents[3]
SKLEARN = tuple(map(int, sklearn.__version__.split(".")[:2]))


@contextlib.contextmanager
def started(workers):
    """A client of a real cluster of worker processes, which listens on 127.0.0.1 only."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def mostly_zero(rows, features, classes=0, dtype=np.float64):
    """Sparse rows, whose first column is full and far from zero, with noisy classes or values."""
    random = np.random.default_rng([rows, features, classes])
    X = random.normal(size=(rows, features)) * (random.random((rows, features)) < 0.07)
    scores = X @ random.normal(size=(features, max(classes, 1))) + random.gumbel(size=(rows, max(classes, 1)))
    X[:, 0] = random.normal(50, size=rows)
    return sparse.csr_array(X.astype(dtype)), scores.argmax(axis=1) if classes else scores[:, 0]


@pytest.fixture(scope="session")
def table():
    """Reads one of the project's data sets, as features and a target."""

    def read(name):
        cells = np.loadtxt(ROOT / "data" / f"{name}.csv", delimiter=",", skiprows=1, dtype=str)
        target = cells[:, -1]
        if not target[0][0].isalpha():
            target = target.astype(float if name == "diabetes" else int)
        return cells[:, :-1].astype(float), target

    return read


@pytest.fixture(scope="session")
def synthetic():
    """Makes correlated features in mixed units, with noisy classes, or values if there are no classes."""

    def make(rows, features, classes=0, dtype=np.float64):
        random = np.random.default_rng([rows, features, classes])
        plain = random.normal(size=(rows, features))
        scores = plain @ random.normal(size=(features, max(classes, 1))) / np.sqrt(features)
        scores = 2 * scores + random.gumbel(size=scores.shape)
        X = (plain + 0.5 * plain[:, :1] + 1) * random.uniform(0.5, 4, features)
        return X.astype(dtype), scores.argmax(axis=1) if classes else scores[:, 0]

    return make


@pytest.fixture(scope="session")
def command_line():
    """Runs the `monolayer` binary of this checkout, and returns its standard output."""
    build = ["cargo", "build", "--package", "monolayer-cli", "--message-format", "json"]
    messages = subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    [binary] = filter(None, (json.loads(line).get("executable") for line in messages.splitlines()))

    def run(*arguments):
        return subprocess.run(
            [binary, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return run
