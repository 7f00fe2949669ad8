"""scikit-learn's own checks of an estimator."""

from conftest import SKLEARN
from sklearn.utils.estimator_checks import parametrize_with_checks

import monolayer as ml

ESTIMATORS = [
    ml.LogisticRegression(),
    ml.LogisticRegression(l1_ratio=0.5),
    ml.LogisticRegression(solver="liblinear"),
    # One check has three rows of each class.
    ml.LogisticRegressionCV(cv=3),
    ml.LogisticRegressionCV(
        Cs=3, cv=3, l1_ratios=[0, 0.5], use_legacy_attributes=False, scoring="neg_log_loss"
    ),
    ml.LinearRegression(),
    ml.Ridge(),
    ml.Lasso(),
    ml.ElasticNet(),
    ml.Ridge(positive=True),
    ml.RidgeCV(),
    ml.RidgeCV(cv=3),
    ml.LassoCV(alphas=10, cv=3),
    ml.ElasticNetCV(l1_ratio=[0.5, 1], alphas=10, cv=3),
    ml.GradientDescentClassifier(),
    ml.GradientDescentRegressor(),
    ml.GradientDescentClassifier(batch_size=8, scale="standard"),
    ml.GradientDescentRegressor(batch_size=8, scale="standard"),
    ml.PoissonRegressor(),
    ml.GammaRegressor(),
    ml.TweedieRegressor(),
    ml.TweedieRegressor(power=1.5, alpha=0.01, l1_ratio=0.5),
    ml.LinearSVC(),
    ml.LinearSVC(penalty="l1"),
    ml.Perceptron(),
]
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


def expected_failures(estimator):
    if getattr(estimator, "batch_size", None) is not None or isinstance(estimator, ml.Perceptron):
        reason = "repeating a row changes the shuffled batches, and weighting it does not"
        return dict.fromkeys(WEIGHT_CHECKS, reason)
    if isinstance(estimator, ml.GradientDescentClassifier):
        return {"check_class_weight_classifiers": "100 plain steps barely move the intercept on raw features"}
    if SKLEARN == (1, 6) and estimator.get_params().get("solver") == "liblinear":
        reason = "this release's check merges the classes differently for the two fits"
        return dict.fromkeys(WEIGHT_CHECKS, reason)
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_check(estimator, check):
    check(estimator)
