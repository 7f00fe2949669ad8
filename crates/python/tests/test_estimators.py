"""Conventions of scikit-learn that its own checks of an estimator leave out."""

import numpy as np
import pytest
import sklearn
from conftest import SKLEARN
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as sk
from sklearn.base import clone
from sklearn.metrics import accuracy_score, f1_score, log_loss, make_scorer
from sklearn.model_selection import GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import monolayer as ml

WARM = [
    ml.LogisticRegression(warm_start=True),
    ml.Lasso(0.01, warm_start=True),
    ml.GradientDescentClassifier(warm_start=True, epochs=300, scale="standard", l2=0.1),
    ml.GradientDescentRegressor(warm_start=True, epochs=300, scale="standard"),
]


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


class TestWarmStart:
    @pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
    @pytest.mark.parametrize("estimator", WARM[:2], ids=str)
    def test_single_iterations_reach_the_optimum(self, estimator, synthetic):
        X, y = synthetic(200, 3, 2)
        model = clone(estimator).set_params(max_iter=1)
        for _ in range(40):
            model.fit(X, y)
        assert_allclose(model.coef_, clone(estimator).fit(X, y).coef_, rtol=0.02)

    @pytest.mark.parametrize("estimator", WARM, ids=str)
    def test_from_weights_set_by_hand(self, estimator, synthetic):
        X, y = synthetic(200, 3, 2)
        model = clone(estimator)
        model.coef_ = np.ones(3)
        assert_allclose(model.fit(X, y).coef_, clone(estimator).fit(X, y).coef_, rtol=0.02)

    def test_the_first_step_is_from_those_weights(self):
        model = ml.GradientDescentRegressor(warm_start=True, epochs=1, learning_rate=0.5)
        model.coef_, model.intercept_ = [3.0], 2.0
        model.fit([[1], [-1]], [0, 0])
        assert_allclose([*model.coef_, model.intercept_], [1.5, 1])

    @pytest.mark.parametrize("estimator", WARM[::2], ids=str)
    def test_with_relabelled_classes(self, estimator, synthetic):
        X, y = synthetic(200, 3, 3)
        first = clone(estimator).fit(X, y)
        second = clone(estimator).fit(X, y).fit(X, np.array(["a", "b", "c"])[y])
        assert second.classes_.tolist() == ["a", "b", "c"]
        assert second.digest_ == first.fit(X, y).digest_

    @pytest.mark.parametrize("estimator", WARM, ids=str)
    def test_another_shape_names_the_parameter(self, estimator, synthetic):
        X, y = synthetic(200, 3, 3)
        other_target = y > 0 if sklearn.base.is_classifier(estimator) else np.eye(3)[y]
        for data in ((X[:, :2], y), (X, other_target)):
            with pytest.raises(ValueError, match="warm_start continues from coef_"):
                clone(estimator).fit(X, y).fit(*data)


@pytest.mark.parametrize("interface", [None, "spmatrix", "sparray"])
def test_sparse_weights_are_of_scikit_learns_kind(interface, synthetic):
    if interface and "sparse_interface" not in sklearn.get_config():
        pytest.skip("this scikit-learn has no sparse_interface")
    X, y = synthetic(100, 3, 2)
    with sklearn.config_context(**{"sparse_interface": interface} if interface else {}):
        assert type(ml.Lasso(0.01).fit(X, y).sparse_coef_) is type(sk.Lasso(0.01).fit(X, y).sparse_coef_)
        for model in (ml.LogisticRegression(), ml.LogisticRegressionCV(Cs=2)):
            dense = model.fit(X, y).predict_proba(X)
            assert type(model.sparsify().coef_) is type(sk.LogisticRegression().fit(X, y).sparsify().coef_)
            assert np.array_equal(model.predict_proba(X), dense)
            assert not sparse.issparse(model.densify().coef_)


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 2)])
def test_a_fitted_model_may_be_given_the_weights_of_other_classes(before, after, synthetic):
    X, y = synthetic(100, 3, after)
    model, other = ml.LogisticRegression().fit(*synthetic(100, 3, before)), ml.LogisticRegression().fit(X, y)
    model.coef_, model.intercept_, model.classes_ = other.coef_, other.intercept_, other.classes_
    assert_allclose(model.predict_proba(X), other.predict_proba(X))


