"""Runs the `mate`, `mutate` and `improve` slots."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, override

import numpy as np
from numpy.random import Generator

from evosoc.adapter import per_individual, validation
from evosoc.adapter.bounds import RunBounds
from evosoc.adapter.slots import Slot
from evosoc.adapter.typed_crossover import order_gp_types
from evosoc.core.individuals import write_genes
from evosoc.core.operators import Variation
from evosoc.core.operators.variation import ACTIVE_BOUNDS
from evosoc.core.population import Population, get_read_only_view
from evosoc.engine.conversion import get_genome_array
from evosoc.numerics.types import Genomes, Indices
from evosoc.operators.reals.space import clip_to_bounds

VARIATION_SLOTS = ("mate", "mutate", "improve")
"""The slots that modify genomes."""


class Variator(ABC):
    """Applies variation operators in place, and clips their results to the run's bounds.

    Attributes
    ----------
    slots : dict of Slot
        The variation slots, as they run in this storage format.
    """

    def __init__(self, slots: Mapping[str, Slot], bounds: RunBounds, rng: Generator) -> None:
        self.slots = {name: slots[name] for name in VARIATION_SLOTS if name in slots}
        self._bounds = bounds.real_genes
        self._operator_bounds = bounds.operator_defaults
        self._rng = rng

    @abstractmethod
    def apply(
        self, slot: Slot, genomes: Genomes, indices: Sequence[Indices], source: Population
    ) -> None:
        """Run a slot on rows of `genomes`.

        Parameters
        ----------
        slot
            One of `slots`.
        genomes
            Writable copies of members of `source`.
        indices
            One index array for each parent that the operator takes, all of equal length.
        source
            The population, for operators that read it.
        """


def _add_population(slot: Slot, source: Population) -> Mapping[str, Any]:
    return {**slot.settings, "population": get_read_only_view(get_genome_array(source.genomes))}


class ArrayVariator(Variator):
    """Variation of a typed array. Every slot has a whole-population operator."""

    @override
    def apply(
        self, slot: Slot, genomes: Genomes, indices: Sequence[Indices], source: Population
    ) -> None:
        operator: Variation = slot.operator  # type: ignore[assignment]
        settings = _add_population(slot, source) if operator.needs_population else slot.settings
        bounds = self._bounds
        if operator.is_builtin:
            operator.vary(genomes, indices, self._rng, settings)
            needs_clipping = bounds and not bounds.items() <= settings.items()
        else:
            with ACTIVE_BOUNDS.set(self._operator_bounds):
                operator.vary(genomes, indices, self._rng, settings)
            needs_clipping = bounds
        if needs_clipping:
            clip_to_bounds(genomes, np.concatenate(indices), **bounds)


class ObjectVariator(Variator):
    """Variation of individuals like `example`. DEAP's operators run as they are written."""

    def __init__(
        self, slots: Mapping[str, Slot], bounds: RunBounds, rng: Generator, example: Any
    ) -> None:
        super().__init__(slots, bounds, rng)
        self._calls = {
            name: validation.wrap_for_numpy(slot, example)
            for name, slot in self.slots.items()
            if slot.path != "evosoc"
        }
        self.slots |= {name: slots[name].bind_operator(None, {}) for name in self._calls}

    @override
    def apply(
        self, slot: Slot, genomes: Genomes, indices: Sequence[Indices], source: Population
    ) -> None:
        operator = slot.operator
        with ACTIVE_BOUNDS.set(self._operator_bounds):
            if isinstance(operator, Variation):
                needs_population = operator.needs_population
                settings = _add_population(slot, source) if needs_population else slot.settings
                parents = [genomes[parent_indices].tolist() for parent_indices in indices]
                operator.vary_individuals(parents, self._rng, settings)
            else:
                with order_gp_types():
                    per_individual.apply_variation(slot, self._calls[slot.name], genomes, indices)
        children = genomes[np.concatenate(indices)].tolist()
        for child in children:
            child.fitness.wvalues = ()
        if self._bounds:
            vectors = np.array(children, float)
            clip_to_bounds(vectors, np.arange(len(children)), **self._bounds)
            write_genes(children, vectors)
