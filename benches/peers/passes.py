"""One pass for loss and gradient, against NumPy, PyTorch, JAX and the machine's two ceilings."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import gradients
import native
from machine import Run
from problems import DTYPES, MODELS, Problem, Shape, expect_close, noise
from records import Workload
from timing import Contender, Role, Timer

MEMORY_BOUND = [
    Shape(2_097_152, 32, 1),
    Shape(262_144, 512, 1),
    Shape(1_048_576, 64, 3),
    Shape(60_000, 784, 10),
]
COMPUTE_BOUND = [Shape(50_000, 768, 100), Shape(20_000, 768, 1000)]
IN_CACHE = [Shape(2048, 64, 1), Shape(1797, 64, 10)]
ODD = [Shape(100_003, 37, 7), Shape(5000, 3001, 2), Shape(30_011, 301, 19)]
SHORT_AND_WIDE = Shape(200, 10_000, 100)
CORNERS = [
    Shape(10_000_000, 1, 1, "f32", "linear"),
    Shape(4_000_037, 3, 1, "f64", "logistic"),
    Shape(2_000_003, 4, 3, "f32", "softmax"),
    Shape(100, 1, 1, "f64", "linear"),
    Shape(100, 10_000, 1, "f32", "logistic"),
    Shape(100, 10_000, 100, "f32", "softmax"),
    Shape(300, 5000, 10, "f64", "softmax"),
    Shape(100, 768, 1000, "f32", "softmax"),
    Shape(5003, 10_000, 1, "f32", "linear"),
    Shape(10_007, 2, 1000, "f32", "softmax"),
]
TOLERANCE = {"f32": 2e-3, "f64": 1e-10}


def our_pass(run: Run, backend: str, problem: Problem, out: np.ndarray) -> Timer:
    fields = {"backend": backend, "problem": problem.for_bridge(), "parameters": problem.start(), "out": out}
    return native.job(run, problem.dtype, "pass", **fields)


def ceilings(run: Run, problem: Problem) -> Iterator[Contender]:
    job = partial(native.job, run, problem.dtype)
    for streams in (1, 4):
        yield Contender("read", "ceiling", job("read", x=problem.x, streams=streams), f"{streams} streams")
    # The rate is the same over any count, so a few milliseconds stand for the whole pass.
    count, timed = 2 * problem.x.size * problem.outputs, run.threads << 26
    yield Contender("multiply-add", "ceiling", job("multiply-add", count=timed), scale=count / timed)


def same_bits(out: np.ndarray) -> Callable[[], None]:
    """A check that `out` holds the same bits whenever it is called."""
    seen = set()

    def check() -> None:
        seen.add(out.tobytes())
        if len(seen) > 1:
            raise AssertionError("Monolayer's back ends differ")

    return check


def contenders(run: Run, problem: Problem, backends: list[str]) -> Iterator[Contender]:
    parameters = problem.start()
    loss, gradient = problem.sums(parameters)

    def check(who: str, result: Any) -> None:
        got_loss, *got_gradient = result
        expect_close(who, float(got_loss), loss, TOLERANCE[problem.dtype])
        flat = np.concatenate([np.asarray(part).ravel() for part in got_gradient])
        expect_close(who, flat, gradient, TOLERANCE[problem.dtype])

    out = np.empty(len(parameters) + 1)
    check_bits = same_bits(out)

    def check_ours() -> None:
        check("Monolayer", (out[-1], out[:-1]))
        check_bits()

    for backend in backends:
        timer = our_pass(run, backend, problem, out)
        role: Role = "ours" if backend == "auto" else "other"
        yield Contender(backend, role, timer, check=check_ours)
    yield from ceilings(run, problem)
    for name, passes in gradients.PEERS.items():
        # Even under `--xla_cpu_max_isa=AVX2`, JAX's matrix products run faster than AVX2 can.
        if name == "JAX" and run.is_held:
            continue
        for detail, peer in passes(problem, parameters):
            yield Contender.of(name, "peer", peer, check, detail)


def problem_of(run: Run, shape: Shape) -> Problem:
    return noise(replace(shape, rows=min(shape.rows, 300)) if run.mode == "smoke" else shape)


def workload(run: Run, group: str, shape: Shape, backends: list[str]) -> Workload:
    problem = problem_of(run, shape)
    return Workload(group, problem, contenders(run, problem, backends), "unaligned" if shape.offset else "")


def headline(run: Run, shapes: list[Shape], only: str) -> Iterator[Workload]:
    """The shapes that have targets, in both types, and some odd ones."""
    groups = {"memory": MEMORY_BOUND, "arithmetic": COMPUTE_BOUND, "cache": IN_CACHE, "odd": ODD}
    for group, members in ({"chosen": shapes} if shapes else groups).items():
        for dtype in DTYPES if run.mode == "full" and not shapes else [""]:
            for shape in members if only in group else []:
                yield workload(run, group, replace(shape, dtype=dtype or shape.dtype), ["auto"])


def scaling(run: Run) -> Iterator[Workload]:
    """Monolayer alone on 1, 2, 4 … threads, with the ceilings of them all."""

    def counts(problem: Problem) -> Iterator[Contender]:
        out = np.empty(len(problem.start()) + 1)
        check = same_bits(out)
        for threads in sorted({min(2**power, run.threads) for power in range(11)}):
            timer = our_pass(replace(run, threads=threads), "auto", problem, out)
            yield Contender(f"{threads} thread{'s' * (threads > 1)}", "ours", timer, check=check)
        yield from ceilings(run, problem)

    for shape in [*MEMORY_BOUND, *COMPUTE_BOUND, SHORT_AND_WIDE, IN_CACHE[1]]:
        problem = problem_of(run, shape)
        yield Workload("scaling", problem, counts(problem))


def random_shapes(seed: int) -> Iterator[Shape]:
    """Log-uniform sizes, among those whose pass takes at most some tens of milliseconds."""
    draw = random.Random(seed)

    def between(least: int, most: int) -> int:
        return round(math.exp(draw.uniform(math.log(least), math.log(most))))

    while True:
        rows, features, model = between(100, 10**7), between(1, 10**4), draw.choice(MODELS)
        outputs = between(2, 1000) if model == "softmax" or draw.random() < 0.5 else 1
        if rows * (features + 60) * (outputs + 8) < 6e8:
            yield Shape(rows, features, outputs, draw.choice(list(DTYPES)), model, draw.choice([0, 0, 1]))


def sweep(run: Run, seed: int, count: int) -> Iterator[Workload]:
    """The corners of the range, then shapes that nobody tuned for. `simd` runs too, to judge `auto`."""
    for shape in CORNERS if run.mode == "full" else []:
        yield workload(run, "corner", shape, ["auto", "simd"])
    for _, shape in zip(range(count), random_shapes(seed), strict=False):
        yield workload(run, f"seed {seed}", shape, ["auto", "simd"])
