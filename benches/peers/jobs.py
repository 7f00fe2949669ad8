"""Other whole jobs: epochs on Iris, SGD, probabilities, and reading a CSV file."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars
import pyarrow
from sklearn import linear_model

import gradients
import monolayer
import native
import solvers
from machine import ROOT, Run
from problems import Problem, Shape, correlated, expect_close, from_csv, noise
from records import Workload
from timing import Contender

IRIS_EPOCHS, IRIS_RATE = 2000, 0.05
SGD_EPOCHS, SGD_RATE = 5, 1e-3


def iris(run: Run, problem: Problem) -> Iterator[Contender]:
    """Full-batch descent from zero, keeping the loss of every epoch."""
    timer, out = native.fit(run, problem, [0], descent={"epochs": IRIS_EPOCHS, "rate": IRIS_RATE})
    yield Contender("Monolayer", "ours", timer)

    def check(name: str, result: Any) -> None:
        expect_close(name, np.concatenate([np.ravel(part) for part in result[0]]), out[0, :-2], 1e-9)

    def train(axis: int, x: Any, y: Any, start: Any) -> Any:
        def epoch(parameters: Any, _: None) -> Any:
            loss, *slopes = gradients.traced_pass("softmax", axis, x, y, *parameters)
            return [
                part - IRIS_RATE / len(x) * slope for part, slope in zip(parameters, slopes, strict=True)
            ], loss

        return jax.lax.scan(epoch, start, length=IRIS_EPOCHS)

    start = [jnp.zeros_like(part) for part in problem.split(problem.start())]
    for axis in (0, 1):
        arguments = jnp.asarray(problem.x), gradients.traced_targets(problem, axis), start
        loop = gradients.compiled(partial(train, axis), *arguments)
        yield Contender.of("JAX", "peer", loop, check, "one jitted loop")


def sgd(run: Run, problem: Problem) -> Iterator[Contender]:
    """With several classes scikit-learn fits each against the rest, so only accuracy can be compared."""

    def accuracy(parameters: np.ndarray) -> float:
        weights, bias = problem.split(parameters)
        scores = problem.x @ weights.T + bias
        return float(np.mean((scores.argmax(1) if problem.outputs > 1 else scores[:, 0] > 0) == problem.y))

    def check(name: str, estimator: Any) -> None:
        expect_close(name, accuracy(solvers.flat(estimator)), accuracy(out[0, :-2]), 0.15)

    timer, out = native.fit(
        run, problem, [0], descent={"epochs": SGD_EPOCHS, "rate": SGD_RATE, "batch_size": 1}
    )
    yield Contender("Monolayer", "ours", timer)
    peer = linear_model.SGDClassifier(
        loss="log_loss",
        penalty=None,
        learning_rate="constant",
        eta0=SGD_RATE,
        max_iter=SGD_EPOCHS,
        tol=None,
        n_jobs=run.threads,
        random_state=0,
    )
    fit = partial(peer.fit, problem.x, problem.y.astype(np.int64))
    yield Contender.of("scikit-learn", "peer", fit, check, "SGDClassifier")


def probabilities(run: Run, problem: Problem) -> Iterator[Contender]:
    few = problem.x[:300], problem.y[:300].astype(np.int64).ravel()
    peer = linear_model.LogisticRegression().fit(*few)
    wrapped = monolayer.LogisticRegression(n_threads=run.threads).fit(*few)
    parameters, dtype = solvers.flat(peer).astype(problem.x.dtype), problem.x.dtype
    out = np.empty((len(problem.x), max(2, problem.outputs)), dtype)
    fields = {"problem": problem.for_bridge(), "parameters": parameters, "out": out}
    yield Contender("Monolayer", "ours", native.job(run, problem.dtype, "predict", **fields))

    def check(name: str, result: np.ndarray) -> None:
        # The Python package made its own fit, which differs by the peer's tolerance.
        expect_close(name, result, out, 1e-5 if name == "scikit-learn" else 0.05)

    yield Contender.of("Monolayer from Python", "other", partial(wrapped.predict_proba, problem.x), check)
    yield Contender.of("scikit-learn", "peer", partial(peer.predict_proba, problem.x), check, "predict_proba")


def read_csv(run: Run, problem: Problem) -> Iterator[Contender]:
    """From a file in the page cache to a matrix. pandas may stop at a DataFrame."""
    distinct = min(len(problem.x), 10_000)
    table = pd.DataFrame(problem.x[:distinct]).add_prefix("x").assign(label=problem.y[:distinct].astype(int))
    header, body = table.to_csv(index=False, float_format="%.6f").split("\n", 1)
    expected = np.resize(problem.x[:distinct], problem.x.shape)
    pyarrow.set_cpu_count(run.threads)

    def check(name: str, frame: pd.DataFrame) -> None:
        expect_close(name, frame.to_numpy()[:, :-1], expected, 1e-6)

    folder = tempfile.TemporaryDirectory()
    path, out = Path(folder.name, "table.csv"), np.empty(problem.x.shape)
    path.write_text(f"{header}\n{body * (len(problem.x) // distinct)}")
    timer = native.job(run, "f64", "csv", path=str(path), out=out)
    size = f"{path.stat().st_size / 1e6:.0f} MB"
    yield Contender("Monolayer", "ours", timer, size, lambda: expect_close("Monolayer", out, expected, 1e-6))
    for engine in ("c", "pyarrow"):
        # Naming the folder keeps it from being removed while a contender lives.
        def read(engine: str = engine) -> pd.DataFrame:
            return pd.read_csv(Path(folder.name, path.name), engine=engine)

        yield Contender.of(f"pandas, {engine} engine", "peer", read, check)

    def read_with_polars() -> np.ndarray:
        return polars.read_csv(path).drop("label").to_numpy()

    yield Contender.of(
        "Polars", "peer", read_with_polars, lambda name, x: expect_close(name, x, expected, 1e-6)
    )


Job = Callable[[Run, Problem], Iterator[Contender]]
JOBS: list[tuple[str, Job, Callable[[Shape], Problem], Shape]] = [
    (
        f"{IRIS_EPOCHS:,} epochs of Iris",
        iris,
        lambda _: from_csv(ROOT / "data/iris_fisher.csv"),
        Shape(150, 4, 3),
    ),
    (f"{SGD_EPOCHS} epochs of SGD, batch 1", sgd, correlated, Shape(200_000, 128, 1, "f64")),
    (f"{SGD_EPOCHS} epochs of SGD, batch 1", sgd, correlated, Shape(20_000, 784, 10, "f64")),
    ("probabilities", probabilities, noise, Shape(1_000_000, 64, 1, "f64")),
    ("probabilities", probabilities, noise, Shape(1_000_000, 64, 10, "f32")),
    ("reading CSV", read_csv, noise, Shape(420_000, 50, 1, "f64")),
]


def workloads(run: Run, only: str) -> Iterator[Workload]:
    for name, job, make, shape in JOBS:
        if only in name:
            problem = make(replace(shape, rows=5000) if run.mode == "smoke" else shape)
            yield Workload(name, problem, job(run, problem))
