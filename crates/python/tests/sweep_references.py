"""The sweep's references: the SVD, Newton's method in long double, and a linear programme.

Objectives and gradients are in long double. Factorisations are in float64, of the Hessian's square
root, so that the condition number is not squared. Any point found bounds the optimum from above;
its `doubt` is how much lower, relatively, the optimality conditions leave room for.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

LONG = np.longdouble
MOST_DOUBT = 1e-9
#: Keeps directions with no curvature solvable. Its square is a little above long double's rounding.
DAMPING = 1e-9
#: The second derivative of (sigmoid(z) − y)² / 2 never exceeds this, for y of 0 or 1.
MOST_SIGMOID_MSE_CURVATURE = 0.078
#: A classifier's loss under this, without a penalty, is on its way to 0.
VANISHED = 1e-12


class Optimum(NamedTuple):
    objective: float
    doubt: float
    point: np.ndarray


@dataclass
class Objective:
    """A function of a point, which has a row for each column of `design` and a column for each output."""

    loss: str
    design: np.ndarray
    targets: np.ndarray
    shares: np.ndarray
    """The row weights as a column that sums to 1."""
    l1: np.ndarray
    l2: np.ndarray
    power: float | None
    offsets: np.ndarray | float

    @property
    def unit(self):
        """The rows' mean curvature at an exact fit under a log link; otherwise 1."""
        return (
            (self.shares * self.targets ** (2 - self.power) * (self.targets > 0)).sum() if self.power else 1
        )

    def zero(self):
        return np.zeros((self.design.shape[1], self.targets.shape[1]), LONG)

    def losses_and_residuals(self, point):
        """Both keep their relative accuracy when they are tiny."""
        scores, targets = np.dot(self.design, point) + self.offsets, self.targets
        if self.power:
            return self.deviances_and_residuals(scores)
        if self.loss == "svm":
            shortfalls = np.maximum(1 - (2 * targets - 1) * scores, 0)
            return shortfalls**2, (2 - 4 * targets) * shortfalls
        if self.loss == "linear":
            return (scores - targets) ** 2 / 2, scores - targets
        if self.loss == "softmax":
            scores = scores - scores.max(axis=1, keepdims=True)
            powers = np.exp(scores)
            is_top = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
            others = (powers * ~is_top).sum(axis=1, keepdims=True)
            wrong = powers * (1 - targets) / (1 + others)
            losses = np.log1p(others) - (scores * targets).sum(axis=1, keepdims=True)
            return losses, wrong - targets * wrong.sum(axis=1, keepdims=True)
        signs = 1 - 2 * targets
        losses = np.logaddexp(0, signs * scores)
        wrong = -np.expm1(-losses)
        if self.loss == "logistic":
            return losses, signs * wrong
        return wrong**2 / 2, signs * wrong**2 * (1 - wrong)

    def deviances_and_residuals(self, scores):
        """Each half-deviance is the integral of the residual from the score log y."""
        y, a, b = self.targets, 2 - LONG(self.power), LONG(self.power) - 1
        scores = np.clip(scores, np.where(y > 0, -5000, -np.inf), 5000 / (a or 1))
        excess = np.where(y > 0, scores - np.log(np.where(y > 0, y, 1)), 0)
        rising = np.expm1(a * excess) / a if a else excess
        falling = np.expm1(-b * excess) / b if b else -excess
        losses = np.where(y > 0, y**a * (rising + falling), np.exp(a * scores) / (a or 1))
        return losses, np.exp(a * scores) - y**a * (y > 0) * np.exp(-b * excess)

    def at(self, point):
        """The value, and the residuals."""
        losses, residuals = self.losses_and_residuals(point)
        penalty = (self.l2 / 2 * point**2 + self.l1 * np.abs(point)).sum()
        return (self.shares * losses).sum() + penalty, residuals

    def curvature_roots(self, point, residuals):
        """For each row a matrix R, where RᵀR is the loss's Hessian in the scores."""
        identity = np.eye(residuals.shape[1])
        if self.loss == "softmax":
            chances = np.maximum(residuals + self.targets, 0)
            return np.sqrt(chances)[:, :, None] * (identity - chances[:, None, :])
        if self.power:
            scores, a, b = np.dot(self.design, point) + self.offsets, 2 - self.power, self.power - 1
            curvatures = a * np.exp(a * scores) + b * self.targets * np.exp(-b * np.maximum(scores, -2000))
        elif self.loss == "svm":
            curvatures = 2.0 * (residuals != 0)
        elif self.loss == "logistic":
            curvatures = np.abs(residuals) * (1 - np.abs(residuals))
        else:
            curvatures = np.full(residuals.shape, 1 if self.loss == "linear" else MOST_SIGMOID_MSE_CURVATURE)
        return np.sqrt(curvatures)[:, :, None] * identity

    def newton_step(self, point, residuals, slopes, is_free):
        columns, outputs = np.nonzero(is_free)
        step = self.zero()
        if len(columns):
            roots = (self.curvature_roots(point, residuals) * np.sqrt(self.shares)[:, :, None]).astype(float)
            root = (roots[:, :, outputs] * self.design[:, None, columns].astype(float)).reshape(
                -1, len(columns)
            )
            l2 = self.l2[columns, 0].astype(float)
            diagonal = np.where(l2 > 0, np.sqrt(l2), DAMPING * np.linalg.norm(root, axis=0) + 1e-30)
            factor = np.linalg.qr(np.vstack([root, np.diag(diagonal)]), mode="r")
            step[is_free] = -linalg.cho_solve(
                (factor, False), slopes[is_free].astype(float), check_finite=False
            )
        if self.loss == "softmax" and not self.l1.any():
            # A large move of all outputs changes no probability, but its rounding could pass for descent.
            step -= step.mean(axis=1, keepdims=True)
        return step

    def search_line(self, point, value, step, signs):
        """A point no higher, but for rounding. Under L1 an entry stops at zero before it changes sign."""
        crosses = step * signs < 0
        reach = np.where(crosses, -point / np.where(crosses, step, 1), np.inf)
        first = min(reach.min(initial=1), 1)
        for length in [*[1] * bool(first < 1), *(first * 0.3 ** np.arange(30))]:
            trial = np.where(reach <= length, 0, point + length * step)
            trial_value, residuals = self.at(trial)
            if trial_value <= value * (1 + LONG(1e-17)):
                return trial, trial_value, residuals
        return None

    def minimise(self, point, most_steps=1500):
        """Newton's method on the entries that L1 does not hold at zero, freeing one more at each step."""
        value, residuals = self.at(point)
        least_doubt, idle = np.inf, 0
        may_vanish = self.loss != "linear" and not (self.l1.any() or self.l2.any())
        for _ in range(most_steps):
            if value == 0 or (may_vanish and value < VANISHED * self.unit):
                return Optimum(LONG(0), 0.0, point)
            gradient = np.dot(self.design.T, self.shares * residuals) + self.l2 * point
            is_free, signs = (point != 0) | (self.l1 == 0), np.sign(point) * (self.l1 > 0)
            slopes = gradient + self.l1 * signs
            step = self.newton_step(point, residuals, slopes, is_free)
            # The L1 term is part of the objective, so a relative excess of slope bounds the relative gain.
            excess = np.where(is_free, 0, np.abs(gradient) / np.where(is_free, 1, self.l1) - 1)
            decrement = abs(float((slopes * step).sum() / value))
            doubt = decrement + float(excess.max(initial=0))
            if doubt < 1e-16 or idle == 4:
                break
            if doubt - decrement > decrement:
                entering = np.unravel_index(excess.argmax(), excess.shape)
                is_free[entering], signs[entering] = True, -np.sign(gradient[entering])
                wider = self.newton_step(point, residuals, gradient + self.l1 * signs, is_free)
                if wider[entering] * signs[entering] > 0:
                    step = wider
            if (found := self.search_line(point, value, step, signs)) is None:
                break
            has_gained = found[1] < value * (1 - 1e-15) or np.count_nonzero(found[0]) < np.count_nonzero(
                point
            )
            idle = 0 if has_gained or doubt < least_doubt / 2 else idle + 1
            least_doubt = min(least_doubt, doubt)
            point, value, residuals = found
        else:
            doubt = np.inf
        return Optimum(value, min(doubt, least_doubt) if doubt < np.inf else doubt, point)


