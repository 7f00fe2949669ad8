"""An epoch of shuffled mini-batches, against the same steps in one jitted JAX loop and in NumPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import gradients
import native
from machine import Run
from passes import TOLERANCE
from problems import Problem, Shape, expect_close, noise
from records import Workload
from timing import Contender

SHAPES = [Shape(65_536, 100, 1), Shape(32_768, 13, 3, "f64"), Shape(16_384, 784, 10), Shape(4096, 300, 100)]
BATCH_SIZES = [1, 4, 32, 256, 4096]
LEAST_FOR_NUMPY = 256
"""In smaller batches NumPy's time is the interpreter's, and it is never the fastest peer."""


def jax_epoch(model: str, axis: int, rate: float, x: Any, y: Any, batches: Any, start: Any) -> Any:
    def step(parameters: Any, batch: Any) -> Any:
        rows, targets = (array.at[batch].get(mode="promise_in_bounds") for array in (x, y))
        _, *slopes = gradients.traced_pass(model, axis, rows, targets, *parameters)
        return [
            part - rate / len(batch) * slope for part, slope in zip(parameters, slopes, strict=True)
        ], None

    return jax.lax.scan(step, start, batches)[0]


def numpy_epoch(problem: Problem, rate: float, batches: np.ndarray, start: np.ndarray) -> Any:
    weights, bias = problem.split(start.copy())
    x, size = np.empty_like(problem.x[batches[0]]), batches.shape[1]
    z, spare = np.empty((2, problem.outputs, size), x.dtype)
    for batch in batches:
        problem.x.take(batch, axis=0, out=x, mode="clip")
        y = gradients.targets(Problem(problem.model, x, problem.y[batch], problem.outputs), 0)
        np.matmul(weights, x.T, out=z)
        z += bias[:, None]
        gradients.in_place(np, problem.model, z, spare, y, 0)
        z *= rate / size
        weights -= z @ x
        bias -= z.sum(1)
    return weights, bias


def contenders(run: Run, problem: Problem, size: int) -> Iterator[Contender]:
    start, rate = problem.start(), 0.1 / problem.x.shape[1]
    batches = np.random.default_rng(4).permutation(len(problem.x)).astype(np.uint32).reshape(-1, size)
    out = np.empty(len(start))
    fields = {"parameters": start, "order": batches, "batch_size": size, "rate": rate, "out": out}
    yield Contender(
        "auto", "ours", native.job(run, problem.dtype, "epoch", problem=problem.for_bridge(), **fields)
    )

    def check(name: str, reached: Any) -> None:
        moved = np.concatenate([np.ravel(part) for part in reached]) - start
        expect_close(name, moved, out - start, 10 * TOLERANCE[problem.dtype])

    x, y = jnp.asarray(problem.x), gradients.traced_targets(problem, 1)
    arguments = x, y, jnp.asarray(batches), list(map(jnp.asarray, problem.split(start)))
    for axis in gradients.layouts(problem):
        epoch = gradients.compiled(partial(jax_epoch, problem.model, axis, rate), *arguments)
        yield Contender.of("JAX", "peer", epoch, check, "XW" if axis else "WX")
    if size >= LEAST_FOR_NUMPY:
        yield Contender.of("NumPy", "peer", partial(numpy_epoch, problem, rate, batches, start), check)


def workloads(run: Run) -> Iterator[Workload]:
    for shape in SHAPES[: {"smoke": 1, "quick": 3}.get(run.mode)]:
        problem = noise(shape)
        for size in BATCH_SIZES:
            yield Workload("epoch", problem, contenders(run, problem, size), f"batch {size}")
