"""Paths, cross-validated least squares, positive weights and gaps, against scikit-learn."""

import warnings

import numpy as np
import pytest
import sklearn
from conftest import SKLEARN
from numpy.testing import assert_allclose
from sklearn import linear_model as sk
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, ShuffleSplit

import monolayer as ml

pytestmark = pytest.mark.filterwarnings("error")
NEWEST = pytest.mark.skipif(SKLEARN < (1, 9), reason="the parameters are those of scikit-learn 1.9")
TIGHT = {"tol": 1e-12, "max_iter": 200_000}
SHAPES = pytest.mark.parametrize("shape", [(120, 8), (25, 60)], ids=["tall", "wide"])


def row_weights(rows):
    return np.random.default_rng(rows).uniform(0.2, 3, rows)


def objective(X, y, weights, bias, alpha, share):
    penalty = share * np.abs(weights).sum() + (1 - share) / 2 * weights @ weights
    return np.mean((y - X @ weights - bias) ** 2) / 2 + alpha * penalty


@NEWEST
@SHAPES
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("name", "extra"), [("lasso_path", {}), ("enet_path", {"l1_ratio": 0.3})])
def test_a_path_is_scikit_learns(name, extra, positive, shape, synthetic):
    X, y = synthetic(*shape)
    options = {"alphas": 12, "eps": 0.01, "positive": positive, **extra}
    alphas, weights, gaps, passes = getattr(ml, name)(X, y, return_n_iter=True, **options)
    expected_alphas, expected, _ = getattr(sk, name)(X, y, **options, **TIGHT)
    assert_allclose(alphas, expected_alphas, rtol=1e-13)
    assert_allclose(weights, expected, atol=1e-7)
    assert np.array_equal(weights[:, 1:] == 0, expected[:, 1:] == 0)
    assert np.all((gaps >= 0) & (gaps < 1e-6 * np.mean(y**2)))
    assert len(passes) == 12


def test_a_path_sorts_its_penalties_and_takes_a_start_and_a_column(synthetic):
    X, y = synthetic(60, 5)
    alphas, weights, _ = ml.Lasso.path(X, y[:, None], alphas=[0.01, 1, 0.1], coef_init=np.ones(5))
    assert alphas.tolist() == [1, 0.1, 0.01]
    assert_allclose(weights[0, :, 1], ml.Lasso(0.1, fit_intercept=False).fit(X, y).coef_, atol=1e-9)
    assert ml.lasso_path(X, 0 * y, n_alphas=2)[0].tolist() == [1e-15, 1e-15]


def test_the_grid_has_the_same_bits_everywhere():
    alphas, _, _ = ml.lasso_path([[1.0], [-1.0]], [2.0, -2.0], alphas=3)
    assert alphas.tolist() == [2.0, 2 * 0.03162277660168379, 2 * 0.03162277660168379**2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: ml.lasso_path(X, np.c_[y, y]), "one target, not 2"),
        (lambda X, y: ml.lasso_path(X, y, alphas=[1, -1]), r"alphas\[1\] must be a number of at least 0"),
        (lambda X, y: ml.lasso_path(X, y, alphas=[]), "at least one value"),
        (lambda X, y: ml.lasso_path(X, y, alphas=0), "a count of at least 1"),
        (lambda X, y: ml.lasso_path(X, y, eps=0), "eps must be"),
        (lambda X, y: ml.lasso_path(X, y, coef_init=[1]), "coef_init has 1 weights"),
        (lambda X, y: ml.enet_path(X, y, l1_ratio=0), "give the values of alphas"),
        (lambda X, y: ml.LassoCV().fit(X, np.c_[y, y]), "one target, not 2"),
        (lambda X, y: ml.LassoCV().fit(X, y[1:]), "X has 30 rows, but y has 29"),
        (lambda X, y: ml.LassoCV(cv=[]).fit(X, y), "no folds"),
        (lambda X, y: ml.ElasticNetCV(l1_ratio=[0.5, 2]).fit(X, y), "l1_ratio must be"),
    ],
)
def test_refusals(call, message, synthetic):
    with pytest.raises(ValueError, match=message):
        call(*synthetic(30, 4))


