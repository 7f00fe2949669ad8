"""The same objectives, attributes and shapes as scikit-learn, whose solvers are run to convergence."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as sk
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import monolayer as ml

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn", "ignore::UserWarning:sklearn")

NAMES = ["LogisticRegression", "LogisticRegressionCV", "LinearRegression", "Ridge", "Lasso", "ElasticNet"]
# Unseeded, saga now and then mistakes a first epoch of zeros for convergence.
CONVERGED = {"tol": 1e-12, "max_iter": 100_000, "random_state": 0}


def assert_same_weights(ours, theirs, tolerance=1e-5):
    for name in ("coef_", "intercept_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert np.shape(found) == np.shape(expected), name
        assert_allclose(
            found, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 0.1), err_msg=name
        )


@pytest.mark.parametrize("name", NAMES)
def test_every_parameter_is_there_in_its_place_with_its_default(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (ml, sk))
    assert list(ours)[: len(theirs)] == list(theirs)
    for parameter in theirs.values():
        assert ours[parameter.name].kind == parameter.kind
        assert parameter.default in (ours[parameter.name].default, "warn")
    assert {"backend", "n_threads", "max_iter", "tol", "solver"} <= set(ours)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_can_be_copied_from_scikit_learn(name, synthetic):
    X, y = synthetic(60, 3, 2)
    copied = getattr(ml, name)(**getattr(sk, name)().get_params())
    assert copied.fit(X, y).digest_ == getattr(ml, name)().fit(X, y).digest_


@pytest.mark.parametrize("name", ["iris_fisher", "wine", "breast_cancer", "digits"])
def test_the_default_fit_is_the_optimum_on_raw_columns(name, table):
    X, y = table(name)
    ours = ml.LogisticRegression().fit(X, y)
    theirs = sk.LogisticRegression(solver="newton-cholesky", **CONVERGED).fit(X, y)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_same_weights(ours, theirs, 1e-2)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)
    assert_same_weights(ml.LogisticRegression(tol=1e-10).fit(X, y), theirs)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {"C": 0.02},
        {"C": np.inf},
        {"penalty": None},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {0: 5}},
        {"l1_ratio": 1, "C": 0.03, "solver": "saga"},
        {"penalty": "l1", "C": 0.03, "solver": "saga"},
        {"l1_ratio": 0.3, "C": 0.03, "solver": "saga"},
    ],
    ids=str,
)
def test_logistic_regression(parameters, classes, synthetic):
    X, y = synthetic(200, 5, classes)
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    ours = ml.LogisticRegression(tol=1e-10, **parameters).fit(X, y, weights)
    theirs = sk.LogisticRegression(**{"solver": "newton-cg"} | parameters, **CONVERGED).fit(X, y, weights)
    theirs.intercept_ -= theirs.intercept_.mean() if classes > 2 else 0
    assert_same_weights(ours, theirs)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


@pytest.mark.parametrize(
    "parameters", [{}, {"intercept_scaling": 5}, {"l1_ratio": 1}, {"fit_intercept": False}]
)
def test_liblinear_penalises_the_intercept(parameters, synthetic):
    X, y = synthetic(200, 5, 2)
    parameters = {"solver": "liblinear", "C": 0.2, "class_weight": {1: 3}, **parameters}
    theirs = sk.LogisticRegression(tol=1e-9, max_iter=10_000, random_state=0, **parameters).fit(X, y)
    theirs.intercept_ = np.ravel(theirs.intercept_)
    assert_same_weights(ml.LogisticRegression(**parameters).fit(X, y), theirs, 1e-4)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("targets", [None, 1, 2])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 30}),
        ("Lasso", {"alpha": 3}),
        ("ElasticNet", {"alpha": 2, "l1_ratio": 0.7}),
    ],
)
def test_least_squares(name, parameters, targets, fit_intercept, table):
    X, y = table("diabetes")
    y = y if targets is None else np.column_stack([y, np.sqrt(y) * X[:, 0]])[:, :targets]
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    parameters = {"fit_intercept": fit_intercept, **parameters}
    ours = getattr(ml, name)(**parameters).fit(X, y, weights)
    theirs = getattr(sk, name)(**parameters, **CONVERGED if "Linear" not in name else {}).fit(X, y, weights)
    assert_same_weights(ours, theirs, 1e-7)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6, strict=True)


def test_ridge_with_an_alpha_for_each_target(synthetic):
    X, y = synthetic(50, 4)
    Y = np.column_stack([y, y**2])
    assert_same_weights(ml.Ridge([1, 90]).fit(X, Y), sk.Ridge([1, 90]).fit(X, Y), 1e-10)


def test_dependent_columns_get_the_shortest_weights(synthetic):
    X, y = synthetic(300, 2)
    X = np.column_stack([X, np.eye(4)[np.digitize(y, [0, 3, 4])]])
    assert_same_weights(ml.LinearRegression().fit(X, y), sk.LinearRegression().fit(X, y))
    X, y = synthetic(20, 50)
    assert_same_weights(ml.LinearRegression().fit(X, y), sk.LinearRegression().fit(X, y))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"scoring": "neg_log_loss", "class_weight": "balanced", "cv": ShuffleSplit(2, random_state=0)},
        {"scoring": "balanced_accuracy", "refit": False, "fit_intercept": False},
        {"scoring": "neg_log_loss", "l1_ratios": [0.2, 0.9], "solver": "saga", "fit_intercept": False},
    ],
    ids=str,
)
def test_cross_validation(parameters, legacy, classes, synthetic):
    X, y = synthetic(150, 4, classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    parameters = {"Cs": [0.1, 0.003, 2], "cv": 3, "use_legacy_attributes": legacy, **parameters}
    ours = ml.LogisticRegressionCV(tol=1e-10, **parameters).fit(X, y, weights)
    theirs = sk.LogisticRegressionCV(**{"solver": "newton-cg"} | parameters, **CONVERGED).fit(X, y, weights)
    assert_same_weights(ours, theirs)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-6)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for name in ("Cs_", "C_", "l1_ratio_", "l1_ratios_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name, strict=True)
    for name in ("scores_", "coefs_paths_"):
        found, expected = getattr(ours, name), getattr(theirs, name)
        if legacy:
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert_allclose(found, expected, atol=1e-5, err_msg=name, strict=True)


def test_the_default_grid(synthetic):
    assert_allclose(
        ml.LogisticRegressionCV().fit(*synthetic(50, 2, 2)).Cs_, np.logspace(-4, 4, 10), rtol=1e-15
    )


def test_the_refit_is_a_plain_fit_and_groups_reach_the_splitter(synthetic):
    X, y = synthetic(150, 4, 3)
    search = ml.LogisticRegressionCV(cv=GroupKFold(3), l1_ratios=[0.3, 0.6], use_legacy_attributes=False)
    search.fit(X, y, groups=np.arange(150) % 7)
    assert search.digest_ == ml.LogisticRegression(C=search.C_, l1_ratio=search.l1_ratio_).fit(X, y).digest_


def test_a_grid_search_over_a_pipeline_on_a_data_frame(table):
    X, y = table("iris_fisher")
    frame, labels = pd.DataFrame(X, columns=list("abcd")), pd.Series(y, dtype="category")

    def search(estimator):
        pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), estimator)
        grid = {"logisticregression__C": [0.01, 1, 100]}
        return GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(frame, labels)

    ours, theirs = search(ml.LogisticRegression()), search(sk.LogisticRegression(**CONVERGED))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=1e-4)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(frame), theirs.predict(frame))
    assert ours.best_estimator_[-1].feature_names_in_.tolist() == list("abcd")


def test_only_a_low_max_iter_stops_early(table):
    X, y = table("digits")
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert ml.LogisticRegression(max_iter=3).fit(X, y).n_iter_ == [3]
    digests = {
        ml.LogisticRegression(**given).fit(X, y).digest_ for given in ({}, {"max_iter": 5000}, {"tol": 0.1})
    }
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("estimator", "shape"),
    # On tall data the lasso takes one pass from anywhere.
    [(ml.LogisticRegression(warm_start=True), (5000, 30)), (ml.Lasso(0.05, warm_start=True), (100, 600))],
)
def test_a_warm_start_begins_at_the_last_weights(estimator, shape, synthetic):
    X, y = synthetic(*shape, 3)
    cold = clone(estimator).fit(X, y)
    warm = pickle.loads(pickle.dumps(cold)).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert_same_weights(warm, cold, 1e-3)


def test_predictions_follow_weights_that_were_set_by_hand():
    model = ml.LogisticRegression()
    model.classes_, model.coef_, model.intercept_ = np.array([3, 7]), np.array([[1, -2]]), [0.5]
    assert model.decision_function([[1, 1], [4, 1]]).tolist() == [-0.5, 2.5]
    assert model.predict([[1, 1], [4, 1]]).tolist() == [3, 7]
