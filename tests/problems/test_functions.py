"""The benchmark functions, against DEAP's."""

import numpy as np
import pytest
from deap import benchmarks

from evosoc import problems


@pytest.mark.parametrize(
    ("problem", "reference"),
    [
        (problems.Sphere, benchmarks.sphere),
        (problems.Rosenbrock, benchmarks.rosenbrock),
        (problems.Rastrigin, benchmarks.rastrigin),
        (problems.Ackley, benchmarks.ackley),
        *((getattr(problems, f"ZDT{n}"), getattr(benchmarks, f"zdt{n}")) for n in (1, 2, 3, 4, 6)),
    ],
)
def test_functions_match_deap_benchmarks(problem, reference, rng):
    toolbox = problem().toolbox()
    points = toolbox.population(50, rng)
    expected = np.squeeze([reference(point) for point in points])
    assert toolbox.evaluate(points, rng) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    "problem_class", [problems.Sphere, problems.Rosenbrock, problems.Rastrigin, problems.Ackley]
)
def test_shifted_and_rotated_function_is_zero_at_its_optimum(problem_class, rng):
    problem = problem_class(shifted=True, rotated=True)
    points = problem.get_optimum() + np.array([[0], [0.3]])
    rotated_scores, unrotated_scores = (
        variant.toolbox().evaluate(points, rng)
        for variant in (problem, problem_class(shifted=True))
    )
    assert rotated_scores[0] == 0 < rotated_scores[1]
    assert (rotated_scores[1] == pytest.approx(unrotated_scores[1])) == (
        problem_class is problems.Sphere
    )
