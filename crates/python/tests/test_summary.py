"""Standard errors, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

import monolayer as ml

LOG = sm.families.links.Log()
MODELS = {
    "linear": (ml.LinearRegression(), sm.families.Gaussian()),
    "logistic": (ml.LogisticRegression(C=np.inf), sm.families.Binomial()),
    "poisson": (ml.PoissonRegressor(alpha=0), sm.families.Poisson()),
    "gamma": (ml.GammaRegressor(alpha=0), sm.families.Gamma(LOG)),
    "tweedie": (ml.TweedieRegressor(alpha=0, power=1.4), sm.families.Tweedie(LOG, var_power=1.4)),
}


def sample(name, rows=400):
    """A frame of numbers in raw units and all the levels of a category, a target, and offsets."""
    random = np.random.default_rng(rows)
    plain, level = random.normal(size=(rows, 3)), random.choice(list("abc"), rows, p=[0.2, 0.5, 0.3])
    numbers = pd.DataFrame(plain * [1e-3, 1, 1e4] + [0, 2000, 1e4], columns=["small", "year", "large"])
    offset = random.uniform(-1, 1, rows) if name in ("poisson", "gamma", "tweedie") else None
    scores = plain @ [0.4, -0.3, 0] + 0.5 * (level == "a") + (0 if offset is None else offset)
    counts, noise = random.poisson(np.exp(scores)), random.gamma(2, size=rows)
    y = {
        "linear": scores + noise * (1 + plain[:, 0] ** 2),
        "logistic": counts > 0,
        "softmax": counts.clip(0, 2),
        "poisson": counts,
        "gamma": np.exp(scores) * noise,
        "tweedie": counts * noise,
    }[name]
    return numbers.join(pd.get_dummies(level, dtype=float)), y, offset


def assert_matches(table, result):
    table = table[table.note != "reference"]
    low, high = np.reshape(np.asarray(result.conf_int()), (-1, 2)).T
    expected = {"weight": result.params, "standard_error": result.bse, "p_value": result.pvalues}
    for name, values in (expected | {"low": low, "high": high}).items():
        np.testing.assert_allclose(table[name], np.ravel(values, "F"), rtol=1e-6, atol=1e-30, err_msg=name)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("rows", [60, 30_000])
def test_one_output_matches_statsmodels(name, robust, rows):
    (estimator, family), (X, y, offset) = MODELS[name], sample(name, rows)
    given = {} if offset is None else {"offset": offset}
    table = estimator.fit(X, y, **given).summary(X, y, robust=robust, groups=[["a", "b", "c"]], **given)
    design, kind = sm.add_constant(X.drop(columns="b")), "HC0" if robust else "nonrobust"
    if name == "linear":
        result = sm.OLS(y, design).fit(method="qr", cov_type=kind)
    else:
        result = sm.GLM(y, design, family, **given).fit(cov_type=kind, tol=1e-14, tol_criterion="params")
    assert table.index.tolist() == ["(bias)", *X.columns]
    assert table.reference.tolist() == [""] * 4 + ["b"] * 3
    assert_matches(table, result)


@pytest.mark.parametrize("robust", [False, True])
def test_softmax_matches_statsmodels(robust):
    X, y, _ = sample("softmax")
    X = X.assign(year=X.year - 2000, large=X.large / 1e4)
    table = ml.LogisticRegression(C=np.inf).fit(X, y).summary(X, y, robust=robust, groups=[[3, 4, 5]])
    model = sm.MNLogit(y, sm.add_constant(X.drop(columns="b")).to_numpy())
    assert table["class"].tolist() == [1] * 7 + [2] * 7
    assert_matches(table, model.fit(cov_type="HC0" if robust else "nonrobust", tol=1e-12, disp=False))
    np.testing.assert_allclose(table.odds_ratio["year"], np.exp(table.weight["year"]))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("robust", [False, True])
def test_row_weights_are_frequencies(name, robust):
    (estimator, _), (X, y, _) = MODELS[name], sample(name)
    X, counts = X.to_numpy(), np.arange(len(y)) % 4
    rows = sparse.csr_array(X)
    weighted = estimator.fit(rows, y, counts).summary(rows, y, counts, robust=robust)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    pd.testing.assert_frame_equal(
        weighted, estimator.fit(X, y).summary(X, y, robust=robust), rtol=1e-7, atol=0
    )
    assert weighted.note.tolist() == [""] * 6 + ["redundant"]


@pytest.mark.parametrize("name", ["linear", "logistic", "poisson"])
@pytest.mark.parametrize("robust", [False, True])
def test_raw_powers_of_years_give_the_leading_weight_of_centred_ones(name, robust):
    estimator, (X, y, _) = MODELS[name][0], sample(name, 2000)
    years = (2000 + 8 * (X[["year"]].to_numpy() - 2000)).round()
    raw, centred = (
        estimator.fit(powers, y).summary(powers, y, robust=robust).iloc[-1]
        for powers in (years ** [1, 2, 3, 4], (years - 2000) ** [1, 2, 3, 4])
    )
    assert (raw.weight, raw.standard_error) == pytest.approx(
        (centred.weight, centred.standard_error), rel=1e-4, abs=0
    )


@pytest.mark.parametrize("freedom", [1, 2.5, 30, 1e4, 1e7, 1e8, 1e12])
def test_students_t_is_that_of_scipy(freedom):
    X, weights = np.array([[0.0], [0], [1], [1]]), np.full(4, (freedom + 2) / 4)
    y = np.array([-1, 1, -1, 1]) + 5 / np.sqrt(freedom) * X[:, 0]
    slope = ml.LinearRegression().fit(X, y, weights).summary(X, y, weights).iloc[1]
    assert slope.p_value == pytest.approx(
        2 * stats.t.sf(slope.weight / slope.standard_error, freedom), rel=1e-6
    )
    assert (slope.high - slope.weight) / slope.standard_error == pytest.approx(stats.t.isf(0.025, freedom))


def test_separation_leaves_the_other_errors_as_they_are_without_those_rows():
    X, y, _ = sample("poisson")
    X, y, is_rest = X.drop(columns="b"), y * (X.c == 0), X.c == 0
    with pytest.warns(UserWarning, match="only zeros"):
        table = ml.PoissonRegressor(alpha=0).fit(X, y).summary(X, y)
    assert table.loc["c"].note == "separated"
    assert table.loc["c", ["standard_error", "p_value", "low", "high", "rate_ratio"]].isna().all()
    rest = sm.GLM(y[is_rest], sm.add_constant(X[is_rest].drop(columns="c")), sm.families.Poisson())
    assert_matches(table.drop("c"), rest.fit(tol=1e-14, tol_criterion="params"))


def test_an_encoder_gives_the_names_and_the_reference_levels():
    X, y, offset = sample("poisson")
    raw = X[["small"]].assign(level=X[["a", "b", "c"]].idxmax(axis=1))
    encoder = ml.TableEncoder(sparse_output=True).fit(raw)
    model = ml.PoissonRegressor(alpha=0).fit(encoder.transform(raw), y, offset=offset)
    table = model.summary(raw, y, offset=offset, encoder=encoder)
    assert (table.reference["level=a"], table.note["level=b"]) == ("level=b", "reference")
    plain = sm.GLM(y, sm.add_constant(X[["small", "a", "c"]]), sm.families.Poisson(), offset=offset)
    assert_matches(table, plain.fit(tol=1e-14, tol_criterion="params"))


def test_weights_without_errors_are_listed_with_a_warning():
    X, y, _ = sample("logistic")
    for estimator, rows, words in [
        (ml.LogisticRegression(), slice(None), "a penalty"),
        (ml.LinearSVC(), slice(None), "no likelihood"),
        (ml.LogisticRegression(C=np.inf), slice(200), "not the best for these rows"),
    ]:
        estimator.fit(X, y)
        with pytest.warns(UserWarning, match=words):
            table = estimator.summary(X[rows], y[rows])
        assert table.weight.tolist() == [*estimator.intercept_, *estimator.coef_[0]]
        assert "standard_error" not in table
