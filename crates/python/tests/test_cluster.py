"""Fits on a real cluster of worker processes, which listens on 127.0.0.1 only."""

import gc
import os
import signal
import time
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conftest import mostly_zero, started
from distributed import futures_of, wait
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import ShuffleSplit

import monolayer as ml
from monolayer import _cluster, _native, _partitions, _tree

UNEVEN = (1, 700, 255, 3000, 2, 5045)
ROWS = sum(UNEVEN)


def assert_same_fit(estimator, X, y, weights=None, chunks=(UNEVEN, 3)):
    expected = clone(estimator).fit(X, y, weights)
    lazy = [None if part is None else da.from_array(part, 1234) for part in (y, weights)]
    found = clone(estimator).fit(da.from_array(X, chunks), *lazy)
    assert found.digest_ == expected.digest_
    return found, expected


def sparse_blocks(X, kind, chunks):
    return da.from_array(X.toarray(), chunks).map_blocks(kind, meta=kind((0, 0), dtype=X.dtype))


@pytest.mark.parametrize("workers", [1, 3])
def test_digest_is_the_in_memory_one(workers, synthetic):
    with started(workers):
        assert_same_fit(ml.LogisticRegression(), *synthetic(ROWS, 7, 3))
        assert_same_fit(ml.Ridge(), *synthetic(ROWS, 7, dtype=np.float32))


def test_many_workers_add_their_sums_among_themselves(synthetic, monkeypatch):
    monkeypatch.setattr(_cluster, "_FAN_IN", 2)
    with started(3):
        assert_same_fit(ml.LogisticRegression(), *synthetic(ROWS, 7, 3, np.float32))


def test_a_worker_killed_during_the_fit_changes_nothing(synthetic, monkeypatch):
    with started(2) as client:
        doomed = list(client.run(os.getpid).values())[:1]
        real, trips = _cluster.Pieces._reduce, []

        def reduce(*arguments):
            trips.append(None)
            if len(trips) == 6:
                os.kill(doomed.pop(), signal.SIGKILL)
            return real(*arguments)

        monkeypatch.setattr(_cluster.Pieces, "_reduce", reduce)
        assert_same_fit(ml.LogisticRegression(), *synthetic(ROWS, 7, 3))
        assert not doomed
        assert len(trips) > 8


def test_without_a_client_the_rows_are_fitted_here(synthetic):
    assert _partitions.current_client() is None
    assert_same_fit(ml.LogisticRegression(), *synthetic(ROWS, 7, 2))
    assert_same_fit(ml.Lasso(0.01), *synthetic(ROWS, 7))


def test_without_a_client_sparse_blocks_are_fitted_here():
    X, y = mostly_zero(ROWS, 30)
    assert (
        ml.Ridge().fit(sparse_blocks(X, sparse.coo_array, (UNEVEN, 20)), y).digest_
        == ml.Ridge().fit(X, y).digest_
    )


class Written:
    """A stand-in for a sum, which shows the order of its additions."""

    def __init__(self, text):
        self.text = text

    def join(self, right):
        return Written(f"({self.text}+{right.text})")


def tree(first, count):
    """The order in which the library adds so many rows."""
    left = 1 << (count - 1).bit_length() >> 1
    return f"({tree(first, left)}+{tree(first + left, count - left)})" if count > 256 else str(first)


