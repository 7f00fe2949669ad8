"""Rows stay with their targets and weights, whatever Dask did to them first."""

import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray
from conftest import started
from numpy.testing import assert_allclose
from sklearn.model_selection import PredefinedSplit

import monolayer as ml
from monolayer import _cluster

ROWS, FEATURES, WEIGHTS = 6000, ["a", "b", "c"], [1, -2, 0.5]
KEYS = pd.DataFrame({"key": np.arange(100), "other": np.arange(100.0)})

REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=False),
    "broadcast": lambda frame: frame.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=True),
    "set_index": lambda frame: frame.set_index("key"),
    "sort_values": lambda frame: frame.sort_values("key"),
    "sample": lambda frame: frame.shuffle("key").sample(frac=0.5),
    "unseeded": lambda frame: frame.map_partitions(lambda part: part.sample(frac=1)),
}


def exact_frame():
    """y is exactly linear where the weight is 1, so any row that is paired wrongly shows."""
    X = np.random.default_rng(0).normal(size=(ROWS, 3))
    weight = (np.arange(ROWS) % 7 > 0).astype(float)
    y, keys = np.where(weight > 0, X @ WEIGHTS, 50.0), np.random.default_rng(1).integers(0, 100, ROWS)
    frame = pd.DataFrame(X, columns=FEATURES).assign(y=y, weight=weight, key=keys)
    return dd.from_pandas(frame, 6)


@pytest.fixture(scope="module")
def stored_frame(tmp_path_factory):
    """From Parquet files, which Dask groups into partitions by how many of their columns are read."""
    folder = tmp_path_factory.mktemp("frame")
    exact_frame().to_parquet(folder)
    return dd.read_parquet(folder)


@pytest.fixture(scope="class", params=["threads", "cluster"])
def scheduler(request):
    if request.param == "threads":
        yield
    else:
        with started(2):
            yield


@pytest.mark.usefixtures("scheduler")
class TestOnEachScheduler:
    @pytest.mark.parametrize("reordering", REORDERINGS)
    def test_fit_and_score(self, reordering, stored_frame):
        frame = REORDERINGS[reordering](stored_frame)
        model = ml.LinearRegression().fit(frame[FEATURES], frame.y, frame.weight)
        assert_allclose(model.coef_, WEIGHTS, rtol=1e-9)
        assert model.score(frame[FEATURES], frame.y, frame.weight) == pytest.approx(1, abs=1e-12)

    def test_every_other_call_that_pairs_rows(self, stored_frame):
        frame = stored_frame.sort_values("key")
        X, labels, weight = frame[FEATURES], frame.y > 0, frame.weight
        for model in (ml.LogisticRegression(solver="liblinear"), ml.GradientDescentClassifier(epochs=10)):
            assert model.fit(X, labels, weight).score(X, labels, weight) > 0.97
        assert model.partial_fit(X, labels, sample_weight=weight).loss_curve_[-1] < model.loss_curve_[-2]
        ridge = ml.Ridge([1e-9, 1e-8]).fit(X, frame[["y", "a"]], weight)
        assert_allclose(ridge.coef_, [WEIGHTS, [1, 0, 0]], atol=1e-9)

        class ByGroup:
            def split(self, X, y, groups):
                assert np.array_equal(np.asarray(X)[:, 0] > 0, groups)
                return PredefinedSplit(np.where(groups, 0, -1)).split()

        search = ml.LogisticRegressionCV(Cs=[10], cv=ByGroup(), scoring="roc_auc")
        assert search.fit(X, labels, weight, groups=frame.a > 0).scores_[True].min() > 0.999
        assert search.score(X, labels, weight) > 0.999

    def test_what_cannot_be_paired_is_refused(self):
        frame = exact_frame().shuffle("key")
        model = ml.LinearRegression().fit(np.eye(3), WEIGHTS)
        for X, y in [
            (frame[FEATURES].values, frame.y.values),
            (frame[FEATURES].values, frame.y.compute()),
            (frame[FEATURES].compute().to_numpy(), frame.y),
        ]:
            for call in (ml.LinearRegression().fit, model.score):
                with pytest.raises(ValueError, match=r"X and y do not come from the same shuffle.*persist"):
                    call(X, y)
        mixed = REORDERINGS["unseeded"](exact_frame())
        with pytest.raises(ValueError, match="X and y have their rows in different orders"):
            ml.LinearRegression().fit(mixed[FEATURES].persist(), mixed.y.persist())
        held = frame.persist()
        model.fit(held[FEATURES].values, held.y.compute(), held.weight.values)
        assert_allclose(model.coef_, WEIGHTS, rtol=1e-9)

    @pytest.mark.parametrize("method", [None, "tasks"])
    @pytest.mark.parametrize("reordering", ["merge", "broadcast", "set_index", "sort_values"])
    def test_arrays_taken_one_by_one_are_refused(self, reordering, method, stored_frame):
        with dask.config.set({"dataframe.shuffle.method": method}):
            frame = REORDERINGS[reordering](stored_frame)
            with pytest.raises(ValueError, match="the same shuffle"):
                ml.LinearRegression().fit(frame[FEATURES].values, frame.y.values)

    def test_partitions_of_other_lengths_and_empty_ones(self):
        lazy = exact_frame()
        lazy = lazy[(lazy.index.to_series() > 2500) & (lazy.weight > 0)]
        frame = lazy.compute()
        expected = ml.Ridge(500).fit(frame[FEATURES], frame.y)
        for y in (lazy.y, lazy.y.repartition(npartitions=2), dd.from_pandas(frame.y, 6), frame.y.to_numpy()):
            assert ml.Ridge(500).fit(lazy[FEATURES], y).digest_ == expected.digest_
            assert expected.score(lazy[FEATURES], y) == pytest.approx(
                expected.score(frame[FEATURES], frame.y)
            )
        none = lazy[lazy.a > 100]
        for call in (ml.Ridge().fit, expected.score):
            with pytest.raises(ValueError, match="X has no rows"):
                call(none[FEATURES], none.y)
            with pytest.raises(ValueError, match="rows"):
                call(lazy[FEATURES], exact_frame().y)

    @pytest.mark.parametrize("other", ["bool", "int8", "int64", "Float32", "boolean"])
    def test_columns_of_mixed_types_give_the_digest_of_the_frame_in_memory(self, other):
        frame = exact_frame().compute()
        X = frame[["a", "b"]].astype("float32").assign(flag=(frame.c > 0).astype(other))
        found, expected = (
            ml.LogisticRegression().fit(each, frame.y > 0) for each in (dd.from_pandas(X, 3), X)
        )
        assert found.digest_ == expected.digest_
        probabilities = found.predict_proba(dd.from_pandas(X, 3)).compute()
        np.testing.assert_array_equal(probabilities, expected.predict_proba(X), strict=True)


