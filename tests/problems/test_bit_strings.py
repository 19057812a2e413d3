"""The benchmark problems on bit strings."""

import itertools

import numpy as np
import pytest

import evosoc
from evosoc import problems


def compute_scores(problem, genomes):
    return problem.toolbox().evaluate(np.array(genomes), np.random.default_rng(0)).tolist()


def test_fitness_matches_worked_examples():
    genomes = [[1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 1, 0], [1] * 6]
    assert compute_scores(problems.OneMax(length=6), genomes) == [3, 3, 6]
    assert compute_scores(problems.Trap(length=6, block=3), genomes) == [5, 1, 6]
    assert compute_scores(problems.RoyalRoad(length=6, block=3), genomes) == [3, 0, 6]
    knapsack = problems.Knapsack(values=[6, 5, 4], weights=[0.1, 0.2, 1], capacity=0.3)
    assert compute_scores(knapsack, [[1, 1, 0], [0, 0, 1]]) == pytest.approx([11, -0.7])


@pytest.mark.parametrize("neighbours", ["adjacent", "random"])
def test_nk_equals_a_slow_reference(neighbours, rng):
    problem = problems.NK(length=9, k=3, neighbours=neighbours)
    links, tables = problem.get_landscape()
    assert [len(set(row)) for row in links] == [4] * 9
    genomes = rng.integers(0, 2, (20, 9))
    expected = [
        np.mean([tables[gene, int("".join(map(str, genome[links[gene]])), 2)] for gene in range(9)])
        for genome in genomes
    ]
    assert compute_scores(problem, genomes) == pytest.approx(expected)


def test_nk_local_optimum_count_matches_theory():
    all_genomes = np.array(list(itertools.product((0, 1), repeat=10)))

    def count_local_optima(k):
        fitness = np.array(compute_scores(problems.NK(length=10, k=k), all_genomes))
        return np.all(
            [fitness > fitness[np.arange(1024) ^ (1 << bit)] for bit in range(10)], axis=0
        ).sum()

    assert count_local_optima(0) == 1
    assert count_local_optima(9) == pytest.approx(1024 / 11, rel=0.25)


def test_knapsack_result_is_near_the_exact_optimum():
    problem = problems.Knapsack(items=30)
    best = np.zeros(int(problem.get_capacity()) + 1)
    for value, weight in problem.get_items().T.astype(int):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    assert 0.98 * best[-1] <= evosoc.run(problem, seed=1).best_fitness <= best[-1]


@pytest.mark.parametrize("name", ["onemax", "trap", "royal-road", "nk"])
def test_cases_sum_to_the_fitness(name, rng):
    toolbox = problems.PROBLEMS[name]().toolbox()
    genomes = toolbox.population(200, rng)
    total = toolbox.cases(genomes, rng).sum(axis=1) / (genomes.shape[1] if name == "nk" else 1)
    assert total == pytest.approx(toolbox.evaluate(genomes, rng))


@pytest.mark.parametrize(
    ("problem_class", "settings", "message"),
    [
        (problems.Trap, {"length": 10}, "does not divide"),
        (problems.NK, {"length": 4}, "less than length"),
        (problems.Knapsack, {"values": [1]}, "one of each"),
        (problems.OneMax, {"lenght": 5}, "Did you mean 'length'"),
        (problems.Axelrod, {"noise": 2}, "noise=2"),
        (problems.Axelrod, {"panel": "tit-for-tot"}, "Did you mean 'tit-for-tat'"),
    ],
)
def test_invalid_settings_raise_setting_error(problem_class, settings, message):
    with pytest.raises(evosoc.SettingError, match=message):
        problem_class(**settings)
