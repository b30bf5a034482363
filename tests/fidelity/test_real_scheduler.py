"""A slice of the long run, on scenarios that the corpus does not hold."""

import pytest

from tests.fidelity import oracle
from tests.fidelity.comparison import differences
from tests.fidelity.differential import counts, scenarios


@pytest.mark.control_plane
def test_the_reference_agrees_with_the_real_scheduler_under_every_configuration():
    version = oracle.scheduler_version()
    with oracle.control_plane() as plane:
        records = [oracle.record(plane, scenario, version) for scenario in scenarios(14, 100, version)]
    assert [line for record in records for line in differences(record)] == []
    assert counts(records)["preemptions"] >= 20
