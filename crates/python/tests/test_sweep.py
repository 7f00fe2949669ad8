"""The quick part of the sweep. `python sweep.py --only SEED` shows any case that fails."""

import pytest
import sweep
from threadpoolctl import threadpool_limits


def test_no_fit_makes_a_false_claim():
    with threadpool_limits(1):
        verdicts = [sweep.judge(seed) for seed in range(600)]
    assert [str(verdict) for verdict in verdicts if verdict.is_false] == []
    for outcome in sweep.NOT_CLAIMS:
        cases = [str(verdict) for verdict in verdicts if outcome in verdict.findings]
        assert len(cases) < len(verdicts) / 200, cases


# Each once drew a false claim: from rounding in the row space or a hinge, a near dependence or separation.
@pytest.mark.parametrize("seed", [221, 753, 896, 2522, 2657, 3015, 3396, 5010, 6749, 32941, 34576, 41598])
def test_hard_cases_make_no_false_claim(seed):
    verdict = sweep.judge(seed)
    assert not verdict.is_false, str(verdict)


@pytest.mark.parametrize("loss", sweep.LOSSES)
@pytest.mark.parametrize("penalty", sweep.PENALTIES)
def test_the_references_catch_a_spoilt_fit(loss, penalty):
    case = sweep.draw(next(seed for seed in range(10_000) if sweep.kind(seed) == (loss, penalty)))
    fitted = sweep.fit(case)
    fitted.weights, fitted.bias = 0 * fitted.weights, 0 * fitted.bias
    fitted.converged = True
    assert "false converged" in dict(sweep.findings(case, fitted, {}))
