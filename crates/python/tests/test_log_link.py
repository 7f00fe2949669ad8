"""Counts, amounts and margins, against scikit-learn."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import started
from scipy import sparse
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import monolayer as ml

FAMILIES = [
    ("PoissonRegressor", {}),
    ("GammaRegressor", {}),
    ("TweedieRegressor", {"power": 1.3}),
    ("TweedieRegressor", {"power": 2}),
    ("TweedieRegressor", {}),
]


def amounts(rows=900, has_zeros=True):
    """Features, amounts, row weights and offsets."""
    random = np.random.default_rng(rows)
    X, offset = random.normal(size=(rows, 5)) * [1, 2, 3, 1, 1] + 1, random.uniform(-2, 1, rows)
    y = random.poisson(np.exp(X @ [0.3, -0.2, 0.1, 0, 0] + offset)) + (0 if has_zeros else 0.5)
    return X, y * random.gamma(5, size=rows), random.uniform(0.5, 2, rows), offset


@pytest.mark.parametrize(("name", "options"), FAMILIES)
@pytest.mark.parametrize("alpha", [0, 0.1])
def test_weights_predictions_and_score_are_those_of_scikit_learn(name, options, alpha):
    ours = getattr(ml, name)(alpha=alpha, tol=1e-8, **options)
    X, y, weights, _ = amounts(has_zeros=ours.power < 2)
    theirs = getattr(linear_model, name)(alpha=alpha, solver="newton-cholesky", tol=1e-10, **options)
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))
    assert clone(ours).fit(sparse.csr_array(X), y, weights).digest_ == ours.digest_


@pytest.mark.parametrize("power", [1, 1.5])
def test_an_offset_is_a_rate_with_a_weight(power):
    X, y, _, offset = amounts()
    exposure = np.exp(offset)
    ours = ml.TweedieRegressor(power=power, alpha=0).fit(X, y, offset=offset)
    rates = clone(ours).fit(X, y / exposure, exposure ** (2 - power))
    np.testing.assert_allclose(ours.coef_, rates.coef_, atol=1e-9)
    for layout in (np.ascontiguousarray, np.asfortranarray, sparse.csr_array):
        np.testing.assert_allclose(ours.predict(layout(X), offset), exposure * rates.predict(X), rtol=1e-8)
    assert ours.score(X, y, offset=offset) > ours.score(X, y)


def test_l1_meets_its_optimality_conditions():
    X, y, _, offset = amounts()
    model = ml.PoissonRegressor(alpha=0.5, l1_ratio=1, tol=1e-8).fit(X, y, offset=offset)
    slopes, is_used = X.T @ (model.predict(X, offset) - y) / len(y), model.coef_ != 0
    assert 0 < is_used.sum() < 5
    np.testing.assert_allclose(slopes[is_used], -0.5 * np.sign(model.coef_[is_used]), atol=1e-6)
    assert np.abs(slopes[~is_used]).max() < 0.5


@pytest.mark.parametrize(
    ("estimator", "changes", "words"),
    [
        (ml.PoissonRegressor(), {"y": [1, -2, 3]}, "target of row 2 is -2.0"),
        (ml.GammaRegressor(), {"y": [1, 2, 0]}, "target of row 3 is 0.0"),
        (ml.PoissonRegressor(), {"offset": [0, -np.inf, 0]}, "offset of row 2 is -inf"),
        (ml.PoissonRegressor(), {"offset": [0, 1]}, "offset has shape"),
        (ml.TweedieRegressor(power=3), {}, "power must be 0, or from 1 to 2"),
        (ml.TweedieRegressor(link="log"), {}, "link must be one of"),
        (ml.LinearSVC(loss="hinge"), {}, "squared_hinge"),
        (ml.Perceptron(penalty="l2"), {}, "penalty must be"),
    ],
)
def test_what_cannot_be_fitted_is_named(estimator, changes, words):
    with pytest.raises(ValueError, match=words):
        estimator.fit(**{"X": [[1], [2], [4]], "y": [1, 2, 2]} | changes)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options", [{}, {"penalty": "l1", "C": 0.1}, {"fit_intercept": False}, {"intercept_scaling": 5}]
)
def test_the_svm_is_that_of_scikit_learn(synthetic, classes, options):
    X, y = synthetic(300, 6, classes)
    ours = ml.LinearSVC(tol=1e-8, **options).fit(X, y)
    theirs = svm.LinearSVC(tol=1e-10, max_iter=100_000, **options).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert not hasattr(ours, "predict_proba")


def test_the_perceptron_is_that_of_scikit_learn(synthetic):
    X, y = synthetic(200, 4, 3)
    X = X.round()
    with pytest.warns(ConvergenceWarning, match="still made mistakes"):
        ours = ml.Perceptron(shuffle=False, max_iter=7).fit(X, y)
    theirs = linear_model.Perceptron(shuffle=False, max_iter=7, tol=None).fit(X, y)
    assert (ours.coef_.tolist(), ours.intercept_.tolist()) == (
        theirs.coef_.tolist(),
        theirs.intercept_.tolist(),
    )
    apart = ml.Perceptron().fit(X, X[:, 0] > X[:, 1])
    assert (apart.score(X, X[:, 0] > X[:, 1]), apart.loss_curve_[-1]) == (1, 0)


@pytest.mark.parametrize(
    "estimator",
    [
        ml.PoissonRegressor(),
        ml.GammaRegressor(),
        ml.TweedieRegressor(power=1.2),
        ml.LinearSVC(),
        ml.Perceptron(),
    ],
)
def test_a_saved_model_comes_back_as_its_own_estimator(estimator, tmp_path):
    X, y, _, _ = amounts(has_zeros=False)
    fitted = clone(estimator).fit(X.round(), y if hasattr(estimator, "power") else X.round()[:, 0] > 1)
    fitted.save(tmp_path / "model.json")
    for copy in (ml.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted))):
        assert (type(copy), copy.get_params()) == (type(fitted), fitted.get_params())
        assert np.array_equal(copy.predict(X), fitted.predict(X))


def test_a_cluster_gives_the_same_fit_predictions_and_score():
    X, y, weights, offset = amounts(3000)
    lazy = [da.from_array(part, 700) for part in (X, y, weights, offset)]
    frame = dd.from_pandas(pd.DataFrame(X).assign(offset=offset).rename(columns=str), npartitions=3)
    with started(2):
        for estimator in (
            ml.PoissonRegressor(alpha=0.1, l1_ratio=1),
            ml.TweedieRegressor(power=1.4, alpha=0),
        ):
            expected = clone(estimator).fit(X, y, weights, offset)
            assert estimator.fit(*lazy).digest_ == expected.digest_
            assert estimator.score(*lazy) == pytest.approx(expected.score(X, y, weights, offset))
        for pair in [(lazy[0], offset), (lazy[0], lazy[3]), (X, lazy[3])]:
            assert np.array_equal(np.asarray(estimator.predict(*pair)), expected.predict(X, offset))
        features = frame.drop(columns="offset")
        estimator.fit(features, y, weights, frame.offset)
        assert np.array_equal(
            np.asarray(estimator.predict(features, frame.offset)), expected.predict(X, offset)
        )
        assert ml.LinearSVC().fit(lazy[0], lazy[1] > 0).digest_ == ml.LinearSVC().fit(X, y > 0).digest_
        with pytest.raises(ValueError, match="row 2001 is -1"):
            ml.PoissonRegressor().fit(lazy[0], np.where(np.arange(3000) == 2000, -1, y))
        with pytest.raises(ValueError, match="a row at a time"):
            ml.Perceptron().fit(lazy[0], y > 0)
