"""SciPy's sparse formats give what their dense copies give."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from conftest import mostly_zero
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier

import monolayer as ml

FORMATS = [
    f"{name}_{kind}"
    for name in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")
    for kind in ("array", "matrix")
]


def assert_as_dense(estimator, X, y, weights=None):
    dense, before = X.toarray(), pickle.dumps(X)
    found, expected = (clone(estimator).fit(rows, y, weights) for rows in (X, dense))
    assert found.digest_ == expected.digest_
    methods = ["predict_proba", "decision_function"] if is_classifier(estimator) else []
    for method in ["predict", *methods]:
        assert_array_equal(getattr(found, method)(X), getattr(expected, method)(dense), strict=True)
    assert found.score(X, y) == expected.score(dense, y)
    assert pickle.dumps(X) == before
    return found, expected


@pytest.mark.parametrize("shape", [(700, 40), (60, 300)], ids=["tall", "wide"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (ml.LogisticRegression(class_weight="balanced"), 3),
        (ml.LogisticRegression(l1_ratio=1), 2),
        (ml.LogisticRegression(solver="liblinear", intercept_scaling=3), 2),
        (ml.LogisticRegressionCV(Cs=[0.1, 1], cv=2, scoring="neg_log_loss"), 2),
        (ml.GradientDescentClassifier(epochs=3, batch_size=16, scale="standard"), 3),
        (ml.GradientDescentRegressor(epochs=3), 0),
        (ml.LinearRegression(), 0),
        (ml.Ridge(), 0),
        (ml.RidgeCV(), 0),
        (ml.RidgeCV(cv=2), 0),
        (ml.ElasticNet(0.01, positive=True), 0),
        (ml.LassoCV(alphas=5, eps=0.05, cv=2), 0),
    ],
    ids=str,
)
def test_every_estimator(estimator, classes, dtype, shape):
    X, y = mostly_zero(*shape, classes, dtype)
    found, expected = assert_as_dense(estimator, X, y, np.arange(len(y)) % 3)
    for name in ("mse_path_", "best_score_"):
        assert_array_equal(getattr(found, name, 0), getattr(expected, name, 0))


def test_a_path_and_partial_fit():
    X, y = mostly_zero(60, 300)
    for found, expected in zip(*(ml.lasso_path(rows, y, alphas=6) for rows in (X, X.toarray())), strict=True):
        assert_array_equal(found, expected)
    found, expected = (ml.GradientDescentRegressor().partial_fit(rows, y) for rows in (X, X.toarray()))
    assert found.digest_ == expected.digest_


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16, bool])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format(kind, dtype):
    X, y = mostly_zero(40, 12, 2)
    assert_as_dense(ml.LogisticRegression(), getattr(sparse, kind)((9 * X.toarray()).astype(dtype)), y)


def test_a_data_frame_of_sparse_columns():
    X, y = mostly_zero(40, 3)
    frame = pd.DataFrame(
        {
            name: pd.arrays.SparseArray(column, fill_value=0)
            for name, column in zip("abc", X.T.toarray(), strict=True)
        }
    )
    found = ml.Ridge().fit(frame, y)
    assert (found.digest_, found.feature_names_in_.tolist()) == (
        ml.Ridge().fit(X, y).digest_,
        ["a", "b", "c"],
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, bool])
@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr"])
def test_unsorted_and_repeated_entries_add_up_as_in_the_dense_copy(kind, dtype):
    random, size, each = np.random.default_rng(0), 8, 60
    data = (
        (random.normal(size=size * each) * 40).astype(np.float64 if dtype != np.int8 else int).astype(dtype)
    )
    indices, indptr = random.integers(0, size - 2, size * each), np.arange(size + 1) * each
    arrays = {
        "coo": (data, (random.integers(0, size, size * each), indices)),
        "bsr": (data[:, None, None], indices, indptr),
    }
    X = getattr(sparse, f"{kind}_array")(arrays.get(kind, (data, indices, indptr)), shape=(size, size))
    assert_as_dense(ml.Ridge(), X, random.normal(size=size))


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_canonical_rows_are_not_copied(kind, index):
    X, y = mostly_zero(4000, 500)
    X = kind(X)
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    tracemalloc.start()
    try:
        model = ml.Ridge().fit(X, y)
        model.predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nnz
    assert model.digest_ == ml.Ridge().fit(X.toarray(), y).digest_


@pytest.mark.parametrize(
    ("kind", "array", "place", "value", "message"),
    [
        ("csr", "indices", 4, 3, "row 2 of the sparse matrix has the column index 3; it must be from 0 to 2"),
        ("csr", "indices", 4, -1, "row 2 of the sparse matrix has the column index -1"),
        ("csr", "indptr", 2, 99, "row 2 runs from 3 to 99, of 12 entries"),
        ("csr", "indptr", 2, 1, "row 2 runs from 3 to 1"),
        ("csr", "indptr", 0, 1, "5 row pointers, the first of which is 0"),
        ("csr", "data", 5, np.nan, "row 2, feature 3 is NaN"),
        ("csc", "data", 5, np.inf, "row 2, feature 2 is inf"),
        ("csc", "indices", 5, 10**9, "in the transpose of X, row 2 .* index 1000000000"),
        ("csc", "indptr", 1, -4, "in the transpose of X, .* row 1 runs from 0 to -4"),
        ("bsr", "indices", 1, 7, "counting the blocks of X, row . .* index 7"),
        ("coo", "row", 5, 4, "entry 6 of X has the row index 4; it must be from 0 to 3"),
        ("coo", "col", 0, -2, "entry 1 of X has the column index -2"),
    ],
)
def test_a_broken_matrix_is_an_error_that_names_the_place(kind, array, place, value, message):
    dense, y = np.arange(1.0, 13).reshape(4, 3), [0, 1, 1, 0]
    X = getattr(sparse, f"{kind}_array")(dense)
    getattr(X, array)[place] = value
    with pytest.raises(ValueError, match=message):
        ml.LogisticRegression(solver="liblinear").fit(X, y)
    with pytest.raises(ValueError, match=message):
        ml.Ridge().fit(dense, y).predict(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.csr_array((0, 3)), "must have rows and columns"),
        (sparse.csr_array((3, 0)), "must have rows and columns"),
        (sparse.coo_array(np.ones(3)), "must have rows and columns"),
        (sparse.csr_array(np.eye(3) * 1j), "real numbers, not complex128"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(ValueError, match=message):
        ml.Ridge().fit(X, [1, 2, 3])


def test_no_entries_at_all():
    found, _ = assert_as_dense(ml.Ridge(), sparse.csr_array((3, 2)), [1, 2, 6])
    assert found.intercept_ == 3
