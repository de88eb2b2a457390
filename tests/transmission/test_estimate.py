"""The time that is shown follows the machine's pace, and the plan does not."""

import itertools

import numpy as np
import pytest

from muster.workers.kinds.transmission import estimate
from muster.workers.kinds.transmission.kernel import Dataset
from muster.workers.kinds.transmission.plan import SearchPlan


@pytest.mark.parametrize(
    "plan", [SearchPlan(4, 4, 0, 0), SearchPlan(3, 3, 199, 3), SearchPlan(1, 6, 199, 6)]
)
def test_the_estimate_is_in_proportion_to_the_time_that_a_sample_takes(monkeypatch, plan):
    rng = np.random.default_rng(0)
    data = Dataset(rng.integers(4, size=(800, 120)), 7 * rng.integers(5, size=800))

    def seconds(sample_takes):
        monkeypatch.setattr(estimate, "_clock", itertools.count(step=sample_takes).__next__)
        return estimate.search_seconds([data], plan, keep=100)

    assert seconds(0.03) == pytest.approx(3 * seconds(0.01))
    assert 0.1 < seconds(0.02) < 20