@pytest.mark.parametrize("seed", range(100))
def test_any_chunks_on_any_workers_add_in_tree_order(seed):
    random = np.random.default_rng(seed)
    chunks = random.integers(0, 10 ** random.integers(1, 6), random.integers(1, 9)).tolist()
    chunks[0] += 1
    rows, threads = sum(chunks), random.integers(1, 4, random.integers(1, 9)).tolist()
    owned, first = [[] for _ in threads], 0
    for length, worker in _tree.cut(chunks, 10 ** (seed % 8), threads, [None] * len(chunks)):
        owned[worker] += [{node: Written(tree(*node))} for node in _native.cover((first, length), rows)]
        first += length
    parts = [_tree.merge(rows, nodes) for nodes in owned]
    for part, share in zip(parts, threads, strict=True):
        held = sum(count for _, count in part)
        assert held == pytest.approx(rows * share / sum(threads), abs=max(384, rows / len(threads) / 16))
        assert len(part) <= 2 * (rows // 256 + 1).bit_length()
    [total] = _tree.merge(rows, [_tree.merge(rows, half) for half in (parts[::2], parts[1::2])]).values()
    assert total.text == tree(0, rows)


class TestTwoWorkers:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def client():
        with started(2) as client:
            yield client

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    @pytest.mark.parametrize(
        ("estimator", "classes"),
        [
            (ml.LogisticRegression(class_weight="balanced"), 4),
            (ml.LogisticRegression(l1_ratio=1, C=0.01), 2),
            (ml.LogisticRegression(solver="liblinear", intercept_scaling=3), 2),
            (ml.GradientDescentClassifier(epochs=4, loss="sigmoid-mse", scale="standard"), 2),
            (ml.LinearRegression(fit_intercept=False), 0),
            (ml.ElasticNet(0.05), 0),
            (ml.GradientDescentRegressor(epochs=4, l1=0.01), 0),
        ],
        ids=str,
    )
    def test_every_solver_and_penalty(self, estimator, classes, dtype, synthetic):
        weights = np.random.default_rng(0).integers(0, 4, ROWS)
        assert_same_fit(estimator, *synthetic(ROWS, 7, classes, dtype), weights)

    def test_a_sampled_gram_matrix(self, synthetic):
        assert_same_fit(ml.LogisticRegression(), *synthetic(70_001, 90, 2, np.float32), chunks=(9999, 50))

    def test_fewer_blocks_than_workers(self, synthetic):
        assert_same_fit(ml.LogisticRegression(), *synthetic(100, 3, 2), chunks=7)

    def test_several_targets(self, synthetic):
        X, y = synthetic(ROWS, 7)
        assert_same_fit(ml.Ridge([1, 50]), X, np.column_stack([y, 1e9 - y]))

    def test_chunks_that_hold_one_class(self, synthetic):
        X, codes = synthetic(ROWS, 7, 3)
        order = np.argsort(codes)
        found, _ = assert_same_fit(
            ml.LogisticRegression(), X[order], np.array(["b", "cc", "a"])[codes[order]]
        )
        assert found.classes_.tolist() == ["a", "b", "cc"]

    def test_cross_validation(self, synthetic):
        search = ml.LogisticRegressionCV(Cs=[1e-4, 0.1], cv=2, scoring="neg_log_loss", refit=False)
        found, expected = assert_same_fit(search, *synthetic(ROWS, 4, 2))
        np.testing.assert_array_equal(found.scores_[1], expected.scores_[1])

    @pytest.mark.parametrize("estimator", [ml.Ridge(), ml.LinearRegression(), ml.Lasso(0.3)], ids=str)
    def test_wide_rows(self, estimator, synthetic):
        assert_same_fit(estimator, *synthetic(300, 700), np.arange(300) % 3, chunks=(70, 400))

    def test_a_path(self, synthetic):
        X, y = synthetic(300, 700)
        found, expected = (ml.lasso_path(rows, y, alphas=4, eps=0.3) for rows in (da.from_array(X, 70), X))
        assert [part.tobytes() for part in found] == [part.tobytes() for part in expected]

    @pytest.mark.parametrize("cv", [2, ShuffleSplit(1, random_state=0)], ids=["in order", "shuffled"])
    def test_the_held_out_errors_of_a_path(self, cv, synthetic):
        search = ml.ElasticNetCV(alphas=3, cv=cv)
        found, expected = assert_same_fit(search, *synthetic(ROWS, 4), np.arange(ROWS) % 3)
        assert found.mse_path_.tobytes() == expected.mse_path_.tobytes()

    @pytest.mark.parametrize("shape", [(ROWS, 7), (300, 400)], ids=["tall", "wide"])
    def test_leave_one_out(self, shape, synthetic):
        X, y = synthetic(*shape)
        search = ml.RidgeCV([1, 1e4], store_cv_results=True, alpha_per_target=True)
        found, expected = assert_same_fit(
            search, X, np.c_[y, y[::-1]], np.arange(len(y)) % 3, chunks=(999, 5)
        )
        assert found.cv_results_.tobytes() == expected.cv_results_.tobytes()

    @pytest.mark.parametrize(
        ("estimator", "classes", "kind"),
        [
            (ml.LogisticRegression(), 3, sparse.csr_matrix),
            (ml.LogisticRegression(solver="liblinear"), 2, sparse.coo_array),
            (ml.Lasso(0.01), 0, sparse.csc_array),
            (ml.RidgeCV(), 0, sparse.coo_matrix),
            (ml.RidgeCV([1, 1e3], cv=ShuffleSplit(1, random_state=0)), 0, sparse.csr_array),
        ],
        ids=str,
    )
    def test_sparse_blocks(self, estimator, classes, kind):
        X, y = mostly_zero(ROWS, 30, classes, np.float32)
        lazy = sparse_blocks(X, kind, (UNEVEN, 20))
        found, expected = clone(estimator).fit(lazy, y), clone(estimator).fit(X.toarray(), y)
        assert found.digest_ == expected.digest_
        np.testing.assert_array_equal(found.predict(lazy).compute(), expected.predict(X))
        assert found.score(lazy, y) == pytest.approx(expected.score(X, y), rel=1e-12)

    def test_wide_sparse_blocks_that_are_too_large_to_gather(self):
        X = sparse.random_array((1100, 5000), density=0.004, format="csr", rng=0)
        y, chunks = np.arange(1100) % 3, [X[first : first + 400] for first in range(0, 1100, 400)]
        lazy = da.concatenate(
            [da.from_delayed(dask.delayed(part), part.shape, meta=X[:0]) for part in chunks]
        )
        assert ml.LogisticRegression().fit(lazy, y).digest_ == ml.LogisticRegression().fit(X, y).digest_

    def test_data_frames_and_unknown_chunk_sizes(self, synthetic):
        X, codes = synthetic(ROWS, 3, 2)
        frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=np.array(["no", "yes"])[codes])
        lazy = dd.from_pandas(frame, npartitions=5)
        lazy, frame = lazy[lazy.a > 0], frame[frame.a > 0]
        found, expected = (ml.LogisticRegression().fit(f[["a", "b", "c"]], f.label) for f in (lazy, frame))
        assert found.digest_ == expected.digest_
        assert found.score(lazy[["a", "b", "c"]], lazy.label) == expected.score(
            frame.iloc[:, :3], frame.label
        )
        with pytest.raises(ValueError, match="same order"):
            found.predict(lazy[["b", "a", "c"]])

    @pytest.mark.parametrize("classes", [0, 2, 3])
    def test_predictions_are_lazy_and_the_same(self, classes, synthetic):
        X, y = synthetic(ROWS, 7, classes, np.float32)
        model = (ml.LogisticRegression() if classes else ml.Ridge()).fit(X, y)
        lazy = da.from_array(X, (UNEVEN, 3))
        for method in ["predict", "predict_proba", "predict_log_proba", "decision_function"][
            : 4 if classes else 1
        ]:
            found, expected = getattr(model, method)(lazy), getattr(model, method)(X)
            assert isinstance(found, da.Array)
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_array_equal(found.compute(), expected)
        weights = np.arange(ROWS)
        assert model.score(lazy, y, weights) == pytest.approx(model.score(X, y, weights), rel=1e-12)

    def test_refusals(self, synthetic):
        X, y = synthetic(ROWS, 7, 2)
        with pytest.raises(ValueError, match="batch_size cannot be set for a Dask array"):
            ml.GradientDescentClassifier(batch_size=32).fit(da.from_array(X), y)
        with pytest.raises(ValueError, match=r"9003 rows, but y has shape \(9002,\)"):
            ml.LogisticRegression().fit(da.from_array(X), y[1:])
        with pytest.raises(ValueError, match="only one class"):
            ml.LogisticRegression().fit(da.from_array(X), np.zeros(ROWS))
        with pytest.raises(ValueError, match="Unknown label type: continuous"):
            ml.LogisticRegression().fit(da.from_array(X), X[:, 0])
        model = ml.LogisticRegression().fit(X, y)
        X[8000, 2] = np.nan
        with pytest.raises(ValueError, match="row 8001, feature 3 is NaN"):
            ml.LogisticRegression().fit(da.from_array(X, 1000), y)
        with pytest.raises(ValueError, match=r"chunk 9 of the rows: .* row 1, feature 3 is NaN"):
            model.predict(da.from_array(X, 1000)).compute()

    def test_each_worker_keeps_its_run_of_pieces_until_they_are_released(self, client, synthetic):
        X, y = synthetic(ROWS, 7, 2)
        pieces = _cluster.Pieces(da.from_array(X, 1000), y, None, classify=True)
        wait(pieces._matrices)
        pieces.fit({"backend": "auto", "n_threads": None})
        holders = client.who_has(pieces._matrices)
        first, second = sorted(client.nthreads())
        homes = [[first]] * len(pieces._runs[0]) + [[second]] * len(pieces._runs[1])
        assert [list(holders[piece.key]) for piece in pieces._matrices] == homes
        del pieces
        gc.collect()
        deadline = time.monotonic() + 30
        while any(client.has_what().values()):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def test_long_chunks_stay_where_they_were_persisted(self, client, synthetic):
        X, y = synthetic(280_004, 3, 2, np.float32)
        lazy = da.from_array(X, (70_001, 3)).persist()
        wait(lazy)
        workers = sorted(client.nthreads())
        parts = [
            client.submit(np.copy, future, workers=workers[index % 2])
            for index, future in enumerate(sorted(futures_of(lazy), key=lambda future: future.key))
        ]
        lazy = da.concatenate([da.from_delayed(part, (70_001, 3), np.float32) for part in parts]).persist()
        wait(lazy)
        first, second = _cluster.Pieces(lazy, y, None, classify=True)._runs
        assert first[-1] > second[0]
        assert ml.LogisticRegression().fit(lazy, y).digest_ == ml.LogisticRegression().fit(X, y).digest_

    def test_the_client_holds_no_rows(self):
        rows = 4_000_000
        X = da.random.default_rng(0).normal(size=(rows, 2), chunks=(rows // 4, 2))
        tracemalloc.start()
        try:
            model = ml.GradientDescentClassifier(epochs=2).fit(X, X[:, 0] > 0)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert model.coef_[0, 0] > 0
        assert peak < rows, "less than a byte for each row"
