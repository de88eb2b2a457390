"""A shortlist gives the very result of searching again, or says that it cannot."""

import math

import numpy as np
import pytest

from muster.workers.kinds.transmission import kernel
from muster.workers.kinds.transmission.kernel import Dataset, Shortlist, shortlist


@pytest.mark.parametrize(("room", "answers"), [(1 << 16, [1, 1, 1, 0]), (600, [1, 0, 0, 0])])
def test_the_best_listed_are_those_of_a_search_without_the_features(monkeypatch, room, answers):
    monkeypatch.setattr(shortlist, "_ALWAYS_ROOM", room)
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=(900, 70))
    codes[:, 40] = codes[:, 30]  # ties
    data = Dataset(codes, np.where(rng.random(900) < 0.4, codes[:, 5], rng.integers(3, size=900)))
    total = math.comb(70, 3)
    parts = [
        kernel.search_and_list(data, 3, keep=20, ranks=ranks)
        for ranks in (range(total // 2), range(total // 2, total))
    ]
    listed = Shortlist.joined([part for _, part in parts])
    found = []
    for without in ([], [5], [0, 5, 69], list(range(60))):
        top = kernel.best_listed(data, 3, listed, keep=20, without=without)
        found.append(top is not None)
        if top is not None:
            rest = np.setdiff1d(np.arange(70), without)
            expected = kernel.search(Dataset(codes[:, rest], data.target), 3, keep=20)
            assert top.subsets.tolist() == rest[expected.subsets].tolist()
            assert top.scores.tobytes() == expected.scores.tobytes()
    assert found == answers
