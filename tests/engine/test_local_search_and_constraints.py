"""Local search and constraints, on problems whose answers are known."""

import numpy as np
import pytest
import toolboxes

import evosoc
from evosoc import problems

SPHERE = problems.Sphere(length=2)


def compute_line_violation(point):
    return 2 - point[0] - point[1]


@pytest.mark.parametrize("algorithm", ["simple", "de", "es", "cma", "cellular", "cultural"])
@pytest.mark.parametrize(
    "constraints",
    [
        compute_line_violation,
        lambda x: (x[0] + x[1] >= 2, -1.0),
        evosoc.fitness(lambda x, rng: 2 - x.sum(axis=1)),
    ],
)
def test_constrained_optimum_is_found(algorithm, constraints):
    result = evosoc.run(
        SPHERE, algorithm=algorithm, constraints=constraints, generations=150, seed=1
    )
    assert compute_line_violation(result.best) <= 1e-15
    assert 2 - 1e-12 <= result.best_fitness == result.history["best"].min() < 2.02


def test_weak_penalty_gives_infeasible_population_but_feasible_best():
    result = evosoc.run(
        SPHERE, algorithm="de", constraints=compute_line_violation, penalty=1, seed=1
    )
    # The penalised cost is least where its slope, 2x - 1, is 0.
    assert result.genomes.mean(axis=0) == pytest.approx([0.5, 0.5], abs=1e-3)
    assert (result.record["feasible"], result.violation) == (0, 0)
    assert result.best_fitness >= 2


def test_best_fitness_is_infinite_without_feasible_genome():
    with pytest.warns(evosoc.EvosocWarning, match="No genome met"):
        result = evosoc.run(
            SPHERE, constraints=lambda x: 9 - x[0], target=100, generations=50, seed=1
        )
    assert (result.best_fitness, result.stopped_by) == (np.inf, "generations")
    assert result.violation == pytest.approx(9 - 5.12, abs=0.01)


@pytest.mark.parametrize("accelerate", [True, False])
def test_deap_selection_respects_constraints_and_resumes(accelerate, tmp_path):
    settings = {
        "constraints": lambda individual: sum(individual) - 10,
        "accelerate": accelerate,
        "seed": 1,
    }
    toolbox = toolboxes.create_string_toolbox()
    evosoc.run(toolbox, generations=10, out=tmp_path, **settings)
    result = evosoc.run(toolbox, generations=20, out=tmp_path, **settings)
    assert result.best_fitness == 10 == sum(result.best)
    assert result.record["feasible"] > 0.6
    assert [individual.fitness.values[0] for individual in result.population] == list(
        map(sum, result.population)
    )


def test_pareto_front_is_feasible():
    result = evosoc.run(problems.ZDT1(), constraints=lambda x: 0.5 - x[0], generations=150, seed=1)
    assert result.front_scores[:, 0].min() == pytest.approx(0.505, abs=0.005)


@pytest.mark.parametrize("value", [None, "no", float("nan")])
def test_run_rejects_invalid_constraint_values(value):
    with pytest.raises(evosoc.EvosocError, match="constraints returned"):
        evosoc.run(SPHERE, constraints=lambda x: value, seed=1)


@pytest.mark.parametrize(
    "create_toolbox",
    [toolboxes.create_string_toolbox, toolboxes.create_set_toolbox, toolboxes.create_tree_toolbox],
)
def test_lamarck_changes_genomes_and_baldwin_only_scores(create_toolbox):
    toolbox, settings = create_toolbox(), {"population": 20, "generations": 0, "seed": 1}
    baseline = evosoc.run(toolbox, **settings)
    lamarck, baldwin = (
        evosoc.run(toolbox, local_search=mode, **settings) for mode in ("lamarck", "baldwin")
    )
    sign = baseline.best.fitness.weights[0]
    assert (sign * lamarck.scores >= sign * baseline.scores).all()
    assert (lamarck.scores == baldwin.scores).all()
    assert list(map(str, baldwin.population)) == list(map(str, baseline.population))
    assert lamarck.scores.tolist() == [
        toolbox.evaluate(individual)[0] for individual in lamarck.population
    ]
    assert baldwin.best_fitness == toolbox.evaluate(baldwin.best)[0]
    assert lamarck.scores.mean() != baseline.scores.mean()
    assert lamarck.evaluations == 11 * baseline.evaluations


def test_local_search_counts_towards_budget():
    calls = []
    settings = {"local_search": "baldwin", "tries": 3, "fitness": "deterministic", "population": 10}
    result = evosoc.run(
        toolboxes.create_string_toolbox(),
        evaluate=lambda individual: calls.append(1) or sum(individual),
        evaluations=500,
        seed=1,
        **settings,
    )
    assert 460 < len(calls) == result.evaluations <= 500


def test_baldwin_effect_improves_genomes_more_slowly_than_lamarck():
    lamarck, baldwin = (
        evosoc.run(problems.OneMax(), local_search=mode, generations=12, seed=1).genomes.mean()
        for mode in ("lamarck", "baldwin")
    )
    assert 0.65 < baldwin < lamarck - 0.1


@pytest.mark.slow
def test_two_opt_local_search_shortens_tours():
    problem = problems.TSP(preset="textbook")
    plain, memetic = (
        evosoc.run(problem, generations=5, seed=1, **settings).best_fitness
        for settings in ({}, {"improve": "two_opt"})
    )
    assert memetic < 1.02 * evosoc.run(problems.TSP(), seed=1).best_fitness < plain / 3


@pytest.mark.parametrize(
    ("expected_message", "settings"),
    [
        ("do not depend on the other", {"local_search": "lamarck"}),
        ("no effect", {"tries": 3}),
        ("no effect", {"penalty": 3}),
    ],
)
def test_run_rejects_inapplicable_settings(expected_message, settings):
    with pytest.raises(evosoc.EvosocError, match=expected_message):
        evosoc.run(problems.Axelrod(), seed=1, **settings)
