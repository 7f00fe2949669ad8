"""Data frames give the features and predictions that the command line makes of their files."""

import io
import json
import logging
import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import monolayer as ml

ROWS = 120
CYCLES = {
    "size": [0.1, None, 2.375, -999.0, 7.5],
    "count": [3, 1, None, 4, 1, 5, 9],
    "colour": ["red", " Red", "grün", None, "NA", "blue"],
    "flag": [True, False, None],
    "share": ["5%", "12.5%", None, "0"],
    "zip": ["01234", "98765"],
    "cents": [Decimal("-0.07"), Decimal("1234.56"), None],
    "long": [2**60, 2**60 + 1],
    "day": [date(2024, 2, 29), date(1969, 12, 31)],
    "instant": [datetime(2024, 2, 29), datetime(2024, 3, 1, 7, 30), None],
    "review": ["a good film", "not good at all", "很好", None, "a bad film"],
    "y": [0, 1, 1, 0, 1, 0, 0, 0, 1, 1, 1],
}
OPTIONS = ["--missing", "-999", "--text", "review", "--categorical", "long", "--scale", "none"]
PARAMETERS = {"missing": -999, "text": "review", "categorical": ["long"], "drop": "y"}


@pytest.fixture(params=["pandas", "nullable", "objects", "polars"])
def frame(request):
    columns = {name: [values[row % len(values)] for row in range(ROWS)] for name, values in CYCLES.items()}
    if request.param == "polars":
        return pl.DataFrame(columns)
    frame = pd.DataFrame(columns, dtype=object if request.param == "objects" else None)
    return frame.convert_dtypes() if request.param == "nullable" else frame


@pytest.fixture(scope="module")
def trained(command_line, tmp_path_factory):
    """The command line's model of the same values, its summary, and its predictions."""
    folder = tmp_path_factory.mktemp("tables")
    rows = [
        ["" if (cell := values[row % len(values)]) is None else str(cell) for values in CYCLES.values()]
        for row in range(ROWS)
    ]
    text = "\n".join(map(",".join, [CYCLES, *rows])).replace(" 00:00:00", "")
    (folder / "data.csv").write_text(text, "utf-8")
    summary = command_line("train", folder / "data.csv", *OPTIONS, "--out", folder / "model.json", "--json")
    predictions = command_line("predict", folder / "model.json", folder / "data.csv")
    predictions = pd.read_csv(io.StringIO(predictions))
    return ml.load(folder / "model.json"), json.loads(summary), predictions


@pytest.mark.parametrize("sparse_output", [False, True])
def test_the_encoder_makes_the_command_lines_features(frame, trained, sparse_output):
    model, summary, _ = trained
    encoder = ml.TableEncoder(**PARAMETERS, sparse_output=sparse_output)
    features = encoder.fit_transform(frame)
    assert sparse.issparse(features) == sparse_output
    assert_array_equal(encoder.get_feature_names_out(), model.feature_names_in_)
    assert ml.LogisticRegression().fit(features, list(frame["y"])).digest_ == summary["digest"]
    again = pickle.loads(pickle.dumps(encoder)).transform(frame[list(frame.columns)[::-1]][5:9])
    assert (again != features[5:9]).sum() == 0


def test_a_loaded_model_takes_the_raw_frame_or_its_features(frame, trained):
    model, _, predictions = trained
    encoder = ml.TableEncoder(**PARAMETERS, sparse_output=False).set_output(transform="pandas")
    for X in (frame, encoder.fit_transform(frame)):
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predictions["prediction"])
        assert_array_equal(model.predict_proba(X)[:, 1], predictions["probability_1"])
    with pytest.raises(ValueError, match='no column "size"'):
        model.predict(frame[list(frame.columns)[1:]])


def test_columns_named_as_the_features_are_raw_unless_they_had_a_unit(command_line, tmp_path):
    def train(text, *options):
        (tmp_path / "data.csv").write_text(text)
        command_line(
            "train", tmp_path / "data.csv", *options, "--model", "linear", "--out", tmp_path / "model.json"
        )
        return ml.load(tmp_path / "model.json")

    model = train("x,y\n1,2\n-999,4\n3,6\n", "--missing", "-999")
    assert model.predict(pd.DataFrame({"x": [-999, np.nan, 5]})) == pytest.approx([4, 4, 10])
    model = train("x,y\n10%,1\n20%,2\n40%,4\n")
    for cell in ("30%", 0.3):
        assert model.predict(pd.DataFrame({"x": [cell]})) == pytest.approx([3])
    model = train("1.5,a,1.5\n2.5,b,3.5\n4.5,a,4.5\n3.5,b,4.5\n")
    assert model.predict(pd.DataFrame([[2.0, "b"]])) == pytest.approx([3])
    dummies = pd.DataFrame([[2.0, False, True]], columns=model.feature_names_in_)
    assert model.predict(dummies) == pytest.approx([3])


