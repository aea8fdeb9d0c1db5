"""The benchmark of nulls, at a size that takes seconds."""

import pytest
from claims import Row, rate
from nulls import SUBJECTS


@pytest.mark.parametrize("name", SUBJECTS)
def test_each_claim_keeps_its_stated_rate_and_its_power(name, request):
    subject = SUBJECTS[name]
    if subject.REAL_DATA:
        request.getfixturevalue("data")
    rows = list(subject.rows(subject.QUICK))
    assert rows
    assert [fault for row in rows for fault in row.faults] == []


@pytest.mark.parametrize(
    ("errors", "found", "faults"),
    [
        ([1] * 14 + [0] * 186, [1] * 18 + [0] * 2, 0),
        ([1] * 22 + [0] * 178, [1] * 20, 1),
        ([0] * 200, [1] * 13 + [0] * 7, 1),
        ([0.03, 0.08, 0.06, 0.04], [0.96, 0.91, 0.94], 0),
        ([0.09, 0.11, 0.10, 0.10], [0.50, 0.52, 0.48], 2),
    ],
)
def test_a_row_fails_only_beyond_sampling_error(errors, found, faults):
    row = Row("a claim", "a null", 0.05, rate(errors), "an effect", rate(found), 0.95)
    assert len(row.faults) == faults
