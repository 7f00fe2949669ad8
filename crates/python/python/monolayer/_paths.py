"""Whole paths of the lasso and the elastic net, on scikit-learn's grids."""

import math
import numbers
import warnings
from collections.abc import Sequence
from decimal import Context, Decimal
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from ._inputs import check_values, in_place, is_dask
from ._model import Array, Data, Model, Settings, absolute_gap
from ._parameters import RandomState, common_settings, number, one_of, stopping
from ._rows import Source
from ._sources import rows_of_values, training_features

Alphas: TypeAlias = int | Sequence[float] | Array | None

#: Where scikit-learn's grid stands when no penalty is needed to make every weight zero.
_NEGLIGIBLE = 1e-15


def given_alphas(alphas: Data) -> Array:
    """The penalties, checked, in the order given."""
    values = np.atleast_1d(alphas)
    if values.ndim != 1 or len(values) == 0:
        raise ValueError("alphas must give at least one value, in one dimension")
    if values.dtype.kind not in "fiu" or not (values >= 0).all():
        for index, alpha in enumerate(values.tolist()):
            number(f"alphas[{index}]", alpha)
    return values.astype(np.float64)


def grids(rows: Source, settings: Settings, alphas: Alphas, eps: float, shares: Sequence[float]) -> Array:
    """For each share of L1, the penalties to try, from strong to weak."""
    count = 100 if alphas is None else alphas
    if not isinstance(count, int | numbers.Integral):
        return np.tile(np.sort(given_alphas(alphas))[::-1], (len(shares), 1))
    if count < 1:
        raise ValueError(f"alphas must be a count of at least 1, or the values to try, not {count}")
    if not 0 < number("eps", eps) < math.inf:
        raise ValueError(f"eps must be finite and above 0, not {eps!r}")
    if 0 in shares:
        raise ValueError("With l1_ratio=0 no penalty makes every weight zero, so give the values of alphas.")
    # The last bit of np.geomspace depends on the CPU, and the digest would follow it.
    exact = Context(prec=20)
    step = float(exact.exp(exact.divide(exact.ln(Decimal(float(eps))), max(int(count) - 1, 1))))
    factors = np.cumprod([1.0] + [step] * (int(count) - 1))
    strongest = rows.strongest_penalty(settings) / np.array(shares)[:, None]
    return np.where(strongest > _NEGLIGIBLE, strongest * factors, _NEGLIGIBLE)


def warn_of_unfinished(name: str, count: int, whose: str = "the folds'") -> None:
    """One warning for all the fits of a call that did not converge."""
    if count:
        warnings.warn(f"{name}: {count} of {whose} fits did not converge", ConvergenceWarning, stacklevel=3)


def enet_path(
    X: Data,
    y: Data,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Alphas = None,
    precompute: bool | str | Array = "auto",
    Xy: Data = None,
    copy_X: bool = True,
    coef_init: Data = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    sample_weight: Data = None,
    max_iter: int | None = 1000,
    tol: float = 1e-4,
    random_state: RandomState = None,
    selection: str = "cyclic",
    backend: str = "auto",
    n_threads: int | None = None,
) -> tuple[Any, ...]:
    """The weights of `ElasticNet`, without an intercept, for each penalty from strong to weak.

    Parameters
    ----------
    X, y
        The rows, which may be a Dask array, and one target.
    alphas : int or array-like, default=None
        The penalties, or how many to try; by default ``n_alphas``. They then run from the least that
        makes every weight zero down to ``eps`` times that, evenly in the logarithm.
    coef_init : array-like, default=None
        The weights to start from.
    return_n_iter : bool, default=False
        Also return each penalty's passes over the data.
    l1_ratio, positive, sample_weight, max_iter, tol, backend, n_threads
        As in `ElasticNet`.
    precompute, Xy, copy_X, verbose, check_input, random_state, selection
        Accepted; they cannot change the optimum, and ``X`` is never written to.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
    coefs : ndarray of shape (n_features, n_alphas)
    dual_gaps : ndarray of shape (n_alphas,)
        Proved bounds on each objective less its optimum; NaN where there is none.
    n_iters : list of int
        Only with ``return_n_iter``.
    """
    share = number("l1_ratio", l1_ratio, 1)
    one_of("selection", selection, ("cyclic", "random"))
    X = training_features(BaseEstimator(), X, y, n_threads)
    y = y if is_dask(y) else check_values(y)
    rows = rows_of_values(X, y, sample_weight)
    features, targets = rows.widths
    if targets != 1:
        raise ValueError(f"A path takes one target, not {targets}; there is no multi-task penalty.")
    settings = common_settings(False, backend, n_threads, is_lazy=is_dask(X)) | stopping(max_iter, tol)
    settings |= {"positive": positive, "l1": share, "l2": 1 - share}
    [grid] = grids(rows, settings, n_alphas if alphas is None else alphas, eps, [share])
    if coef_init is not None:
        if np.size(coef_init) != features:
            raise ValueError(f"coef_init has {np.size(coef_init)} weights, but X has {features} features.")
        settings["init"] = Model.unlabelled(in_place(coef_init, np.float64).reshape(1, -1), np.zeros(1))
    path = rows.path(settings, grid.tolist())
    warn_of_unfinished("enet_path", path.unfinished, "the path's")
    found = (
        grid,
        path.weights if y.ndim == 1 else path.weights[None],
        absolute_gap(path.objectives, path.gaps),
    )
    return (*found, np.diff(path.passes, prepend=0).tolist()) if return_n_iter else found


def lasso_path(X: Data, y: Data, **parameters: Any) -> tuple[Any, ...]:
    """`enet_path` with ``l1_ratio=1``: the weights of `Lasso`, without an intercept, for each penalty."""
    return enet_path(X, y, l1_ratio=1.0, **parameters)
