"""Model files, and agreement with the command line, which is the Rust library with no Python in it."""

import hashlib
import io
import json
import os
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import monolayer as ml


@pytest.mark.parametrize(
    ("name", "estimator", "options"),
    [
        ("wine", ml.LogisticRegression(), "--scale none"),
        (
            "iris_fisher",
            ml.LogisticRegression(class_weight="balanced"),
            "--scale none --class-weight balanced",
        ),
        ("breast_cancer", ml.LogisticRegression(fit_intercept=False), "--scale none --no-bias"),
        ("diabetes", ml.LinearRegression(), "--scale none"),
        ("diabetes", ml.Ridge(442), "--scale none --l2 1"),
        ("diabetes", ml.ElasticNet(0.5), "--scale none --l1 0.25 --l2 0.25"),
        ("diabetes", ml.GradientDescentRegressor(scale="standard"), "--solver gd"),
        (
            "digits",
            ml.GradientDescentClassifier(learning_rate=0.001, epochs=3, batch_size=10, random_state=4),
            "--scale none --solver gd --lr 0.001 --epochs 3 --batch-size 10 --seed 4",
        ),
    ],
    ids=str,
)
def test_the_command_line_fits_the_same_model_and_each_reads_the_other(
    name, estimator, options, command_line, tmp_path
):
    data = ROOT / "data" / f"{name}.csv"
    frame = pd.read_csv(data)
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1]
    report = command_line("train", data, *options.split(), "--out", tmp_path / "theirs.json", "--json")
    assert estimator.fit(X, y).digest_ == json.loads(report)["digest"]

    loaded = ml.load(tmp_path / "theirs.json")
    assert_array_equal(loaded.predict(X), estimator.predict(X))
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "theirs.json").read_text()

    estimator.save(tmp_path / "ours.json")
    predictions = command_line("predict", tmp_path / "ours.json", data)
    predictions = pd.read_csv(io.StringIO(predictions))
    assert_array_equal(predictions["prediction"], estimator.predict(X))


@pytest.mark.parametrize("labels", [[False, True], [0.0, 1.0, 2.0], [5, 7]], ids=str)
def test_float32_arrays_agree_with_the_command_line(labels, synthetic, command_line, tmp_path):
    X, codes = synthetic(3000, 20, len(labels), np.float32)
    y = np.array(labels)[codes]
    paths = [tmp_path / name for name in ("X.npy", "y.npy", "model.json")]
    np.save(paths[0], X)
    np.save(paths[1], y)
    model = ml.LogisticRegression().fit(X, y)
    model.save(paths[2])
    trained = command_line("train", paths[0], "--labels", paths[1], "--scale", "none", "--json")
    assert json.loads(trained)["digest"] == model.digest_
    evaluated = command_line("evaluate", paths[2], paths[0], "--labels", paths[1], "--json")
    assert json.loads(evaluated)["accuracy"] == model.score(X, y)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (ml.LogisticRegression(), lambda codes: codes > 0),
        (ml.LogisticRegression(solver="liblinear"), lambda codes: np.sign(codes) * 2.0),
        (ml.LogisticRegressionCV(Cs=2, refit=False), lambda codes: np.array(["a", "b", "猫"])[codes]),
        (ml.GradientDescentClassifier(loss="sigmoid-mse", scale="standard"), lambda codes: codes * 10),
        (ml.GradientDescentClassifier(loss="softmax", scale="standard"), np.sign),
        (ml.GradientDescentRegressor(loss="logistic", scale="standard"), lambda codes: codes / 2),
        (ml.Lasso(0.01), lambda codes: codes / 2),
        (ml.Ridge(), lambda codes: np.eye(3)[codes]),
    ],
)
def test_a_loaded_model_predicts_the_same_bits(estimator, target, synthetic, tmp_path):
    X, codes = synthetic(200, 4, 3)
    X[:, 0] += 1e3
    estimator.fit(X, target(codes)).save(tmp_path / "model.json")
    loaded = ml.load(str(tmp_path / "model.json"))
    assert loaded.digest_ == estimator.digest_
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(estimator, method):
            assert_array_equal(getattr(loaded, method)(X), getattr(estimator, method)(X), strict=True)


def test_the_digest_is_the_hash_of_the_attributes(synthetic):
    model = ml.LogisticRegression().fit(*synthetic(200, 4, 3, np.float32))
    assert model.digest_ == hashlib.sha256(model.coef_.tobytes() + model.intercept_.tobytes()).hexdigest()


def test_failures(synthetic, tmp_path):
    path = tmp_path / "model.json"
    with pytest.raises(NotFittedError):
        ml.Ridge().save(path)
    with pytest.raises(FileNotFoundError, match=r"model\.json"):
        ml.load(path)
    X, codes = synthetic(50, 2, 2)
    with pytest.raises(ValueError, match="cannot hold the class"):
        ml.LogisticRegression().fit(X, codes.astype("datetime64[D]")).save(path)
    ml.Ridge().fit(X, codes).save(path)
    path.write_text(path.read_text()[:-20])
    with pytest.raises(ValueError, match="damaged"):
        ml.load(path)


@pytest.mark.skipif(sys.platform != "linux", reason="uses pipes, links and modes")
class TestWhatIsAtThePath:
    @pytest.fixture
    def model(self, synthetic):
        return ml.Ridge().fit(*synthetic(50, 2))

    def test_a_pipe_is_written_in_place(self, model, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        model.save(tmp_path / "pipe")
        with open(reader) as received:
            assert json.load(received)["digest"] == model.digest_
        assert (tmp_path / "pipe").is_fifo()

    def test_an_open_file_is_appended_to(self, model, tmp_path):
        with open(tmp_path / "log", "a") as log:
            print("earlier", file=log, flush=True)
            model.save(f"/dev/fd/{log.fileno()}")
        assert (tmp_path / "log").read_text().startswith("earlier\n{")

    def test_a_read_only_file_is_refused(self, model, tmp_path):
        (tmp_path / "kept").write_text("old")
        (tmp_path / "kept").chmod(0o444)
        with pytest.raises(PermissionError, match="kept: it is read-only"):
            model.save(tmp_path / "kept")
        assert (tmp_path / "kept").read_text() == "old"

    def test_a_dangling_link_is_followed_to_the_longest_name(self, model, tmp_path):
        (tmp_path / "link").symlink_to("m" * 255)
        model.save(tmp_path / "link")
        assert (tmp_path / "link").is_symlink()
        assert ml.load(tmp_path / ("m" * 255)).digest_ == model.digest_
