"""`Generation`, a read-only view of one generation of a run."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from evosoc.algorithms.state import State
from evosoc.core.individuals import to_genome_array
from evosoc.core.pareto import compute_hypervolume
from evosoc.core.population import Population, get_read_only_view, widen_integers
from evosoc.engine.context import Engine
from evosoc.numerics.types import Floats, Genomes

type Metric = Callable[[Generation], float]


class Generation:
    """One generation of a run. Modifying what it returns never changes the run.

    `evolve` yields generations, and each metric receives one. Users do not construct them.

    Attributes
    ----------
    number, generation : int
        The number of the generation. That of the initial population is 0.
    evaluations : int
        The number of evaluations up to the end of this generation.
    record : dict
        Its row of the history. It is empty for a metric, which is part of that row.

    Examples
    --------
    >>> generation = next(evosoc.evolve(problems.OneMax(length=8), population=5, seed=1))
    >>> generation.number, generation.genomes.shape, generation.scores.shape
    (0, (5, 8), (5,))
    """

    def __init__(
        self, number: int, state: State, engine: Engine, *, keeps_dtype: bool = False
    ) -> None:
        # `keeps_dtype` is for built-in metrics, which accept narrow integer genes. The engine is
        # not kept, since it refers to the user's functions, which may not be picklable.
        self.number = self.generation = number
        self.evaluations = state.evaluations
        self.record: dict[str, float] = {}
        self._keeps_dtype = keeps_dtype
        self._members, self._memory = state.population, state.memory
        self._best_member = state.get_best(engine)
        self._objectives = engine.objectives
        self._to_individuals = engine.converter

    @cached_property
    def genomes(self) -> Genomes:
        """The genomes, with shape (n, genes), or (n,) objects if they do not fit such an array."""
        genomes = self._members.genomes
        genomes = to_genome_array(self.population) if genomes.dtype == object else genomes
        return get_read_only_view(genomes if self._keeps_dtype else widen_integers(genomes))

    @property
    def scores(self) -> Floats:
        """The unweighted fitness values, with shape (n,), or (n, objectives) for several."""
        scores, objective_count = self._members.scores, self._objectives.count
        return get_read_only_view(
            scores[:, 0] if objective_count == 1 else scores[:, :objective_count]
        )

    @property
    def violations(self) -> Floats:
        """The constraint violation of each member, with shape (n,). It is 0 if feasible."""
        return self._objectives.get_violations(self._members.scores)

    @property
    def violation(self) -> float:
        """The constraint violation of `best`. If it is positive, `best_fitness` is infinite."""
        return float(self._objectives.get_violations(self._best_member.scores)[0])

    @property
    def memory(self) -> dict[str, Any]:
        """The algorithm's state besides the population, such as step sizes or beliefs."""
        return {
            name: get_read_only_view(value) if isinstance(value, np.ndarray) else value
            for name, value in self._memory.items()
        }

    @cached_property
    def _front_members(self) -> Population:
        objectives = self._objectives
        members = self._members.take(np.flatnonzero(self.violations == 0))
        if len(members):
            members = members.take(np.flatnonzero(objectives.compute_fronts(members.scores) == 0))
        scores, indices = np.unique(
            members.scores[:, : objectives.count], axis=0, return_index=True
        )
        return Population(members.genomes[indices], scores)

    @property
    def front(self) -> list[Any]:
        """The Pareto front: one feasible, non-dominated individual for each distinct score."""
        return self._to_individuals(self._front_members)

    @property
    def front_scores(self) -> Floats:
        """The scores of `front`, in ascending order, with shape (len(front), objectives)."""
        return get_read_only_view(self._front_members.scores)

    def hypervolume(self, reference: Sequence[float]) -> float:
        """Compute the volume that the Pareto front dominates.

        Parameters
        ----------
        reference
            The reference point: the worst score of interest for each objective.
        """
        objectives = self._objectives
        if objectives.has_custom_dominance:
            scores = self._front_members.scores
        else:
            scores = objectives.get_reported_scores(self._members.scores)
        return compute_hypervolume(scores, objectives.signs, reference)

    @cached_property
    def population(self) -> list[Any]:
        """The members as DEAP individuals, with their fitness set."""
        return self._to_individuals(self._members)

    @cached_property
    def best(self) -> Any:
        """The best individual so far; under noisy or relative fitness, of this generation."""
        return self._to_individuals(self._best_member)[0]

    @property
    def best_fitness(self) -> float | tuple[float, ...]:
        """The score of `best`: a number, or a tuple for several objectives."""
        return self._objectives.to_user_score(self._best_member.scores[0])

    def __getstate__(self) -> dict[str, Any]:
        # A toolbox's `clone` may be a lambda, and a deep copy does the same for picklable genomes.
        converter = dataclasses.replace(self._to_individuals, user_clone=None)
        return vars(self) | {"_to_individuals": converter}

    def __repr__(self) -> str:
        return f"<Generation {self.number}: best fitness {self.best_fitness}>"
