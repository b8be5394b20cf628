"""Split-and-merge moves between solutions of a mixture."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from pyorch.endotypes.cohort import prepare
from pyorch.endotypes.proposals import Proposer
from pyorch.endotypes.study import read_study

CENTRES = np.array([0.0, 10, 20])
TRUE_CLASS = np.repeat([0, 1, 2], 100)


def three_clusters():
    y = CENTRES[TRUE_CLASS] + np.random.default_rng(0).normal(size=len(TRUE_CLASS))
    return prepare(*read_study({"classes": 3, "outcomes": {"y": "normal"}}), pd.DataFrame({"y": y}))


def test_some_moves_mend_a_solution_that_halves_one_cluster_and_joins_two():
    cohort = three_clusters()
    wrong = np.array([[0.5, 0.5, 0], [0, 0, 1], [0, 0, 1]])[TRUE_CLASS]
    moves = [Proposer(cohort).rearranged(wrong, np.random.default_rng(n)) for n in range(100)]
    means = np.sort([cohort.outcomes[0].to_user(move["beta"][0]) for move in moves])
    assert (np.abs(means - CENTRES).max(axis=1) < 4).mean() > 0.05


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.lists(st.integers(0, 2), min_size=1, max_size=3))
def test_a_move_is_a_valid_start_even_where_classes_are_empty(seed, used):
    rng = np.random.default_rng(seed)
    move = Proposer(three_clusters()).rearranged(np.eye(3)[rng.choice(used, 300)], rng)
    assert [move[name].shape for name in ("gate_step", "beta", "sigma")] == [(1, 2), (1, 3), (1, 3)]
    assert all(np.isfinite(values).all() for values in move.values()) and move["sigma"].min() > 0
