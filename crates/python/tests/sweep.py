"""Checks what fits claim against independent references, on problems drawn from seeds.

    python crates/python/tests/sweep.py 0 5000 2     # first seed, count, processes
    python crates/python/tests/sweep.py --only 1234  # one case in detail

It prints a line for each finding. It fails on any false claim, or if 1 fit in 200 is unconverged.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
from sweep_cases import LOSSES, PENALTIES, draw, kind
from sweep_references import MOST_DOUBT, Reference
from threadpoolctl import threadpool_limits

from monolayer import _native

TOLERANCE = {"float64": 1e-6, "float32": 1e-4}
#: A tolerance that is set below this need only be met down to this.
LEAST_TOLERANCE = {"float64": 1e-10, "float32": 1e-6}
#: How far the weights of wide ridge, and of least norm, may be from the reference's, relatively.
WEIGHT_ERROR = {"float64": 1e-6, "float32": 1e-4}
NOT_CLAIMS = ("unconverged", "undecided", "at the floor")


def fit(case):
    """The estimators do not reach every setting, so this is the native call."""
    labels = list(range(case.classes))
    rows = SimpleNamespace(
        matrix=case.x, target=case.y, labels=labels, weights=case.row_weights, offsets=case.offsets
    )
    settings = {"model": case.loss, "l1": case.l1, "l2": case.l2, "scale": case.scale}
    settings |= {"fit_intercept": case.bias, "tolerance": case.tolerance, "n_threads": 1}
    settings["power"] = case.power if case.loss == "tweedie" else None
    result = _native.fit(rows, settings, None)
    return SimpleNamespace(
        weights=result["model"]["weights"],
        bias=result["model"]["bias"],
        objective=result["objective"],
        converged=result["finished"],
        passes=result["passes"],
        gap=result.get("gap"),
        separable=result.get("separable", any("separa" in warning for warning in result["warnings"])),
        warnings=result["warnings"],
    )


@dataclass
class Verdict:
    seed: int
    case: str
    passes: int = 0
    findings: dict[str, str] = field(default_factory=dict)
    details: dict[str, object] = field(default_factory=dict)

    @property
    def is_false(self):
        return any(name not in NOT_CLAIMS for name in self.findings)

    def __str__(self):
        findings = "; ".join(f"{name}: {text}" for name, text in self.findings.items()) or "right"
        return f"{self.seed:6} {findings} | {self.passes} passes | {self.case}"


def check_objective(case, fitted, reference, value, optimum, details):
    dtype, is_penalised = case.x.dtype.name, case.penalty != "none"
    least = min(optimum.objective, value)
    excess, above = float(value - least), float((value - least) / (value or 1))
    rounding = reference.rounding_level(fitted.weights, fitted.bias, 8 * reference.epsilon)
    # Whatever the data's type, the weights are returned in float64, and that rounding is not the solver's.
    slack = 1e-15 * value + reference.rounding_level(fitted.weights, fitted.bias, np.finfo(float).eps) * (
        1 if case.loss in ("linear", "svm") or case.power else min(value, 1)
    )
    negligible = TOLERANCE[dtype] * reference.objective.unit
    if not is_penalised and case.loss == "linear":
        slack = rounding
    elif not is_penalised and (least == 0 or case.loss == "sigmoid-mse") and value <= negligible:
        slack = negligible
    details.update(objective=value, least=least, above=above, slack=slack, doubt=optimum.doubt)

    if abs(fitted.objective - value) > TOLERANCE[dtype] * value + rounding + 2 * np.sqrt(rounding * value):
        yield "wrong objective", f"reports {fitted.objective:.9e} for {value:.9e}"
    tolerance = max(case.tolerance or TOLERANCE[dtype], LEAST_TOLERANCE[dtype])
    if not fitted.converged:
        yield "unconverged", f"{above:.1e} above, gap {fitted.gap}"
    elif excess > tolerance * least + slack:
        name = "false converged" if excess > TOLERANCE[dtype] * least + slack else "tolerance missed"
        if name == "tolerance missed" and excess <= (fitted.gap or 0.0):
            name = "at the floor"
        is_clear = is_penalised or reference.rank[1]
        yield (
            name if is_clear else "undecided",
            f"{above:.1e} above {least:.2e}" + ", rank unclear" * (not is_clear),
        )
    elif optimum.doubt > MOST_DOUBT and value > slack:
        yield "undecided", f"the reference's doubt is {optimum.doubt:.1e}"

    if not is_penalised or case.loss == "sigmoid-mse":
        if fitted.gap is not None:
            yield "gap undue", f"{fitted.gap:.1e}"
    elif fitted.gap is None:
        # A relative gap has no meaning for an objective that is all rounding.
        if fitted.converged and value > slack:
            yield "gap missing", "None"
    elif not (fitted.gap >= 0 and excess <= fitted.gap * value + slack):
        yield "gap too small", f"{fitted.gap:.1e}, but {above:.1e} above"
    elif fitted.converged and fitted.gap > TOLERANCE[dtype]:
        yield "gap too large", f"converged with {fitted.gap:.1e}"


def check_least_norm(case, reference, point):
    """Allows for what a change of the data by its own rounding does to the answer."""
    weights = reference.weights_of(point)
    noise = reference.epsilon * np.random.default_rng(0).uniform(-1, 1, reference.x.shape).astype(
        np.longdouble
    )
    idle = reference.idle_part(weights, reference.svd)
    unsure = np.linalg.norm(idle - reference.idle_part(weights, reference.directions(noise)))
    size, length = np.linalg.norm(idle), np.linalg.norm(weights)
    if reference.rank[1] and size > WEIGHT_ERROR[case.x.dtype.name] * length + 10 * unsure:
        yield "not least norm", f"{size / length:.1e} of the weights changes no score"


def check_wide_ridge(case, reference, point, optimum):
    """In the penalty's units and in standard ones. Allows for the error of the SVD itself."""
    by_svd = reference.ridge_by_svd
    for view in (reference.weights_of, lambda point: point[: case.x.shape[1]].astype(float)):
        length = np.linalg.norm(view(optimum.point))
        error, svd_error = (np.linalg.norm(view(other - optimum.point)) for other in (point, by_svd))
        if error > WEIGHT_ERROR[case.x.dtype.name] * length + 10 * svd_error:
            yield "ridge weights", f"off by {error / length:.1e}, the SVD's by {svd_error / length:.1e}"