class TestCrossValidation:
    def test_balanced_weights_count_the_row_weights(self, synthetic):
        X, y = synthetic(200, 3, 3)
        weights = 1 + np.arange(200) % 3 + y
        factors = dict(enumerate(weights.sum() / 3 / np.bincount(y, weights)))
        found, expected = (
            ml.LogisticRegressionCV(Cs=2, class_weight=each).fit(X, y, weights)
            for each in ("balanced", factors)
        )
        assert_allclose(found.coefs_paths_[0], expected.coefs_paths_[0], rtol=1e-9)

    def test_a_scorer_sees_the_parameters_of_each_model(self, synthetic):
        def scorer(model, X, y):
            assert not model.fit_intercept
            return model.C + model.l1_ratio

        search = ml.LogisticRegressionCV(
            Cs=[1, 30, 2], l1_ratios=[0, 0.5], scoring=scorer, fit_intercept=False
        )
        search.fit(*synthetic(100, 3, 2))
        assert search.scores_[1][0].tolist() == [[1, 1.5], [30, 30.5], [2, 2.5]]

    @pytest.mark.parametrize("labels", [["no", "yes"], [1, 2]], ids=str)
    def test_the_second_class_is_positive_unless_the_scorer_says(self, labels, synthetic):
        X, y = synthetic(100, 3, 2)

        def scores(scoring, y):
            [found] = ml.LogisticRegressionCV(Cs=2, cv=KFold(3), scoring=scoring).fit(X, y).scores_.values()
            return found

        assert_allclose(scores("f1", np.take(labels, y)), scores("f1", y))
        assert_allclose(
            scores(make_scorer(f1_score, pos_label=labels[0]), np.take(labels, y)), scores("f1", 1 - y)
        )

    @pytest.mark.parametrize(
        "scoring",
        ["neg_log_loss", make_scorer(log_loss, response_method="predict_proba"), "matthews_corrcoef"],
        ids=str,
    )
    def test_held_out_rows_may_lack_a_class(self, scoring, synthetic):
        X, y = synthetic(100, 3, 3)
        test = np.flatnonzero(y > 0)[:20]
        search = ml.LogisticRegressionCV(Cs=[1], cv=[(np.arange(100), test)], scoring=scoring).fit(X, y)
        if scoring == "matthews_corrcoef":
            expected = sklearn.metrics.matthews_corrcoef(y[test], search.predict(X[test]))
        else:
            expected = log_loss(y[test], search.predict_proba(X[test]), labels=[0, 1, 2])
        assert abs(search.scores_[0].item()) == pytest.approx(abs(expected), rel=1e-3)

    def test_other_metadata_needs_routing(self, synthetic):
        with pytest.raises(ValueError, match=r"\['cost'\] to fit .* enable_metadata_routing"):
            ml.LogisticRegressionCV().fit(*synthetic(100, 3, 2), cost=np.ones(100))


@pytest.mark.usefixtures("routing")
class TestMetadataRouting:
    def test_groups_reach_the_splitter(self, synthetic):
        X, y = synthetic(200, 3, 2)
        search, groups = ml.LogisticRegressionCV(Cs=2, cv=GroupKFold(3)), np.arange(200) % 9
        fitted = cross_validate(search, X, y, cv=KFold(2), params={"groups": groups}, return_estimator=True)
        with sklearn.config_context(enable_metadata_routing=False):
            expected = clone(search).fit(X[100:], y[100:], groups=groups[100:])
        assert np.array_equal(fitted["estimator"][0].scores_[1], expected.scores_[1])

    def test_a_scorer_gets_what_it_requests_and_no_more(self, synthetic):
        def total_cost(y_true, y_pred, cost, sample_weight=None):
            assert sample_weight is None
            return np.sum(cost)

        X, y = synthetic(100, 3, 2)
        scorer = make_scorer(total_cost).set_score_request(cost="price", sample_weight=False)
        search = ml.LogisticRegressionCV(Cs=[1], cv=KFold(2), scoring=scorer).set_fit_request(
            sample_weight=True
        )
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), search)
        pipeline.fit(X, y, sample_weight=np.arange(100), price=np.arange(100))
        assert search.scores_[1].ravel().tolist() == [1225, 3725]
        assert search.score(X, y, price=np.arange(100)) == 4950

    @pytest.mark.skipif(SKLEARN == (1, 6), reason="its scorers ignore weights that they did not request")
    def test_weights_reach_the_default_scorer_only_on_request(self, synthetic):
        X, y = synthetic(100, 3, 2)
        weights, search = np.arange(100), ml.LogisticRegressionCV(Cs=2).set_fit_request(sample_weight=True)
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            search.fit(X, y, weights)
        search.set_params(scoring=make_scorer(accuracy_score).set_score_request(sample_weight=True))
        with sklearn.config_context(enable_metadata_routing=False):
            expected = ml.LogisticRegressionCV(Cs=2).fit(X, y, weights)
        assert_allclose(search.fit(X, y, weights).scores_[1], expected.scores_[1])

    @pytest.mark.parametrize(
        "name", ["LogisticRegression", "LinearRegression", "Ridge", "Lasso", "ElasticNet"]
    )
    def test_the_same_metadata_can_be_requested(self, name):
        ours, theirs = (getattr(package, name)().get_metadata_routing() for package in (ml, sk))
        assert (ours.fit.requests, ours.score.requests) == (theirs.fit.requests, theirs.score.requests)
