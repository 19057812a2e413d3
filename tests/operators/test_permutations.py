"""Operators on permutations, against slow references and DEAP."""

import collections
import itertools
import random

import numpy as np
import pytest
import toolboxes
from deap import base, tools
from hypothesis import given
from hypothesis import strategies as st

import evosoc
from evosoc import operators
from evosoc.adapter.equivalents import COMPILED_EQUIVALENTS

CROSSOVERS = ["order", "pmx", "cycle", "edge_recombination"]
MUTATIONS = ["swap", "insert", "inversion"]
FIRST, SECOND, TRIAL_COUNT = [3, 0, 4, 1, 5, 2], [1, 2, 3, 5, 0, 4], 3000


def sample_children(operator, rng, **settings):
    parents = [np.tile(parent, (TRIAL_COUNT, 1)) for parent in (FIRST, SECOND)][
        : len(operator.parents)
    ]
    offspring = np.reshape(operator(*parents, rng, **settings), (len(parents), TRIAL_COUNT, -1))
    return [tuple(map(tuple, family)) for family in offspring.swapaxes(0, 1).tolist()]


@pytest.mark.parametrize(
    "original",
    [tools.cxOrdered, tools.cxPartialyMatched, tools.cxUniformPartialyMatched, tools.mutInversion],
    ids=lambda function: function.__name__,
)
def test_compiled_equivalent_has_deaps_distribution(original, rng):
    equivalent = COMPILED_EQUIVALENTS[original]
    random.seed(0)
    expected = [
        tuple(
            map(
                tuple,
                original(
                    *[FIRST[:], SECOND[:]][: len(equivalent.operator.parents)],
                    **dict.fromkeys(equivalent.setting_names, 0.3),
                ),
            )
        )
        for _ in range(TRIAL_COUNT)
    ]
    actual = sample_children(
        equivalent.operator, rng, **dict.fromkeys(equivalent.setting_names.values(), 0.3)
    )
    toolboxes.assert_same_frequencies(actual, expected)


def test_pmx_equals_the_published_definition(rng):
    def create_reference_child(recipient, donor, start, stop):
        mapping = dict(zip(donor[start:stop], recipient[start:stop], strict=True))

        def map_label(label):
            return map_label(mapping[label]) if label in mapping else label

        return (
            *map(map_label, recipient[:start]),
            *donor[start:stop],
            *map(map_label, recipient[stop:]),
        )

    expected = [
        (create_reference_child(FIRST, SECOND, *cuts), create_reference_child(SECOND, FIRST, *cuts))
        for cuts in itertools.combinations(range(7), 2)
    ]
    toolboxes.assert_same_frequencies(sample_children(operators.pmx, rng), expected * 150)


def test_cycle_crossover_alternates_cycles():
    first, second = operators.cycle([1, 2, 3, 4, 5, 6, 7, 8, 9], [9, 3, 7, 8, 2, 6, 5, 1, 4])
    assert (first, second) == ([1, 3, 7, 4, 2, 6, 5, 8, 9], [9, 2, 3, 8, 5, 6, 7, 1, 4])


def get_edges(tour):
    return set(map(frozenset, zip(tour, np.roll(tour, 1), strict=True)))


def test_edge_recombination_introduces_few_new_edges(rng):
    first, second = operators.random_permutations(200, rng, length=60).reshape(2, 100, 60)
    offspring = operators.edge_recombination(first, second, rng)[0]
    new_edge_counts = [
        len(get_edges(c) - get_edges(a) - get_edges(b))
        for a, b, c in zip(first, second, offspring, strict=True)
    ]
    assert np.mean(new_edge_counts) < 0.07 * 60
    assert get_edges(operators.edge_recombination(first, first, rng)[0][0]) == get_edges(first[0])


def test_inversion_and_insert_are_uniform_over_moves(rng):
    def move_gene(origin, target):
        rest = FIRST[:origin] + FIRST[origin + 1 :]
        return ((*rest[:target], FIRST[origin], *rest[target:]),)

    reversals = [
        ((*FIRST[:start], *FIRST[start : last + 1][::-1], *FIRST[last + 1 :]),)
        for start, last in itertools.combinations(range(6), 2)
    ]
    moves = list(itertools.starmap(move_gene, itertools.permutations(range(6), 2)))
    toolboxes.assert_same_frequencies(sample_children(operators.inversion, rng), reversals * 200)
    toolboxes.assert_same_frequencies(sample_children(operators.insert, rng), moves * 100)


LABELS = st.one_of(st.integers(-9, 99), st.text(max_size=2), st.tuples(st.integers(0, 3)))


@pytest.mark.parametrize("name", CROSSOVERS + MUTATIONS)
@given(
    labels=st.one_of(
        st.lists(LABELS, min_size=1, max_size=12, unique=True),
        st.lists(st.integers(-50, 50), min_size=1, max_size=12, unique=True),
        st.integers(1, 40).map(lambda size: list(range(size))),
    ),
    seed=st.integers(0, 99),
)
def test_children_are_permutations_of_any_labels(name, labels, seed):
    random.seed(seed)
    operator = getattr(operators, name)
    for child in operator(*(random.sample(labels, len(labels)) for _ in operator.parents)):
        assert collections.Counter(child) == collections.Counter(labels)


@pytest.mark.parametrize("items", [list("evolutinary"), list(range(10, 120, 10))])
@pytest.mark.parametrize("mate", CROSSOVERS)
def test_a_run_sorts_labels_and_resumes(mate, items, tmp_path):
    toolbox = base.Toolbox()
    toolbox.register("population", operators.random_permutations, items=items)
    toolbox.register(
        "evaluate", lambda genome: sum(a == b for a, b in zip(genome, sorted(items), strict=True))
    )
    settings = {
        "select": "tournament(size=3)",
        "mate": mate,
        "mutate": "swap",
        "elite": 1,
        "seed": 1,
    }
    evosoc.run(toolbox, generations=2, out=tmp_path, **settings)
    result = evosoc.run(toolbox, generations=60, out=tmp_path, **settings)
    assert result.best == sorted(items)
    assert result.history["diversity"][0] == pytest.approx(1 - 2 / 10, abs=0.15)


@pytest.mark.parametrize("second", [[0, 1, 1], [0, 1, 3], [0, -1, 2], [0, 1, 10**9]])
@pytest.mark.parametrize("name", CROSSOVERS)
def test_crossovers_reject_invalid_permutations(name, second, rng):
    with pytest.raises(evosoc.EvosocError, match="works on permutations"):
        getattr(operators, name)([[2, 0, 1]], [second], rng)