def check_separation(case, fitted, reference, optimum):
    has_no_zeros = case.power and reference.objective.targets.all()
    if case.penalty != "none" or case.loss in ("linear", "svm") or has_no_zeros:
        expected = False
    else:
        expected = optimum.objective == 0 or reference.is_separable()
    if expected is None:
        yield "undecided", "separation is too close to call"
    elif fitted.separable != expected:
        name = "separation missed" if expected else "separation false"
        is_clear = case.penalty != "none" or reference.rank[1]
        yield (
            name if is_clear else "undecided",
            f"separable is {fitted.separable}, least {optimum.objective:.2e}",
        )


def findings(case, fitted, details):
    if not (np.isfinite(fitted.weights).all() and np.isfinite(fitted.bias).all()):
        yield "error", "the weights are not finite"
        return
    if not case.bias and fitted.bias.any():
        yield "error", "there is a bias"
    reference = Reference(case)
    point = reference.point_of(fitted.weights, fitted.bias)
    optimum = reference.optimum(point)
    details.update(fitted=reference.weights_of(point).T)
    if case.penalty == "none":
        details.update(rank_and_is_clear=reference.rank)
    else:
        details.update(reference=reference.weights_of(optimum.point).T)
    yield from check_objective(case, fitted, reference, reference.objective.at(point)[0], optimum, details)
    if case.loss != "sigmoid-mse":
        yield from check_separation(case, fitted, reference, optimum)
    if case.loss == "linear" and fitted.converged:
        if case.penalty == "none":
            yield from check_least_norm(case, reference, point)
        elif case.penalty == "l2" and case.x.shape[1] > len(reference.x) and optimum.doubt <= MOST_DOUBT:
            yield from check_wide_ridge(case, reference, point, optimum)


def judge(seed):
    case = draw(seed)
    verdict = Verdict(seed, str(case))
    try:
        fitted = fit(case)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in Rust is no `Exception`.
        verdict.findings["error"] = repr(error)
        return verdict
    verdict.passes, verdict.details = fitted.passes, {"fit": fitted}
    verdict.findings = dict(findings(case, fitted, verdict.details))
    return verdict


def sweep(seeds, processes):
    """The verdicts, in the order of the seeds."""
    with ProcessPoolExecutor(processes, initializer=threadpool_limits, initargs=(1,)) as pool:
        yield from pool.map(judge, seeds, chunksize=4)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=5000, help="of cases that pass the filters")
    parser.add_argument("processes", type=int, nargs="?", default=2)
    parser.add_argument("--only", type=int, metavar="SEED", help="print this case in detail")
    parser.add_argument("--loss", nargs="+", choices=LOSSES, default=LOSSES)
    parser.add_argument("--penalty", nargs="+", choices=PENALTIES, default=PENALTIES)
    options = parser.parse_args()

    def is_chosen(seed):
        loss, penalty = kind(seed)
        return loss in options.loss and penalty in options.penalty

    if options.only is not None:
        [verdict] = sweep([options.only], 1)
        np.set_printoptions(linewidth=150, threshold=300)
        print(verdict, *(f"{name}: {value}" for name, value in verdict.details.items()), sep="\n")
        return verdict.is_false
    tally, passes, false = Counter(), [], 0
    for verdict in sweep(islice(filter(is_chosen, count(options.first)), options.count), options.processes):
        tally.update(verdict.findings.keys())
        passes.append(verdict.passes)
        false += verdict.is_false
        if verdict.findings:
            print(verdict, flush=True)
    print(f"{len(passes)} fits, {false} with a false claim; {dict(tally.most_common())}")
    print(f"passes: median {np.median(passes):.0f}, mean {np.mean(passes):.0f}, most {max(passes)}")
    return false > 0 or 200 * tally["unconverged"] >= len(passes)


if __name__ == "__main__":
    sys.exit(main())
