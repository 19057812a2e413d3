"""Toolboxes with `generate` and `update` slots, under a run's seed and checkpoints."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar

from deap import cma

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.deap_cma import export_strategy, restore_strategy, update_strategy
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.individuals import ObjectFallbackRequired
from evosoc.core.partials import unwrap_partial
from evosoc.core.population import Population, create_object_array
from evosoc.core.serialization import NotStorableError


class GenerateUpdate(Algorithm):
    """DEAP's eaGenerateUpdate. A run works on its own copy of the strategy.

    The memory is the exported state of a `cma.Strategy`. For any other strategy it holds deep
    copies of both functions as "slots", and cannot be stored.
    """

    is_model_specific: ClassVar[bool] = True

    generate: Callable[..., Any]
    """Returns a list of new individuals."""
    update: Callable[..., Any]
    """Takes those individuals after their evaluation."""

    @staticmethod
    def supports(toolbox: object) -> bool:
        """Return whether `toolbox` has `generate` and `update`, and no `select`."""
        return getattr(toolbox, "select", None) is None and all(
            callable(getattr(toolbox, slot, None)) for slot in ("generate", "update")
        )

    def _find_cma_strategy(self) -> cma.Strategy | None:
        owner, update_owner = (
            getattr(unwrap_partial(function)[0], "__self__", None)
            for function in (self.generate, self.update)
        )
        return owner if owner is update_owner and type(owner) is cma.Strategy else None

    def validate_storable(self) -> None:
        """Raise `NotStorableError` unless the strategy is DEAP's `cma.Strategy`."""
        if self._find_cma_strategy() is None:
            raise NotStorableError(
                "Of the toolboxes with generate and update, only those on DEAP's cma.Strategy can "
                "be stored as plain data. Leave out `out`."
            )

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Reject constraints."""
        if context.objectives.is_constrained:
            raise IncompatibleError(
                "`update` would ignore the constraints. Register a population, and use "
                "algorithm='cma'."
            )

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Copy the strategy, and update it with the initial population."""
        if strategy := self._find_cma_strategy():
            memory = export_strategy(strategy)
        else:
            memory = {"slots": copy.deepcopy((self.generate, self.update))}
        return population, _update_memory(memory, population, context)

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the individuals from `generate`."""
        if context.uses_arrays:
            raise ObjectFallbackRequired
        if "slots" in state.memory:
            generate, _ = state.memory["slots"]
            individuals = generate()
        else:
            _, arguments, keywords = unwrap_partial(self.generate)
            individuals = restore_strategy(state.memory).generate(*arguments, **keywords)
        return context.wrap_genomes(create_object_array(list(individuals)))

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Pass the evaluated individuals to `update`."""
        return offspring, _update_memory(state.memory, offspring, context)


def _update_memory(
    memory: StrategyState, population: Population, context: AlgorithmContext
) -> StrategyState:
    individuals = (
        context.to_individuals(population) if context.uses_arrays else population.genomes.tolist()
    )
    if "slots" in memory:
        _, update = memory["slots"]
        update(individuals)
        return memory
    strategy = restore_strategy(memory)
    # Long after convergence, rounding errors break the covariance. The last valid one is kept.
    return export_strategy(strategy) if update_strategy(strategy, individuals) else memory
