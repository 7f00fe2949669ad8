"""The forms that data comes in, and what is refused."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import monolayer as ml


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


LAYOUTS = {
    "column-major": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "byte-swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "unaligned": unaligned,
    "data frame": pd.DataFrame,
    "named data frame": lambda X: pd.DataFrame(X).add_prefix("column "),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_bits(layout, dtype, synthetic):
    X, y = synthetic(9001, 9, 3, dtype)
    other = LAYOUTS[layout](X)
    found, expected = ml.LogisticRegression().fit(other, y), ml.LogisticRegression().fit(X, y)
    assert found.digest_ == expected.digest_
    assert_array_equal(found.predict_proba(other), expected.predict_proba(X), strict=True)
    assert found.predict_proba(other).dtype == dtype


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.float16),
        lambda X: X.astype(object),
        lambda X: X.tolist(),
        lambda X: pd.DataFrame(X).astype({0: "Int64", 1: "int8", 2: "Float32"}),
    ],
)
def test_other_types_are_fitted_as_float64(convert, table):
    X, y = table("digits")
    assert ml.Ridge().fit(convert(X), y).digest_ == ml.Ridge().fit(X, y).digest_


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_read_only_mapped_file_is_used_in_place(dtype, synthetic, tmp_path):
    X, y = synthetic(20_000, 100, 2, dtype)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    try:
        model = ml.LogisticRegression().fit(mapped, y)
        model.predict(mapped)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 10
    assert model.digest_ == ml.LogisticRegression().fit(X, y).digest_


@pytest.mark.parametrize(
    "labels",
    [
        np.array([10, 20, 50], np.int8),
        np.array([-1, 0, 1]),
        np.array([0, 2, 2**63], np.uint64),
        np.array([-3.0, 0.0, 1e6]),
        np.array(["a", "b", "猫"]),
        np.array(["a", "b", "猫"], object),
        np.array([1, 2, 3], object),
        np.array([False, True]),
        np.array([False, True], object),
    ],
    ids=repr,
)
def test_labels_come_back_as_they_were_given(labels, synthetic):
    X, codes = synthetic(100, 3, len(labels))
    found, expected = ml.LogisticRegression().fit(X, labels[codes]), ml.LogisticRegression().fit(X, codes)
    assert found.digest_ == expected.digest_
    assert found.predict(X).tolist() == labels[expected.predict(X)].tolist()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ml.LogisticRegression(C=0), "C must be above 0"),
        (ml.LogisticRegression(C="1"), "C must be a number"),
        (ml.LogisticRegression(C=np.nan), "C must be a number"),
        (ml.LogisticRegression(l1_ratio=1.5), "l1_ratio must be a number from 0 to 1"),
        (ml.LogisticRegression(penalty="none"), "penalty must be one of"),
        (ml.LogisticRegression(solver="newton"), "solver must be one of"),
        (ml.LogisticRegression(solver="liblinear"), "Only binary classification"),
        (ml.LogisticRegression(class_weight={"0": 2}), r"\[0, 1, 2\], are not in class_weight"),
        (ml.LogisticRegression(class_weight={0: -2}), "class_weight must be finite and at least 0"),
        (ml.LogisticRegression(class_weight=[1, 2, 3]), "class_weight must be one of"),
        (ml.LogisticRegression(max_iter=0), "max_iter must be at least 1"),
        (ml.LogisticRegression(fit_intercept="no"), "fit_intercept must be True or False"),
        (ml.LogisticRegression(backend="gpu"), "backend must be one of auto, per-sample"),
        (ml.LogisticRegression(n_threads=0), "n_threads must be at least 1"),
        (ml.LogisticRegression(n_threads=1.5), "n_threads must be a positive integer"),
        (ml.LogisticRegressionCV(Cs=[1, -1]), "Cs must be a number of at least 0"),
        (ml.LogisticRegressionCV(l1_ratios=[]), "at least one value"),
        (ml.Lasso(positive="yes"), "positive must be True or False"),
        (ml.Lasso(-1), "alpha must be a number of at least 0"),
        (ml.Ridge([1, 2]), "alpha has 2 values, but there are 1 targets"),
        (ml.GradientDescentClassifier(loss="linear"), "loss must be one of"),
        (ml.GradientDescentClassifier(learning_rate=-1), "learning_rate must be finite and above 0"),
        (ml.GradientDescentClassifier(init="random"), "init must be 'zeros' or 'normal'"),
        (ml.GradientDescentRegressor(epochs=-1), "epochs must be a positive integer"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(estimator, message, synthetic):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*synthetic(50, 3, 3))


def test_bad_data_is_named_with_its_place(synthetic):
    X, y = synthetic(50, 3, 2)
    model = ml.LogisticRegression().fit(X, y)
    holed = X.copy()
    holed[6, 1] = np.nan
    for call in (model.predict, model.predict_proba, lambda X: ml.Ridge().fit(X, y)):
        with pytest.raises(ValueError, match="row 7, feature 2 is NaN"):
            call(holed)
        with pytest.raises(ValueError, match="masked values"):
            call(np.ma.masked_invalid(holed))
    with pytest.raises(TypeError, match="Only X may be sparse"):
        ml.Ridge().fit(X, sparse.csr_array(X))
    with pytest.raises(ValueError, match="target of row 7 is NaN"):
        ml.Ridge().fit(X, holed[:, 1])
    with pytest.raises(ValueError, match="y has masked values"):
        ml.Ridge().fit(X, np.ma.masked_equal(y, 0))
    with pytest.raises(ValueError, match="weight of row 1 is -1"):
        ml.Ridge().fit(X, y, np.arange(50) - 1)
    with pytest.raises(ValueError, match="some rows have no label"):
        ml.LogisticRegression().fit(X, pd.Series(["a", "b"] * 24 + [None] * 2))
    with pytest.raises(ValueError, match="only one class, a"):
        ml.LogisticRegression().fit(X, ["a"] * 50)


def test_the_first_bad_value_of_a_long_frame_is_found(synthetic):
    X, y = synthetic(30_000, 20, 2)
    frame = pd.DataFrame(X).add_prefix("x")
    model = ml.LogisticRegression().fit(frame, y)
    assert_array_equal(model.predict(frame), ml.LogisticRegression().fit(X, y).predict(X))
    frame.iloc[[20_000, 29_000], 17] = np.inf
    with pytest.raises(ValueError, match="row 20001, feature 18 is inf"):
        model.predict(frame)


def test_a_model_too_large_for_memory_is_an_exception():
    with pytest.raises(MemoryError, match=r"needs up to [\d.]+ [TP]iB"):
        ml.Ridge().fit(np.zeros((1, 5_000_000)), np.zeros((1, 1_000_000)))


def test_separable_classes_are_pointed_out():
    with pytest.warns(UserWarning, match="separable"):
        assert np.isfinite(ml.LogisticRegression(C=np.inf).fit([[0], [1]], [0, 1]).coef_).all()