@NEWEST
@SHAPES
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"positive": True, "fit_intercept": False}),
        ("ElasticNetCV", {"l1_ratio": [0.2, 0.9], "cv": ShuffleSplit(3, test_size=0.3, random_state=0)}),
        ("ElasticNetCV", {"l1_ratio": [0, 1], "alphas": [0.1, 3, 0.5]}),
    ],
)
def test_cross_validation_is_scikit_learns(name, options, weighted, shape, synthetic):
    X, y = synthetic(*shape)
    options, weights = {"alphas": 8, "eps": 0.02, **options}, row_weights(len(y)) if weighted else None
    found = getattr(ml, name)(**options).fit(X, y, weights)
    expected = getattr(sk, name)(**options, **TIGHT).fit(X, y, weights)
    for attribute in ("alphas_", "alpha_", "mse_path_", "coef_", "intercept_"):
        assert np.shape(getattr(found, attribute)) == np.shape(getattr(expected, attribute))
        assert_allclose(getattr(found, attribute), getattr(expected, attribute), rtol=1e-6, atol=1e-8)
    assert getattr(found, "l1_ratio_", None) == getattr(expected, "l1_ratio_", None)
    shared = {name: getattr(found, name) for name in ("positive", "fit_intercept")}
    plain = ml.ElasticNet(found.alpha_, l1_ratio=getattr(found, "l1_ratio_", 1), **shared)
    assert found.digest_ == plain.fit(X, y, weights).digest_


def test_groups_reach_the_splitter(synthetic):
    X, y = synthetic(60, 4)
    groups, model = np.arange(60) % 7, ml.LassoCV(alphas=5, cv=GroupKFold(3))
    expected = clone(model).set_params(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y).mse_path_
    assert np.array_equal(model.fit(X, y, groups=groups).mse_path_, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        assert np.array_equal(model.fit(X, y, np.ones(60), groups=groups).mse_path_, expected)


@pytest.mark.parametrize("options", [{"n_threads": 1}, {"n_threads": 3}, {"backend": "per-sample"}])
def test_threads_and_back_ends_change_no_bit(options, synthetic):
    X, y = synthetic(40, 300)
    found, expected = ml.LassoCV(alphas=10, **options).fit(X, y), ml.LassoCV(alphas=10).fit(X, y)
    assert found.mse_path_.tobytes() == expected.mse_path_.tobytes()
    assert found.digest_ == expected.digest_


def test_fits_that_stop_short_are_reported(synthetic):
    X, y = synthetic(40, 300)
    with pytest.warns(ConvergenceWarning, match="of the path's fits did not converge"):
        ml.lasso_path(X, y, alphas=[1e-3], max_iter=1)
    with pytest.warns(ConvergenceWarning) as caught:
        ml.LassoCV(alphas=[1e-3], max_iter=1).fit(X, y)
    assert "5 of the folds' fits" in str(caught[0].message)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 5}),
        ("Lasso", {"alpha": 0.02}),
        ("ElasticNet", {"alpha": 0.1}),
    ],
)
def test_positive_weights_are_scikit_learns(name, options, synthetic):
    X, y = synthetic(200, 12)
    found = getattr(ml, name)(positive=True, **options).fit(X, y)
    expected = getattr(sk, name)(positive=True, **options, **(TIGHT if options else {})).fit(X, y)
    assert found.coef_.min() == 0
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)


@SHAPES
@pytest.mark.parametrize("max_iter", [2, 3, 1000])
def test_the_gaps_bound_the_distance_to_the_optimum(max_iter, shape, synthetic):
    X, y = synthetic(*shape)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = ml.ElasticNet(0.05, max_iter=max_iter).fit(X, y)
    best = sk.ElasticNet(0.05, **TIGHT).fit(X, y)
    reached, least = (objective(X, y, each.coef_, each.intercept_, 0.05, 0.5) for each in (found, best))
    if found.gap_ is None:
        assert max_iter < 1000
        assert np.isnan(found.dual_gap_)
    else:
        assert reached / least - 1 <= found.gap_ + 1e-14
        assert found.dual_gap_ == pytest.approx(found.gap_ * (reached - found.dual_gap_), rel=1e-9, abs=0)


def test_only_a_penalty_gives_a_gap(synthetic):
    X, y = synthetic(100, 4)
    assert ml.LinearRegression().fit(X, y).gap_ is None
    assert ml.GradientDescentRegressor(l2=1).fit(X, y).gap_ is None
    assert ml.Ridge([1, 2]).fit(X, np.c_[y, -y]).gap_ < 1e-6
    assert ml.Lasso(0.1).fit(X, np.c_[y, -y]).dual_gap_.shape == (2,)


@SHAPES
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("tol", [1e-10, 0])
def test_a_fine_tolerance_does_not_warn(tol, dtype, shape, synthetic):
    for model, classes in [
        (ml.Ridge(), 0),
        (ml.Lasso(0.05), 0),
        (ml.LogisticRegression(), 2),
        (ml.LogisticRegression(), 3),
        (ml.LogisticRegression(l1_ratio=1), 2),
    ]:
        model.set_params(tol=tol).fit(*synthetic(*shape, classes, dtype))
        assert model.gap_ < (1e-10 if dtype == np.float64 else 1e-4)