def test_score_refuses_what_it_refuses_in_memory(synthetic):
    X, y = synthetic(100, 3)
    lazy, gap = da.from_array(X, 30), np.where(np.arange(100) == 70, np.nan, 1)
    regressor, classifier = ml.Ridge().fit(X, y), ml.LogisticRegression().fit(X, (y > 0).astype(int))
    for model, target, weights, message in [
        (regressor, y * gap, None, "NaN"),
        (regressor, y, gap, "NaN"),
        (regressor, y, np.zeros(100), "zero"),
        (regressor, np.column_stack([y, y]), None, "output"),
        (classifier, (y > 0) * gap, None, "NaN"),
        (classifier, y, None, "continuous"),
        (classifier, np.where(y > 0, "1", "0"), None, "[Mm]ix of label"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.score(lazy, target, weights)
    weights = np.arange(100) // 60
    for model, target in ((regressor, y), (classifier, y > 0)):
        assert model.score(lazy, target, weights) == pytest.approx(model.score(X, target, weights), rel=1e-12)


def test_an_xarray_is_lazy_only_if_dask_backs_it(synthetic):
    X, y = synthetic(100, 3)
    expected = ml.Ridge().fit(X, y)
    for wrap, kind in (
        (xarray.DataArray, np.ndarray),
        (lambda data: xarray.DataArray(data).chunk(40), da.Array),
    ):
        model = ml.Ridge().fit(wrap(X), wrap(y))
        assert model.digest_ == expected.digest_
        assert isinstance(model.predict(wrap(X)), kind)
        assert model.score(wrap(X), wrap(y)) == pytest.approx(expected.score(X, y))


def test_on_a_cluster_rows_that_are_rebuilt_are_checked(monkeypatch):
    def fit_and_lose_a_worker(X, y):
        client.wait_for_workers(2)
        doomed, trips = list(client.run(os.getpid).values())[:1], []

        def reduce(*arguments):
            trips.append(None)
            if len(trips) == 5:
                os.kill(doomed.pop(), signal.SIGKILL)
            return real(*arguments)

        monkeypatch.setattr(_cluster.Pieces, "_reduce", reduce)
        model = ml.GradientDescentClassifier(epochs=5).fit(X, y)
        assert not doomed
        return model

    def unseeded(index):
        return np.random.default_rng().normal(size=(1000, 3))

    real = _cluster.Pieces._reduce
    with started(2) as client:
        # A cluster's shuffle repeats its order, if its graph is the same.
        frame = exact_frame().shuffle("key")
        X, y = frame[FEATURES], frame.y > 0
        assert ml.GradientDescentClassifier(epochs=5).fit(X, y).digest_ == fit_and_lose_a_worker(X, y).digest_

        X = da.concatenate([da.from_delayed(dask.delayed(unseeded)(i), (1000, 3), float) for i in range(6)])
        with pytest.raises(RuntimeError, match="rebuilt its rows differently"):
            fit_and_lose_a_worker(X, X[:, 0] > 0)
