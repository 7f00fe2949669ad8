"""RidgeCV, against scikit-learn and against fits that really leave a row out."""

import numpy as np
import pytest
import sklearn
from conftest import SKLEARN
from numpy.testing import assert_allclose
from sklearn import linear_model as sk
from sklearn.model_selection import GroupKFold

import monolayer as ml

pytestmark = pytest.mark.filterwarnings("error")
SHAPES = pytest.mark.parametrize("shape", [(300, 70), (21, 20), (25, 300)], ids=["tall", "square", "wide"])
ALPHAS = [30, 0.3, 3000, 3]


@pytest.mark.skipif(SKLEARN < (1, 9), reason="older releases weight their scores differently")
@SHAPES
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"store_cv_results": True, "fit_intercept": False, "alpha_per_target": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error", "alpha_per_target": True},
        {"scoring": "r2"},
        {"cv": 3},
    ],
    ids=str,
)
def test_it_is_scikit_learns(options, targets, weighted, shape, synthetic):
    (X, y), random = synthetic(*shape), np.random.default_rng(0)
    if targets:
        y = y[:, None] + random.normal(size=(len(y), targets)) * [0, 1, 30][:targets]
    elif "scoring" in options:
        # scikit-learn cannot score each target of a one-dimensional y.
        options = options | {"alpha_per_target": False}
    weights = random.uniform(0.2, 3, len(y)) if weighted else None
    found, expected = (kinds.RidgeCV(ALPHAS, **options).fit(X, y, weights) for kinds in (ml, sk))
    assert hasattr(found, "cv_results_") == hasattr(expected, "cv_results_")
    for name in {"alpha_", "coef_", "intercept_", "cv_results_"} & set(vars(expected)):
        assert np.shape(getattr(found, name)) == np.shape(getattr(expected, name)), name
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=1e-6, atol=1e-8, err_msg=name)
    assert_allclose(found.best_score_, expected.best_score_, rtol=1e-7)
    assert (
        found.digest_ == ml.Ridge(found.alpha_, fit_intercept=found.fit_intercept).fit(X, y, weights).digest_
    )


@pytest.mark.parametrize("shape", [(14, 4), (9, 30)], ids=["tall", "wide"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("alpha", [1e-7, 2])
def test_each_prediction_is_that_of_a_fit_without_its_row(alpha, dtype, shape, synthetic):
    X, y = synthetic(*shape, dtype=dtype)
    X[:, 0] += 1e4
    X[:, 1] = 7
    y, weights = y + 1e3, np.arange(len(y)) % 4
    found = ml.RidgeCV([alpha], scoring="r2", store_cv_results=True).fit(X, y, weights).cv_results_[:, 0]
    for row in range(len(y)):
        others = np.where(np.arange(len(y)) == row, 0, weights)
        without = sk.Ridge(alpha, solver="svd").fit(X.astype(float), y, others)
        assert found[row] == pytest.approx(without.predict(X[[row]].astype(float))[0], abs=1e-6)


@SHAPES
def test_threads_back_ends_and_rows_without_weight_change_nothing(shape, synthetic):
    X, y = synthetic(*shape)
    weights = np.arange(len(y))
    expected = ml.RidgeCV(store_cv_results=True).fit(X, y, weights)
    for options in ({"n_threads": 1}, {"n_threads": 3}, {"backend": "per-sample"}):
        found = ml.RidgeCV(store_cv_results=True, **options).fit(X, y, weights)
        assert found.cv_results_.tobytes() == expected.cv_results_.tobytes()
    X[0] = 1e120
    assert ml.RidgeCV().fit(X, y, weights).best_score_ == pytest.approx(expected.best_score_, rel=1e-10)


def test_a_penalty_that_rounding_hides_is_not_chosen(synthetic):
    X, y = synthetic(10, 30)
    X[1] = X[0]
    with pytest.warns(UserWarning, match=r"rounding hides .* at alphas \[1e-20\]"):
        assert ml.RidgeCV([1e-20, 1]).fit(X, y).alpha_ == 1
    with pytest.raises(ValueError, match="rounding hides"):
        ml.RidgeCV([1e-20]).fit(X, y)


def test_metadata_reaches_the_splitter_and_the_scorer(synthetic):
    X, y = synthetic(60, 4)
    groups, weights = np.arange(60) % 7, 1 + np.arange(60) % 3
    expected = ml.RidgeCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y, weights).best_score_
    for routing in (False, True):
        with sklearn.config_context(enable_metadata_routing=routing):
            assert ml.RidgeCV(cv=GroupKFold(3)).fit(X, y, weights, groups=groups).best_score_ == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alphas": [1, 0]}, "above 0 for leave-one-out"),
        ({"alphas": [1, "2"]}, r"alphas\[0\] must be a number"),
        ({"cv": 3, "store_cv_results": True}, "incompatible"),
        ({"cv": 3, "alpha_per_target": True}, "incompatible"),
        ({"gcv_mode": "qr"}, "gcv_mode must be one of"),
    ],
)
def test_refusals(options, message, synthetic):
    with pytest.raises(ValueError, match=message):
        ml.RidgeCV(**options).fit(*synthetic(20, 3))
