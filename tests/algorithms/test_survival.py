"""Survivor selection, on worked examples."""

from types import SimpleNamespace

import numpy as np
import pytest

from evosoc.algorithms import (
    Population,
    select_best_survivors,
    select_pairwise_survivors,
    select_tournament_survivors,
)
from evosoc.core.objectives import Objectives

CANDIDATES = Population(np.zeros((6, 1)), np.array([[1.0], [5], [3], [2], [4], [3]]))


@pytest.fixture
def minimising_context(rng):
    return SimpleNamespace(objectives=Objectives((-1.0,)), rng=rng)


def test_pairwise_selection_keeps_better_of_each_pair_and_child_in_tie(minimising_context):
    assert select_pairwise_survivors(CANDIDATES, minimising_context).tolist() == [0, 4, 5]


def test_truncation_breaks_ties_at_random(minimising_context):
    outcomes = {tuple(select_best_survivors(CANDIDATES, 3, minimising_context)) for _ in range(50)}
    assert outcomes == {(0, 3, 2), (0, 3, 5)}


@pytest.mark.parametrize(("opponent_count", "expected_distinct_count"), [(1, 6), (2000, 4)])
def test_tournament_keeps_best_and_approaches_truncation(
    opponent_count, expected_distinct_count, minimising_context
):
    outcomes = np.array(
        [
            select_tournament_survivors(CANDIDATES, opponent_count, minimising_context)
            for _ in range(300)
        ]
    )
    assert (outcomes[:, 0] == 0).all()
    assert len(np.unique(outcomes)) == expected_distinct_count
