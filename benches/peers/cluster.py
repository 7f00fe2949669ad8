"""Times fits on a local Dask cluster with a single-threaded worker process for each core.

    python benches/peers/cluster.py tall   5,000,000 × 64, against dask-glm, which dask-ml wraps
    python benches/peers/cluster.py wide   200,000 × 768 × 100, against the fit in memory
    python benches/peers/cluster.py pass   the time and bytes of one pass

It needs monolayer[dask] and dask-glm. The rows are on the workers before any clock starts, in
chunks that are not Monolayer's, so its times include cutting and moving them.
"""

import argparse
import json
import os
import pickle
import statistics
import time
import warnings
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import monolayer
from monolayer import _native

Results = dict[str, Any]


def generate(rows: int, features: int, classes: int, dtype: str, chunks: int) -> tuple[Any, Any]:
    """Features that share a factor, and classes drawn from a softmax of them."""
    truth = np.random.default_rng(0).standard_normal((features, classes)) * 2 / np.sqrt(features)

    def features_of(block_id: tuple[int, int]) -> np.ndarray:
        plain = np.random.default_rng([1, block_id[0]]).standard_normal(
            (rows // chunks, features), np.float32
        )
        return np.asarray(plain + 0.5 * plain[:, :1], dtype)

    def classes_of(chunk: np.ndarray, block_id: tuple[int]) -> np.ndarray:
        noise = np.random.default_rng([2, block_id[0]]).gumbel(size=(len(chunk), classes))
        return np.asarray((chunk @ truth + noise).argmax(axis=1))

    X = da.map_blocks(features_of, chunks=((rows // chunks,) * chunks, (features,)), dtype=dtype).persist()
    y = X.map_blocks(classes_of, drop_axis=1, dtype=np.int64).persist()
    wait([X, y])
    return X, y


def race(contenders: dict[str, Callable[[], object]], rounds: int) -> Results:
    """Times them in turn, so that a slow moment of the machine falls on all."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            # The workers are still freeing the last contender's arrays.
            time.sleep(0.5)
            start = time.perf_counter()
            work()
            samples[name].append(round(time.perf_counter() - start, 4))
    return {
        name: {"median_seconds": statistics.median(times), "samples": times}
        for name, times in samples.items()
    }


def tall(options: argparse.Namespace) -> Results:
    """With no penalty, since dask-glm's Newton solver takes none."""
    from dask_glm import algorithms

    X, y = generate(5_000_000, 64, 2, options.dtype, options.chunks)
    # dask-glm is given its column of ones beforehand, and skips its standardisation.
    padded = X.map_blocks(
        lambda x: np.column_stack([x, np.ones(len(x), x.dtype)]), chunks=(X.chunks[0], (65,))
    )
    padded, targets = padded.persist(), y.astype(options.dtype).persist()
    wait([padded, targets])

    def ours() -> np.ndarray:
        model = monolayer.LogisticRegression(C=np.inf).fit(X, y)
        return np.append(model.coef_, model.intercept_)

    def objective(weights: np.ndarray) -> float:
        scores = (padded @ weights.astype(options.dtype)).astype(np.float64)
        return float((da.logaddexp(0, scores) - targets * scores).mean())

    def peer(solver: str, iterations: int) -> Callable[[], np.ndarray]:
        return lambda: getattr(algorithms, solver)(
            padded, targets, max_iter=iterations, tol=0, normalize=False
        )

    goal = objective(ours()) * (1 + (1e-6 if options.dtype == "float64" else 1e-4))
    contenders: dict[str, Callable[[], object]] = {"monolayer": ours}
    for solver in options.solvers:
        name, _, known = solver.partition("=")
        iterations = int(known or 1)
        while objective(peer(name, iterations)()) > goal:
            iterations += 1
        contenders[f"dask-glm {name}={iterations}"] = peer(name, iterations)
    return race(contenders, options.rounds)


def wide(options: argparse.Namespace) -> Results:
    X, y = generate(200_000, 768, 100, options.dtype, options.chunks)
    here = da.compute(X, y)
    fits = []
    results = race(
        {
            "on the cluster": lambda: fits.append(monolayer.LogisticRegression().fit(X, y)),
            "in memory": lambda: fits.append(monolayer.LogisticRegression().fit(*here)),
        },
        options.rounds,
    )
    assert len({fit.digest_ for fit in fits}) == 1
    return results | {"passes": int(fits[0].n_iter_[0])}


def one_pass(options: argparse.Namespace) -> Results:
    """Epochs of gradient descent are bare passes, so the gap between two of them is a pass's cost."""
    fit_remote, results = _native.fit_remote, {}
    trips: list[tuple[float, int, int]] = []

    def watched(rows: Any, *arguments: Any) -> Any:
        def counted(question: bytes) -> _native.Answer:
            answer: _native.Answer = rows.ask(question)
            trips.append((time.perf_counter(), len(question), len(pickle.dumps(answer))))
            return answer

        return fit_remote(rows._replace(ask=counted), *arguments)

    _native.fit_remote = watched  # type: ignore[assignment]
    for rows, features, classes in [(4000, 64, 2), (5_000_000, 64, 2), (4000, 768, 100), (200_000, 768, 100)]:
        X, y = generate(rows, features, classes, options.dtype, options.chunks)
        monolayer.GradientDescentClassifier(learning_rate=1e-3, epochs=15).fit(X, y)
        times, questions, answers = zip(*trips[-15:], strict=True)
        results[f"{rows:,} × {features} × {classes} classes"] = {
            "median_seconds": round(float(np.median(np.diff(times))), 4),
            "question_bytes": questions[-1],
            "answer_bytes": answers[-1],
        }
    return results


def main() -> None:
    sections = {"tall": tall, "wide": wide, "pass": one_pass}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("section", choices=sections)
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float64")
    parser.add_argument("--chunks", type=int, default=20, help="how many the rows come in")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--solvers",
        nargs="*",
        default=["newton", "lbfgs"],
        metavar="NAME[=N]",
        help="dask-glm's; each gets the fewest iterations, from N up, that reach Monolayer's objective",
    )
    parser.add_argument("--out", type=Path, help="a JSON file in which to replace this section's results")
    options = parser.parse_args()

    warnings.filterwarnings("ignore", "Dask configuration key .fuse_ave_width")
    workers = len(os.sched_getaffinity(0))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **local) as cluster, Client(cluster):
        # The workers import Monolayer now, off the clock.
        monolayer.LogisticRegression().fit(*generate(4000, 4, 2, options.dtype, 2))
        results = sections[options.section](options)
    versions = {name: metadata.version(name) for name in ("distributed", "dask-glm", "numpy")}
    record = {f"{options.section} {options.dtype}": {"workers": workers, "packages": versions, **results}}
    print(json.dumps(record, indent=1, ensure_ascii=False))
    if options.out:
        earlier = json.loads(options.out.read_text("utf-8")) if options.out.exists() else {}
        options.out.write_text(json.dumps(earlier | record, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
