"""The peers' passes: loss and gradient written by hand, in place wherever the library can.

Each comes in two layouts. With `axis` 1, scores are `X Wᵀ`, a row for each row of data; with
`axis` 0 they are `W Xᵀ`, a row for each output. Which is quicker depends on the shape. The
sigmoid is the quick form that overflows for large scores, which these problems do not have.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from problems import Problem

Pass = Callable[[], tuple[Any, Any, Any]]
"""Returns the loss, the gradient of the weights, and that of the biases."""


def layouts(problem: Problem) -> list[int]:
    return [0] if problem.outputs == 1 else [0, 1]


def targets(problem: Problem, axis: int) -> np.ndarray:
    """Laid out like the scores; for softmax, the place of each row's class among the flat scores."""
    if problem.model != "softmax":
        values = problem.y.reshape(len(problem.x), -1)
        return values if axis else np.ascontiguousarray(values.T)
    rows, classes = np.arange(len(problem.y)), problem.y.astype(np.int64)
    return rows * problem.outputs + classes if axis else classes * len(rows) + rows


def in_place(lib: Any, model: str, z: Any, spare: Any, y: Any, axis: int) -> Any:
    """Replaces the scores by residuals and returns the loss, with NumPy or PyTorch as `lib`."""
    flat = z.reshape(-1)
    if model == "softmax":
        z -= lib.amax(z, axis, keepdims=True)
        right = lib.take(flat, y).sum()
        lib.exp(z, out=z)
        total = z.sum(axis, keepdims=True)
        z *= 1 / total
        flat[y] -= 1
        return lib.log(total, out=total).sum() - right
    if model == "linear":
        z -= y
        return flat @ flat / 2
    if model == "logistic":
        loss = flat.sum() - flat @ y.reshape(-1)
        sigmoid(lib, z)
        loss -= lib.log(z, out=spare).sum()
        z -= y
        return loss
    sigmoid(lib, z)
    lib.multiply(z, z, out=spare)
    lib.subtract(z, spare, out=spare)
    z -= y
    loss = flat @ flat / 2
    z *= spare
    return loss


def sigmoid(lib: Any, z: Any) -> None:
    if lib is torch:
        z.sigmoid_()
    else:
        np.exp(np.negative(z, out=z), out=z)
        z += 1
        np.reciprocal(z, out=z)


def eager_passes(lib: Any, problem: Problem, parameters: np.ndarray) -> Iterator[tuple[str, Pass]]:
    """NumPy's or PyTorch's pass, in each layout and with the gradient's operands in each order."""
    wrap: Any = torch.from_numpy if lib is torch else np.asarray
    x, (weights, bias) = wrap(problem.x), map(wrap, problem.split(parameters))
    room = np.ones((2, len(x) * problem.outputs), problem.x.dtype)

    def one_output(z: Any, spare: Any, y: Any, w: Any, b: Any) -> tuple[Any, Any, Any]:
        lib.matmul(x, w, out=z)
        z += b
        return in_place(lib, problem.model, z, spare, y, 0), z @ x, z.sum()

    def several(z: Any, spare: Any, y: Any, axis: int, x_first: bool) -> tuple[Any, Any, Any]:
        lib.matmul(*((x, weights.T) if axis else (weights, x.T)), out=z)
        z += bias if axis else bias[:, None]
        loss = in_place(lib, problem.model, z, spare, y, axis)
        residuals = z.T if axis else z
        return loss, (x.T @ residuals.T).T if x_first else residuals @ x, z.sum(1 - axis)

    if problem.outputs == 1:
        z, spare = wrap(room)
        yield "Xw, rX", partial(one_output, z, spare, wrap(problem.y.ravel()), weights[0], bias[0])
        return
    for axis in layouts(problem):
        z, spare = wrap(room.reshape((2, len(x), -1) if axis else (2, -1, len(x))))
        y = wrap(targets(problem, axis))
        for x_first in (False, True):
            name = f"{'XW' if axis else 'WX'}, {'XR' if x_first else 'RX'}"
            yield name, partial(several, z, spare, y, axis, x_first)


def traced_pass(model: str, axis: int, x: Any, y: Any, weights: Any, bias: Any) -> tuple[Any, Any, Any]:
    """JAX's pass. `y` holds classes for softmax, and is otherwise laid out like the scores."""
    if len(bias) == 1:
        z, y = x @ weights[0] + bias[0], y.ravel()
    else:
        z = x @ weights.T + bias if axis else weights @ x.T + bias[:, None]
    if model == "softmax":
        is_right = jnp.expand_dims(y, axis) == jnp.expand_dims(jnp.arange(len(bias), dtype=y.dtype), 1 - axis)
        z -= z.max(axis, keepdims=True)
        e = jnp.exp(z)
        total = e.sum(axis, keepdims=True)
        right = jnp.take_along_axis(z, jnp.expand_dims(y, axis), axis, mode="promise_in_bounds")
        loss, residuals = (jnp.log(total) - right).sum(), e * (1 / total) - is_right
    elif model == "linear":
        loss, residuals = ((z - y) ** 2).sum() / 2, z - y
    else:
        p = jax.nn.sigmoid(z)
        if model == "logistic":
            loss, residuals = ((1 - y) * z - jnp.log(p)).sum(), p - y
        else:
            loss, residuals = ((p - y) ** 2).sum() / 2, (p - y) * p * (1 - p)
    if len(bias) == 1:
        return loss, residuals @ x, residuals.sum()
    return loss, (residuals.T if axis else residuals) @ x, residuals.sum(1 - axis)


def traced_targets(problem: Problem, axis: int) -> Any:
    return jnp.asarray(problem.y.astype(np.int32) if problem.model == "softmax" else targets(problem, axis))


def compiled(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Compiled ahead, so that no timing includes the compiler."""
    executable = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(executable(*arguments))


def jax_passes(problem: Problem, parameters: np.ndarray) -> Iterator[tuple[str, Pass]]:
    x, (weights, bias) = jnp.asarray(problem.x), map(jnp.asarray, problem.split(parameters))
    for axis in layouts(problem):
        function = partial(traced_pass, problem.model, axis)
        yield "XW" if axis else "WX", compiled(function, x, traced_targets(problem, axis), weights, bias)


PEERS: dict[str, Callable[[Problem, np.ndarray], Iterator[tuple[str, Pass]]]] = {
    "NumPy": partial(eager_passes, np),
    "PyTorch": partial(eager_passes, torch),
    "JAX": jax_passes,
}

# Handing each call to another thread only adds to the time of a call that is waited for.
jax.config.update("jax_cpu_enable_async_dispatch", False)
