"""Zitzler, Deb and Thiele's problems with two objectives, both minimised."""

from typing import Annotated, Any, ClassVar

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field

from evosoc import operators
from evosoc.core.operators import fitness
from evosoc.core.population import REALS
from evosoc.core.problem import Problem
from evosoc.core.settings import NonNegativeInt
from evosoc.errors import SettingError, format_value
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes
from evosoc.problems.functions import create_rotation_matrix, format_vector
from evosoc.problems.functions.kernels import rotate_points

GeneCount = Annotated[int, Field(ge=2)]


@fitness(kind="deterministic", weights=(-1.0, -1.0), accepts=REALS)
def evaluate_zdt(
    genomes: Genomes, rng: Generator, *, number: int, centre: Any = None, turn: Any = None
) -> Floats:
    """Return both objectives of ZDT problem `number`, with shape (genomes, 2).

    The first gene is the position along the Pareto front. The others determine the distance from
    it, after a shift to `centre` and a rotation by the matrix `turn`.
    """
    points = np.ascontiguousarray(genomes, float)
    if centre is not None:
        if points.shape[1] != len(centre) + 1:
            raise SettingError(
                f"This problem needs genomes of length={len(centre) + 1}, "
                f"got {points.shape[1]} genes."
            )
        distance_genes = points[:, 1:] - centre
        points = np.column_stack(
            [points[:, 0], distance_genes if turn is None else rotate_points(distance_genes, turn)]
        )
    scores = _compute_objectives(points, number)
    if len(scores) < len(points):
        raise SettingError(
            "ZDT needs two or more genes, the first from 0 to 1, but got "
            f"{format_value(genomes[len(scores)])}."
        )
    return scores


@jit_kernel
def _compute_objectives(points: Floats, number: int) -> Floats:
    """Return the objectives of the rows before the first that is outside the domain."""
    scores = np.empty((len(points), 2))
    for row in range(len(points)):
        if points.shape[1] < 2 or not 0 <= points[row, 0] <= 1:
            return scores[:row]
        first_objective, total = points[row, 0], 0.0
        for gene in points[row, 1:]:
            total += gene**2 + 10 - 10 * np.cos(4 * np.pi * gene) if number == 4 else abs(gene)
        mean = total / (points.shape[1] - 1)
        distance = 1 + (total if number == 4 else 9 * mean**0.25 if number == 6 else 9 * mean)
        if number == 6:
            first_objective = (
                1 - np.exp(-4 * first_objective) * np.sin(6 * np.pi * first_objective) ** 6
            )
        ratio = first_objective / distance
        shape = 1 - ratio**2 if number in (2, 6) else 1 - np.sqrt(ratio)
        if number == 3:
            shape -= ratio * np.sin(10 * np.pi * first_objective)
        scores[row, 0], scores[row, 1] = first_objective, distance * shape
    return scores


class ZDT(Problem):
    """The base of the ZDT benchmarks, which have two minimised objectives."""

    number: ClassVar[int]
    gene_bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    """The bounds of all genes but the first."""

    length: GeneCount = 30
    """The number of genes in a genome."""
    shifted: bool = False
    """If true, the optimum of each gene but the first is moved. The Pareto front stays the same."""
    rotated: bool = False
    """If true, all genes but the first are rotated about their optimum, so that they interact."""
    instance: NonNegativeInt = 0
    """The seed of the shift and the rotation, which is independent of the run's seed."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox of NSGA-II on this problem."""
        check_memory(200 * self.length, f"A genome of {self.length:,} genes")
        (low, high), distance_gene_count = self.gene_bounds, self.length - 1
        fractions = np.random.default_rng([self.instance, 0]).uniform(0.1, 0.9, distance_gene_count)
        transform = {}
        if self.shifted or self.rotated:
            transform["centre"] = (low + (high - low) * fractions) * self.shifted
        if self.rotated:
            transform["turn"] = create_rotation_matrix(distance_gene_count, self.instance)
        toolbox = Toolbox()
        bounds: Any = (
            {"low": low, "high": high}
            if self.gene_bounds == (0, 1)
            else {
                "low": (0.0, *[low] * distance_gene_count),
                "high": (1.0, *[high] * distance_gene_count),
            }
        )
        toolbox.register(
            "population",
            operators.random_reals,
            length=self.length,
            weights=evaluate_zdt.weights,
            **bounds,
        )
        toolbox.register("select", operators.nsga2)
        toolbox.register("mate", operators.sbx)
        toolbox.register("mutate", operators.polynomial)
        toolbox.register("evaluate", evaluate_zdt, number=self.number, **transform)
        toolbox.defaults = {
            "algorithm": "nsga2",
            "population": 100,
            "generations": 250,
            "reference": (1.1, 1.1),
        }
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return the genes as text."""
        return format_vector(genome)


class ZDT1(ZDT):
    """Minimise two objectives whose Pareto front is convex.

    Examples
    --------
    >>> result = evosoc.run(problems.ZDT1(), generations=5, seed=1)
    >>> result.front_scores.shape[1]
    2
    """

    number = 1


class ZDT2(ZDT):
    """Minimise two objectives whose Pareto front is concave."""

    number = 2


class ZDT3(ZDT):
    """Minimise two objectives whose Pareto front has five disconnected parts."""

    number = 3


class ZDT4(ZDT):
    """Minimise two objectives that have many local Pareto fronts."""

    number = 4
    gene_bounds = (-5.0, 5.0)

    length: GeneCount = 10
    """The number of genes in a genome."""


class ZDT6(ZDT):
    """Minimise two objectives whose solutions become sparse towards the Pareto front."""

    number = 6

    length: GeneCount = 10
    """The number of genes in a genome."""