class Reference:
    """A case's rows of positive weight, on centred and scaled columns, with the bias's column last."""

    def __init__(self, case):
        weights = np.ones(len(case.x)) if case.row_weights is None else case.row_weights
        used = weights > 0
        self.case, self.x = case, case.x[used].astype(LONG)
        self.shares = shares = (weights[used] / weights.sum(dtype=LONG))[:, None]
        x = self.x
        mean = x[0] + (shares * (x - x[0])).sum(axis=0)
        deviation = np.sqrt((shares * (x - mean) ** 2).sum(axis=0))
        is_divided = (case.scale == "standard") & (deviation > 0) & ((x != 0) & (x != 1)).any(axis=0)
        density = (shares * (x != 0)).sum(axis=0)
        size_if_set = np.sqrt((shares * x**2).sum(axis=0) / np.where(density > 0, density, 1))
        # A share of exactly a tenth, as a sum of fractions, could round to either side.
        self.divisor = np.where(is_divided, np.where(density < 0.1 - 1e-12, size_if_set, deviation), 1)
        self.centre = mean * case.bias
        magnitude = np.hypot(mean, deviation)
        self.magnitude = np.where(magnitude > 0, magnitude, 1)
        size = deviation if case.bias else magnitude
        self.size = np.where(size > 0, size, 1)
        self.columns = (x - self.centre) / self.size
        seen = np.append(self.divisor / self.size, [0] * case.bias)[:, None]
        design, targets = self.with_bias(self.columns), case.targets[used].astype(LONG)
        offsets = 0.0 if case.offsets is None else case.offsets[used, None].astype(LONG)
        if case.loss == "linear":
            targets, offsets = targets - offsets, 0.0
        l1, l2 = case.l1 * seen, case.l2 * seen**2
        self.objective = Objective(case.loss, design, targets, shares, l1, l2, case.power, offsets)
        self.epsilon = float(np.finfo(case.x.dtype).eps)

    def with_bias(self, columns):
        return np.hstack([columns, np.ones((len(columns), int(self.case.bias)), LONG)])

    def point_of(self, weights, bias):
        weights = weights.T.astype(LONG)
        return np.vstack([weights * self.size[:, None], *[bias + self.centre @ weights] * self.case.bias])

    def weights_of(self, point):
        """In the units of the penalty, a column for each output."""
        return (point[: len(self.size)] * (self.divisor / self.size)[:, None]).astype(float)

    def rounding_level(self, weights, bias, epsilon):
        """The squared error that comes of rounding every term of every residual to `epsilon`."""
        targets, power = self.objective.targets, self.case.power
        terms = np.abs(self.x) @ np.abs(weights.T) + np.abs(bias) + np.abs(self.objective.offsets)
        terms += 1 if power else np.abs(targets)
        curvatures = targets ** (2 - power) if power else 1
        return float((self.shares * curvatures * (epsilon * terms) ** 2).sum() / 2)

    def directions(self, noise=0):
        """The SVD of the columns, each in the units in which its rounding is `epsilon`."""
        columns = (self.x * (1 + noise) - self.centre) / self.magnitude
        return np.linalg.svd((np.sqrt(self.shares) * columns).astype(float), full_matrices=False)[1:]

    @cached_property
    def svd(self):
        return self.directions()

    @cached_property
    def rank(self):
        """The count of independent columns, and whether lstsq's cut-off would give the same."""
        values = self.svd[0]
        rounding = self.epsilon * max(values[0], 1)
        rank = int((values > 4 * rounding).sum())
        return rank, rank == (values > max(*self.x.shape, 30) * rounding).sum()

    @cached_property
    def orthonormal(self):
        """The unpenalised objective on an orthonormal basis of the independent columns."""
        values, vectors = (part[: self.rank[0]] for part in self.svd)
        basis = self.with_bias(np.dot((self.x - self.centre) / self.magnitude, vectors.T / values))
        none = np.zeros((basis.shape[1], 1), LONG)
        return replace(self.objective, design=basis, l1=none, l2=none)

    @cached_property
    def ridge_by_svd(self):
        """In plain float64, as a careful user would."""
        roots, targets = np.sqrt(self.shares), self.objective.targets
        mean = (self.shares * targets).sum(axis=0) * self.case.bias
        matrix = (roots * (self.x - self.centre) / self.divisor).astype(float)
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        projected = left.T @ (roots * (targets - mean)).astype(float)
        weights = right.T @ ((values / (values**2 + self.case.l2))[:, None] * projected)
        return np.vstack([weights * (self.size / self.divisor)[:, None], *[mean] * self.case.bias])

    def optimum(self, fitted):
        """The best point found. Without a penalty, it is on the basis of `orthonormal`."""
        objective, case = self.objective, self.case
        if case.loss == "linear" and case.penalty == "l2":
            fitted = self.ridge_by_svd
        if case.penalty == "none":
            objective, scores = self.orthonormal, np.dot(objective.design, fitted)
            fitted = np.dot(objective.design.T, self.shares * scores)
        if case.penalty == "l2" and len(self.size) > 2 * len(self.x):
            return self.optimum_among_rows(fitted)
        return self.optimum_of(objective, fitted)

    def optimum_among_rows(self, fitted):
        """Under L2 the best weights are a combination of the rows."""
        case, features = self.case, len(self.size)
        columns, seen = (self.x - self.centre) / self.divisor, (self.divisor / self.size)[:, None]
        basis = orthonormal_basis(columns.T).astype(LONG)
        rows = basis.shape[1]
        l2 = np.append(np.full(rows, case.l2, LONG), [0] * case.bias)[:, None]
        objective = replace(self.objective, design=self.with_bias(np.dot(columns, basis)), l1=0 * l2, l2=l2)
        start = np.vstack([np.dot(basis.T, fitted[:features] * seen), fitted[features:]])
        _, doubt, point = self.optimum_of(objective, start)
        point = np.vstack([np.dot(basis, point[:rows]) / seen, point[rows:]])
        return Optimum(self.objective.at(point)[0], doubt, point)

    def optimum_of(self, objective, fitted):
        """Polishes the point `fitted`, and starts afresh where that is cheap or leaves doubt."""
        case = self.case
        if case.penalty == "l1" and np.count_nonzero(fitted) > 2 * objective.targets.size + 100:
            # No optimum needs so many non-zeros, and they would leave one at a time.
            fitted = objective.zero()
        if case.loss == "sigmoid-mse":
            # With the bound for a curvature, these steps gain only if the gradient is not zero.
            return objective.minimise(fitted, most_steps=2)._replace(doubt=0.0)
        if case.loss == "linear" and case.penalty == "none":
            optimum = objective.minimise(objective.zero())
            is_exact = optimum.objective < 1e-26 * objective.at(objective.zero())[0]
            return optimum._replace(doubt=0.0) if is_exact else optimum
        found = [objective.minimise(fitted)]
        if found[0].doubt > MOST_DOUBT or (not case.l1 and fitted.size < 100 and len(self.x) < 1000):
            found.append(objective.minimise(objective.zero()))
        best = min(found, key=lambda optimum: optimum.objective)
        return best._replace(doubt=min(optimum.doubt for optimum in found))

    def idle_part(self, weights, svd):
        """The part of weights, in the penalty's units, that changes no score. Least norm has none."""
        spanning = svd[1][: self.rank[0]].T * (self.magnitude / self.divisor)[:, None]
        spanning[~self.columns.any(axis=0)] = 0
        if not spanning.size:
            return weights
        basis = orthonormal_basis(spanning)
        return weights - basis @ (basis.T @ weights)

    def is_separable(self):
        """Whether some direction raises a margin and lowers none. None if that is too close to call."""
        design, targets = self.orthonormal.design.astype(float), self.objective.targets.astype(float)
        if not design.size:
            return False
        if self.case.power:
            # The means of zeros may fall, and no other may move.
            problems = [np.vstack([-design, design[targets[:, 0] > 0]])]
        elif self.case.loss == "softmax":
            rows, rivals = np.nonzero(targets == 0)
            contrasts = (targets[rows] - np.eye(targets.shape[1])[rivals])[:, 1:]
            problems = [(contrasts[:, :, None] * design[rows, None, :]).reshape(len(rows), -1)]
        else:
            problems = [(2 * column[:, None] - 1) * design for column in targets.T]
        answers = [has_free_direction(margins) for margins in problems]
        return any(answers) or (None if None in answers else False)


def orthonormal_basis(matrix):
    """With the largest rows first and pivoting, QR is accurate in rows of every size."""
    order = np.argsort(-np.abs(matrix).max(axis=1))
    return linalg.qr(matrix[order].astype(float), mode="economic", pivoting=True)[0][np.argsort(order)]


def has_free_direction(margins):
    result = optimize.linprog(
        -margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1), options={"presolve": False}
    )
    if not result.success:
        return None
    reached = margins @ result.x
    if reached.max() < 1e-7:
        return False
    return True if reached.max() > 1e-3 and reached.min() > -1e-9 else None
