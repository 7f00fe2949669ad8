"""Seeded problems, and the plain f64 arithmetic that every answer is checked against."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, log_softmax

DTYPES = {"f32": np.float32, "f64": np.float64}
MODELS = ["linear", "logistic", "sigmoid-mse", "softmax"]


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    outputs: int
    dtype: str = "f32"
    model: str = ""
    """By default logistic for one output, and softmax for more."""
    offset: int = 0
    """Values by which the matrix starts past NumPy's own alignment."""


@dataclass
class Problem:
    model: str
    x: np.ndarray
    y: np.ndarray
    """Of the type of `x`: a class for each row under softmax, otherwise a value for each output."""
    outputs: int

    @property
    def dtype(self) -> str:
        return f"f{8 * self.x.dtype.itemsize}"

    def for_bridge(self) -> dict[str, Any]:
        return {**vars(self), "features": self.x.shape[1]}

    def split(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights, a row for each output, and the biases."""
        return parameters[: -self.outputs].reshape(self.outputs, -1), parameters[-self.outputs :]

    def start(self) -> np.ndarray:
        """Parameters under which the scores of standard features have a variance near 1."""
        features = self.x.shape[1]
        normal = np.random.default_rng(1).standard_normal(self.outputs * (features + 1))
        return np.asarray(normal / np.sqrt(features), dtype=self.x.dtype)

    def sums(self, parameters: np.ndarray, gradient: bool = True) -> tuple[float, np.ndarray]:
        """The loss and its gradient, summed over the rows."""
        weights, bias = self.split(parameters.astype(np.float64))
        loss, weight_sums, bias_sums = 0.0, np.zeros_like(weights), np.zeros_like(bias)
        step = max(1024, 2**18 // sum(weights.shape))
        for first in range(0, len(self.x), step):
            x, y = self.x[first : first + step].astype(np.float64), self.y[first : first + step]
            losses, residuals = residuals_of(self.model, x @ weights.T + bias, y.reshape(len(x), -1))
            loss += losses.sum()
            if gradient:
                weight_sums += residuals.T @ x
                bias_sums += residuals.sum(axis=0)
        return loss, np.concatenate([weight_sums.ravel(), bias_sums])

    def objective(self, parameters: np.ndarray, l2: float) -> float:
        weights = parameters[: -self.outputs].astype(np.float64)
        return self.sums(parameters, gradient=False)[0] / len(self.x) + l2 / 2 * float(weights @ weights)


def residuals_of(model: str, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if model == "softmax":
        logs, is_right = log_softmax(z, axis=1), y == np.arange(z.shape[1])
        return -logs[is_right], np.exp(logs) - is_right
    if model == "linear":
        return (z - y) ** 2 / 2, z - y
    if model == "svm":
        shortfall = np.maximum(1 - (2 * y - 1) * z, 0)
        return shortfall**2, (2 - 4 * y) * shortfall
    p = expit(z)
    if model == "logistic":
        return np.logaddexp(0, z) - y * z, p - y
    return (p - y) ** 2 / 2, (p - y) * p * (1 - p)


@cache
def normal_pool(dtype: str) -> np.ndarray:
    """A prime number of values, so that repeating them repeats no row for as many rows."""
    return np.asarray(np.random.default_rng(0).standard_normal(1_000_003), dtype=DTYPES[dtype])


def noise(shape: Shape) -> Problem:
    """Standard normal features and unrelated targets, which is all that timing a pass needs."""
    model = shape.model or ("logistic" if shape.outputs == 1 else "softmax")
    values = np.resize(normal_pool(shape.dtype), shape.rows * shape.features + shape.offset)
    random = np.random.default_rng(2)
    if model == "softmax":
        y = random.integers(shape.outputs, size=shape.rows)
    else:
        y = random.integers(2, size=(shape.rows, shape.outputs), dtype=np.int8)
    x = values[shape.offset :].reshape(shape.rows, shape.features)
    return Problem(model, x, y.astype(x.dtype), shape.outputs)


def correlated(shape: Shape) -> Problem:
    """Like embeddings: features with means, a power-law spectrum, and classes that overlap."""
    random, dtype = np.random.default_rng(3), DTYPES[shape.dtype]
    hidden = random.standard_normal((shape.rows, shape.features), dtype=np.float32)
    rotation = np.linalg.qr(random.standard_normal((shape.features, shape.features)))[0]
    strengths = np.arange(1, shape.features + 1) ** -0.5
    strengths *= np.sqrt(shape.features) / np.linalg.norm(strengths)
    x = hidden @ (strengths[:, None] * rotation).astype(dtype)
    truth = random.standard_normal((shape.features, shape.outputs)) * 3 / np.sqrt(shape.features)
    scores = x @ truth.astype(dtype)
    x += random.standard_normal(shape.features).astype(dtype) / 2
    if shape.model == "linear":
        return Problem("linear", x, (scores[:, 0] + random.standard_normal(shape.rows)).astype(dtype), 1)
    if shape.outputs == 1:
        return Problem("logistic", x, (scores[:, 0] + random.logistic(size=shape.rows) > 0).astype(dtype), 1)
    classes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    return Problem("softmax", x, classes.astype(dtype), shape.outputs)


def from_csv(path: Any, header: bool = True, unit: float = 1.0) -> Problem:
    """A classification whose last column is the class."""
    cells = np.loadtxt(path, delimiter=",", skiprows=int(header), dtype=str)
    labels, codes = np.unique(cells[:, -1], return_inverse=True)
    x, y = cells[:, :-1].astype(np.float64) / unit, codes.astype(np.float64)
    return Problem("logistic", x, y, 1) if len(labels) == 2 else Problem("softmax", x, y, len(labels))


def expect_close(who: str, got: Any, expected: Any, tolerance: float) -> None:
    """Peers add in their own order, so their answers can only be near the right one."""
    error = np.linalg.norm(np.ravel(got) - np.ravel(expected)) / np.linalg.norm(np.ravel(expected))
    if not error <= tolerance:
        raise AssertionError(f"the answer of {who} is off by {error:.1e}, relatively")
