"""Cases of the sweep whose rows repeat or whose columns coincide, as they do in data that is mostly zero."""

import pytest
import sweep
import sweep_cases


@pytest.fixture(autouse=True)
def every_case_is_mostly_zero(monkeypatch):
    monkeypatch.setattr(sweep_cases, "MOSTLY_ZERO", 1)


@pytest.mark.parametrize("seed", [141, 505, 972])
def test_rough_rounds_of_l1_softmax_converge(seed):
    assert sweep.judge(seed).findings == {}


def test_saturated_softmax_rows_are_not_taken_for_dependent_columns():
    assert sweep.judge(1101).findings == {}
