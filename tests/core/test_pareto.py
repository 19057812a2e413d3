"""Pareto fronts, crowding and hypervolume, against brute force and DEAP."""

import numpy as np
import pytest
import toolboxes
from deap import tools
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evosoc import operators
from evosoc.core.pareto import argsort_by_crowding, compute_front_indices, compute_hypervolume

SHAPES = st.tuples(st.integers(1, 25), st.integers(1, 4))


@given(
    arrays(
        float, SHAPES, elements=st.sampled_from([-np.inf, 0, 1, 2, 3, np.inf]), fill=st.nothing()
    )
)
def test_fronts_match_their_definition(fitness):
    dominates = (fitness[:, None] >= fitness).all(axis=2) & (fitness[:, None] > fitness).any(axis=2)
    fronts = compute_front_indices(fitness)
    assert fronts.tolist() == [
        fronts[is_dominated_by].max(initial=-1) + 1 for is_dominated_by in dominates.T
    ]
    order = argsort_by_crowding(fitness)
    assert sorted(order) == list(range(len(fitness)))
    assert (np.diff(fronts[order]) >= 0).all()


@pytest.mark.parametrize(("size", "objectives"), [(60, 2), (450, 2), (80, 3)])
def test_nsga2_matches_deap_fronts_and_crowding(size, objectives, rng):
    individual_class = toolboxes.create_individual_class(weights=(1.0,) * objectives)
    fitness, members = (
        rng.random((size, objectives)),
        [individual_class([index]) for index in range(size)],
    )
    for member, values in zip(members, fitness, strict=True):
        member.fitness.values = values
    tools.selNSGA2(members, size)
    fronts = tools.sortNondominated(members, size)
    keys = {
        individual[0]: (rank, -individual.fitness.crowding_dist)
        for rank, front in enumerate(fronts)
        for individual in front
    }
    assert [keys[index] for index in operators.nsga2(fitness, size, rng)] == sorted(keys.values())


@given(arrays(int, st.tuples(st.integers(1, 8), st.integers(2, 3)), elements=st.integers(0, 6)))
def test_hypervolume_counts_the_dominated_cells(scores):
    signs = np.array([1.0, -1.0, -1.0])[: scores.shape[1]]
    cells = np.indices((7,) * len(signs)).reshape(len(signs), -1).T + 0.5
    reference = np.where(signs > 0, 1, 5)
    dominated = (scores[:, None] * signs > cells * signs).all(axis=2).any(axis=0)
    expected = (dominated & (cells * signs > reference * signs).all(axis=1)).sum()
    assert compute_hypervolume(scores.astype(float), signs, reference) == expected
