"""Gradient descent, against the same steps in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import monolayer as ml


def test_softmax_takes_the_textbook_steps(synthetic):
    X, y = synthetic(300, 4, 3)
    weights, bias, losses = np.zeros((3, 4)), np.zeros(3), []
    for _ in range(20):
        residuals = np.exp(log_softmax(X @ weights.T + bias, axis=1)) - np.eye(3)[y]
        weights -= 0.05 * (residuals.T @ X / len(X) + 0.1 * weights)
        bias -= 0.05 * residuals.mean(axis=0)
        log_loss = -log_softmax(X @ weights.T + bias, axis=1)[np.arange(len(X)), y].mean()
        losses.append(log_loss + 0.05 * (weights**2).sum())
    model = ml.GradientDescentClassifier(learning_rate=0.05, epochs=20, l2=0.1).fit(X, y)
    assert_allclose(model.coef_, weights, rtol=1e-11)
    assert_allclose(model.intercept_, bias, rtol=1e-11)
    assert_allclose(model.loss_curve_, losses, rtol=1e-12)
    assert (model.n_iter_, model.learning_rate_) == (20, 0.05)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_each_partial_fit_is_one_more_epoch(classes, synthetic):
    X, y = synthetic(300, 4, classes)
    kind = ml.GradientDescentClassifier if classes else ml.GradientDescentRegressor
    whole, stepped = kind(learning_rate=0.01, epochs=5).fit(X, y), kind(learning_rate=0.01)
    for _ in range(5):
        stepped.partial_fit(X, y, **{"classes": range(classes)} if classes else {})
    assert_allclose(stepped.coef_, whole.coef_, rtol=1e-11, strict=True)
    assert_allclose(stepped.loss_curve_, whole.loss_curve_, rtol=1e-12)


@pytest.mark.parametrize("loss", ["auto", "softmax", "sigmoid-mse"])
def test_partial_fit_learns_from_one_row_at_a_time(loss):
    model = ml.GradientDescentClassifier(loss=loss)
    for _ in range(30):
        model.partial_fit([[1.0, 0.0]], ["left"], classes=["right", "left"]).partial_fit(
            [[0.0, 1.0]], ["right"]
        )
    assert model.predict([[1.0, 0.0], [0.0, 1.0]]).tolist() == ["left", "right"]
    assert np.sign(model.decision_function([[1.0, 0.0], [0.0, 1.0]])).tolist() == [-1, 1]
    with pytest.raises(ValueError, match=r"\['up'\], which are not among the classes"):
        model.partial_fit([[0.0, 1.0]], ["up"])


def test_the_seed_fixes_the_shuffles(synthetic):
    X, y = synthetic(300, 4, 2)
    none, zero, one = (
        ml.GradientDescentClassifier(batch_size=7, epochs=3, random_state=seed).fit(X, y).digest_
        for seed in (None, 0, 1)
    )
    assert none == zero != one


def test_class_weights_are_row_weights(synthetic):
    X, y = synthetic(300, 4, 2)
    by_class = ml.GradientDescentClassifier(class_weight={1: 3}).fit(X, y)
    assert_allclose(by_class.coef_, ml.GradientDescentClassifier().fit(X, y, 1 + 2 * y).coef_, rtol=1e-10)


def test_divergence_is_an_error_and_leaves_no_model():
    model = ml.GradientDescentRegressor(learning_rate=0.01)
    with pytest.raises(ValueError, match=r"diverged in epoch 1.*try a learning rate of"):
        model.fit([[100], [200]], [1, 2])
    assert not hasattr(model, "coef_")