def test_a_raw_frame_brings_its_exposure(command_line, tmp_path):
    frame = pd.DataFrame({"kind": list("abab"), "years": [1, 2, 3, 0.5], "claims": [2, 1, 6, 4]})
    frame.to_csv(tmp_path / "data.csv", index=False)
    options = ["--model", "poisson", "--exposure", "years", "--out", tmp_path / "model.json"]
    command_line("train", tmp_path / "data.csv", *options)
    model = ml.load(tmp_path / "model.json")
    assert model.predict(frame) == pytest.approx([2, 4, 6, 1])
    assert model.predict(np.eye(2)) == pytest.approx([2, 2])
    with pytest.raises(ValueError, match='no column "years"'):
        model.predict(frame[["kind"]])
    with pytest.raises(ValueError, match="twice"):
        model.predict(frame, offset=np.log(frame["years"]))


@pytest.mark.parametrize(
    "categories",
    [
        pd.DataFrame({"x": pd.Categorical([10, 9, None, 10], categories=[10, 11, 9])}),
        pl.DataFrame({"x": pl.Series(["10", "9", None, "10"], dtype=pl.Categorical)}),
        pl.DataFrame({"x": pl.Series(["10", "9", None, "10"], dtype=pl.Enum(["10", "11", "9"]))}),
    ],
    ids=["pandas", "polars", "enum"],
)
def test_a_categorical_type_holds_categories(categories, caplog):
    encoder = ml.TableEncoder().fit(categories)
    assert list(encoder.get_feature_names_out()) == ["x=9", "x=10", "x=(missing)"]
    assert_array_equal(encoder.transform(categories), np.eye(3)[[1, 0, 2, 1]])
    with caplog.at_level(logging.INFO, "monolayer"):
        assert_array_equal(encoder.transform(pd.DataFrame({"x": [9.0, 11.0]})), [[1, 0, 0], [0, 0, 0]])
    assert "unseen" in caplog.text


def test_it_is_a_step_of_a_pipeline():
    X = pd.DataFrame({"kind": [f"k{row % 20}" for row in range(200)], "x": np.arange(200.0)})
    y = X["kind"].str.len() + X["x"]
    pipeline = make_pipeline(ml.TableEncoder(), ml.LinearRegression())
    assert cross_val_score(clone(pipeline), X, y, cv=2) == pytest.approx([1, 1])
    assert pipeline[0].fit(X).sparse_output_
    assert pipeline[0].transform(X[:0]).shape == (0, 21)


def test_weights_weigh_the_means_and_every_row_is_kept():
    X = pd.DataFrame({"x": [1, np.nan, 5, 6], "kind": ["a", None, "a", "Total"]})
    assert_array_equal(ml.TableEncoder().fit_transform(X, sample_weight=[3, 1, 1, 0])[:, 0], [1, 2, 5, 6])


@pytest.mark.parametrize("library", [pd, pl])
def test_what_is_left_out_or_wrong_is_named(library):
    X = library.DataFrame({"id": range(30), "x": ["1.5"] * 29 + ["1.5x"], "tags": [[1]] * 30, "z": range(30)})
    with pytest.warns(UserWarning, match="left out 'id'"):
        encoder = ml.TableEncoder(drop=[1, "tags"]).fit(X)
    assert_array_equal(encoder.transform(X)[:, 0], range(30))
    for parameters, message in [
        ({}, r'row 30, column 2 \("x"\)'),
        ({"drop": "x"}, '"tags" is nested'),
        ({"drop": "tgs"}, 'did you mean "tags"'),
        ({"drop": 4}, "position"),
        ({"decimal": "dot"}, "decimal"),
        ({"sparse_output": "yes"}, "sparse_output"),
        ({"n_threads": 0}, "n_threads"),
    ]:
        with pytest.raises(ValueError, match=message):
            ml.TableEncoder(**parameters).fit(X)
    with pytest.raises(TypeError, match="DataFrame"):
        encoder.transform(np.eye(4))
    with pytest.raises(NotFittedError):
        ml.TableEncoder().transform(X)
