"""DEAP fitness classes that compare in their own way, also by attributes that `evaluate` sets."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from deap import base, tools

from evosoc.core.serialization import get_fitness_attributes
from evosoc.numerics.types import Floats, Indices

# ConstrainedFitness counts a violation only while it has no values, so never in a run.
_STOCK_CLASSES = (base.Fitness, base.ConstrainedFitness, object)


def overrides_any(fitness_class: type | None, method_names: Iterable[str]) -> bool:
    """Return whether a subclass of DEAP's fitness defines one of the methods."""
    ancestors = () if fitness_class is None else fitness_class.__mro__
    return any(
        name in vars(ancestor)
        for name in method_names
        for ancestor in ancestors
        if ancestor not in _STOCK_CLASSES
    )


class CustomFitness:
    """Ranks rows of scores with a user's fitness class.

    The last column of the scores is an index into `attribute_table`, so that a fitness's attributes
    follow its values through selection, migration and checkpoints.

    Attributes
    ----------
    attribute_table : list[dict]
        The sets of attributes that have been seen. The first is empty.
    """

    def __init__(self, fitness_class: type) -> None:
        self._fitness_class = fitness_class
        self.attribute_table: list[Mapping[str, Any]] = [{}]
        self._indices: dict[Any, int] = {(): 0}

    def add_attributes(self, attributes: Mapping[str, Any]) -> int:
        """Return the index of `attributes` in the table, where they are added if they are new."""
        try:
            index = self._indices.setdefault(tuple(attributes.items()), len(self.attribute_table))
        except TypeError:
            index = len(self.attribute_table)
        if index == len(self.attribute_table):
            self.attribute_table.append(attributes)
        return index

    def index_attributes(self, individuals: Iterable[Any]) -> list[int]:
        """Return the table index of the attributes of each individual's fitness."""
        return [
            self.add_attributes(get_fitness_attributes(individual.fitness))
            for individual in individuals
        ]

    def _create_fitnesses(self, scores: Floats) -> list[Any]:
        fitnesses = [self._fitness_class() for _ in scores]
        for fitness, (*values, index) in zip(fitnesses, scores.tolist(), strict=True):
            vars(fitness).update(self.attribute_table[int(index)])
            fitness.values = tuple(values)
        return fitnesses

    def compute_ranks(self, scores: Floats) -> Floats:
        """Return each row's rank under the class's `<`. Larger is better."""
        fitnesses = self._create_fitnesses(scores)
        order = sorted(range(len(scores)), key=fitnesses.__getitem__)
        ranks = np.zeros(len(scores))
        for lower, higher in itertools.pairwise(order):
            ranks[higher] = ranks[lower] + (fitnesses[lower] < fitnesses[higher])
        return ranks

    def compute_fronts(self, scores: Floats) -> Indices:
        """Return each row's front under the class's `dominates`, from 0."""
        members = list(itertools.starmap(_Member, enumerate(self._create_fitnesses(scores))))
        fronts = np.zeros(len(scores), np.intp)
        for number, front in enumerate(tools.sortNondominated(members, len(members))):
            fronts[[member.index for member in front]] = number
        return fronts


class _Member:
    """A row that is its own `fitness`, hashed by identity: DEAP would merge equal values."""

    def __init__(self, index: int, fitness: Any) -> None:
        self.index, self._fitness = index, fitness

    @property
    def fitness(self) -> _Member:
        return self

    def dominates(self, other: _Member) -> bool:
        return bool(self._fitness.dominates(other._fitness))
