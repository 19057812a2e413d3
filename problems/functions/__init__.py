"""Benchmark functions of real vectors. Each is minimised, and its minimum is 0."""

import functools
from typing import Annotated, Any, ClassVar

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field

from evosoc import operators
from evosoc.core.operators import Evaluation, fitness
from evosoc.core.population import INTEGERS, REALS
from evosoc.core.problem import Problem
from evosoc.core.settings import NonNegativeInt, PositiveInt
from evosoc.errors import SettingError
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes
from evosoc.problems.functions import kernels

_real_vector_fitness = fitness(kind="deterministic", weights=(-1.0,), accepts=(*REALS, *INTEGERS))


def _transform_points(genomes: Genomes, centre: Floats | None, rotation: Floats | None) -> Floats:
    """Return the points relative to the optimum `centre`, multiplied by `rotation`."""
    points = np.ascontiguousarray(genomes, float)
    if centre is None:
        return points
    if points.shape[1] != len(centre):
        raise SettingError(
            f"This problem needs genomes of length={len(centre)}, got {points.shape[1]} genes."
        )
    return points - centre if rotation is None else kernels.rotate_points(points - centre, rotation)


@_real_vector_fitness
def evaluate_sphere(
    genomes: Genomes, rng: Generator, *, centre: Any = None, turn: Any = None
) -> Floats:
    """Return the sphere function, shifted to `centre` and rotated by the matrix `turn`."""
    return kernels.sum_squares(_transform_points(genomes, centre, turn))


@_real_vector_fitness
def evaluate_rosenbrock(
    genomes: Genomes, rng: Generator, *, centre: Any = None, turn: Any = None
) -> Floats:
    """Return the Rosenbrock function, shifted to `centre` and rotated by the matrix `turn`."""
    return kernels.sum_rosenbrock_terms(
        _transform_points(genomes, centre, turn) + (centre is not None)
    )


@_real_vector_fitness
def evaluate_rastrigin(
    genomes: Genomes, rng: Generator, *, centre: Any = None, turn: Any = None
) -> Floats:
    """Return the Rastrigin function, shifted to `centre` and rotated by the matrix `turn`."""
    points = _transform_points(genomes, centre, turn)
    return kernels.sum_squares(points) + 10 * kernels.sum_cosine_terms(points)


@_real_vector_fitness
def evaluate_ackley(
    genomes: Genomes, rng: Generator, *, centre: Any = None, turn: Any = None
) -> Floats:
    """Return the Ackley function, shifted to `centre` and rotated by the matrix `turn`."""
    points = _transform_points(genomes, centre, turn)
    radius = np.sqrt(kernels.sum_squares(points) / points.shape[1])
    # In this form no digits are lost near the optimum.
    mean_cosine_term = kernels.sum_cosine_terms(points) / points.shape[1]
    return np.asarray(-20 * np.expm1(-0.2 * radius) - np.e * np.expm1(-mean_cosine_term))


def format_vector(genome: Any) -> str:
    """Format a real vector with six significant digits."""
    return ", ".join(f"{gene:.6g}" for gene in genome)


@functools.lru_cache(maxsize=4)
def create_rotation_matrix(length: int, instance: int) -> Floats:
    """Return a random orthogonal matrix of shape (length, length), seeded by `instance`."""
    check_memory(40 * length**2, f"A rotation of {length:,} genes")
    basis, triangle = np.linalg.qr(
        np.random.default_rng([instance, 1]).normal(size=(length, length))
    )
    return np.ascontiguousarray(basis * np.sign(np.diag(triangle)))


class BenchmarkFunction(Problem):
    """The base of the real-valued benchmarks, which can be shifted and rotated."""

    objective: ClassVar[Evaluation]
    bounds: ClassVar[tuple[float, float]]
    optimal_gene: ClassVar[float] = 0.0

    length: PositiveInt = 10
    """The number of genes in a genome, which is the dimension of the search space."""
    shifted: bool = False
    """If true, the optimum is moved to a random point, so that a bias to the centre does not
    help."""
    rotated: bool = False
    """If true, the landscape is rotated about its optimum, so that it is not separable."""
    instance: NonNegativeInt = 0
    """The seed of the shift and the rotation, which is independent of the run's seed."""

    def get_optimum(self) -> Floats:
        """Return the point at which the function is 0, with shape (length,)."""
        if not self.shifted:
            return np.full(self.length, self.optimal_gene)
        low, high = self.bounds
        fractions = np.random.default_rng([self.instance, 0]).uniform(0.1, 0.9, self.length)
        return low + (high - low) * fractions

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a real-coded genetic algorithm on this function."""
        check_memory(64 * self.length, f"A genome of {self.length:,} genes")
        transform = {"centre": self.get_optimum()} if self.shifted or self.rotated else {}
        if self.rotated:
            transform["turn"] = create_rotation_matrix(self.length, self.instance)
        toolbox = Toolbox()
        low, high = self.bounds
        toolbox.register(
            "population",
            operators.random_reals,
            length=self.length,
            low=low,
            high=high,
            weights=(-1.0,),
        )
        toolbox.register("select", operators.tournament, size=3)
        toolbox.register("mate", operators.sbx)
        toolbox.register("mutate", operators.polynomial)
        toolbox.register("evaluate", type(self).objective, **transform)
        toolbox.defaults = {"population": 100, "generations": 200, "cxpb": 0.9, "mutpb": 1.0}
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return the genes as text."""
        return format_vector(genome)


class Sphere(BenchmarkFunction):
    """Minimise the sum of squares, which is smooth and unimodal.

    Examples
    --------
    >>> result = evosoc.run(problems.Sphere(length=3), generations=5, seed=1)
    """

    objective = evaluate_sphere
    bounds = (-5.12, 5.12)


class Rosenbrock(BenchmarkFunction):
    """Minimise the Rosenbrock function, whose optimum lies in a narrow, curved valley.

    Examples
    --------
    >>> problems.Rosenbrock(length=2).get_optimum().tolist()
    [1.0, 1.0]
    """

    objective = evaluate_rosenbrock
    bounds = (-5.0, 10.0)
    optimal_gene = 1.0

    length: Annotated[int, Field(ge=2)] = 10
    """The number of genes in a genome, which is the dimension of the search space."""


class Rastrigin(BenchmarkFunction):
    """Minimise the Rastrigin function, which has a regular grid of deep local minima.

    Examples
    --------
    >>> result = evosoc.run(problems.Rastrigin(shifted=True), generations=5, seed=1)
    """

    objective = evaluate_rastrigin
    bounds = (-5.12, 5.12)


class Ackley(BenchmarkFunction):
    """Minimise the Ackley function, which has many shallow local minima around a deep global one.

    Examples
    --------
    >>> result = evosoc.run(problems.Ackley(rotated=True), generations=5, seed=1)
    """

    objective = evaluate_ackley
    bounds = (-32.768, 32.768)
