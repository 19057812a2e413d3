"""Nagata and Kobayashi's genetic algorithm for tours, restarted with larger populations."""

from typing import ClassVar

import numpy as np
from numpy.random import Generator

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import PositiveInt
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.tours.assembly import apply_edge_assembly
from evosoc.operators.tours.distances import Distances
from evosoc.operators.tours.repair import get_repair_work, repair_tours
from evosoc.operators.tours.variation import count_closed_roads, improve_tours, tour_length

# A generation is kept to a fraction of a second, so that a time limit is met.
_LOCAL_SEARCH_CITIES_PER_GENERATION = 200_000
_CROSSOVER_CITIES_PER_GENERATION = 1_000_000
_REPAIR_WORK_PER_GENERATION = 50_000_000
_MAX_SWEEPS_PER_GENERATION = 5
_MAX_STALL_SWEEPS = 20
"""The number of sweeps without a shorter tour that ends a stage."""
_MAX_GENES = 20_000_000
_MAX_EPOCH_WORK = 1.2e10
"""Tours times cities squared, which is about 20 s. A run with no budget starts no larger epoch."""
_DEFAULT_POPULATION_SIZE = 30
_NEIGHBOUR_COUNT = 10
_SINGLE_CYCLE_STAGE, _BLOCK_STAGE = 1, 2


class EdgeAssembly(Algorithm):
    """Edge assembly crossover (EAX) for `tsp`. It starts small, to find a good tour early.

    In each epoch, new tours are improved by local search, and crossed until none improves: first
    by single cycles, and then, with the best tour so far among them, by blocks of cycles. The next
    epoch has twice as many tours.

    The memory holds the "epoch", the "stage", the number of tours that local search has
    "shortened", and the number of "idle" sweeps since the last improvement.
    """

    detects_convergence: ClassVar[bool] = True

    children: PositiveInt = 30
    """How many children a pair has, of which one may replace the first parent."""
    largest: PositiveInt = 240
    """The maximum population size. A run with no budget ends after the epoch of that size."""

    def get_default_population_size(self) -> int:
        """Return the size of the first epoch."""
        return min(_DEFAULT_POPULATION_SIZE, self.largest)

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require tour length as the fitness, and no constraints other than closed roads."""
        if context.find_operator_settings("evaluate", tour_length) is None:
            raise IncompatibleError(
                "algorithm='eax' minimises tour length, so it runs only on the problem tsp."
            )
        if size < 2:
            raise IncompatibleError(
                f"algorithm='eax' needs two or more tours, got population={size}."
            )
        has_closed_roads = context.find_operator_settings("constraints", count_closed_roads)
        if context.objectives.is_constrained and not has_closed_roads:
            raise IncompatibleError(
                "algorithm='eax' takes no constraints. For those, set algorithm='simple'."
            )

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Start the first epoch."""
        return population, _create_epoch_memory(1)

    def _get_next_epoch_size(self, tours: Genomes) -> int:
        size, city_count = tours.shape
        return int(max(size, min(2 * size, self.largest, _MAX_GENES // city_count)))

    def has_converged(self, state: State) -> bool:
        """Return whether the last affordable epoch has ended."""
        tours, memory = state.population.genomes, state.memory
        if memory["stage"] == _SINGLE_CYCLE_STAGE or memory["idle"] < _MAX_STALL_SWEEPS:
            return False
        size = self._get_next_epoch_size(tours)
        return bool(size == len(tours) or size * tours.shape[1] ** 2 > _MAX_EPOCH_WORK)

    def compute_evaluation_bound(self, state: State, context: AlgorithmContext) -> int:
        """Return the size of the next epoch, which may start now."""
        return self._get_next_epoch_size(state.population.genomes)

    def ask(self, state: State, context: AlgorithmContext) -> Offspring[StrategyState]:
        """Return the next population. Its `ask_context` is the next memory."""
        settings = context.find_operator_settings("evaluate", tour_length)
        assert settings is not None
        distances: Distances = settings["distances"]
        tours = distances.validate_tours(state.population.genomes, "eax").copy()
        memory, size = dict(state.memory), len(tours)
        if memory["shortened"] < size:
            changed = np.arange(memory["shortened"], size)[: _get_batch_size(distances)]
            tours[changed] = _improve_tours(tours[changed], distances, context.rng)
            memory["shortened"] += len(changed)
        elif memory["idle"] < _MAX_STALL_SWEEPS:
            changed, memory["idle"] = self._cross_tours(tours, state, distances, context.rng)
        elif memory["stage"] == _SINGLE_CYCLE_STAGE:
            changed = _get_search_lengths(state, distances).argmax(keepdims=True)
            tours[changed] = state.best_so_far.genomes
            memory |= {"stage": _BLOCK_STAGE, "idle": 0}
        else:
            offspring = context.sample_offspring(self._get_next_epoch_size(tours))
            offspring.ask_context = _create_epoch_memory(memory["epoch"] + 1)
            return offspring
        genomes = tours.astype(state.population.genomes.dtype, copy=False)
        return Offspring(genomes, state.population.scores.copy(), changed, memory)

    def _cross_tours(
        self, tours: Genomes, state: State, distances: Distances, rng: Generator
    ) -> tuple[Indices, int]:
        """Improve `tours` in place. Return the changed indices and the new stall count."""
        sweep_count = min(
            max(_CROSSOVER_CITIES_PER_GENERATION // tours.size, 1), _MAX_SWEEPS_PER_GENERATION
        )
        orders = rng.permuted(np.tile(np.arange(len(tours)), (sweep_count, 1)), axis=1)
        pairs = np.column_stack([orders.ravel(), np.roll(orders, 1, axis=1).ravel()])
        lengths = _get_search_lengths(state, distances)
        uses_blocks = state.memory["stage"] == _BLOCK_STAGE
        gains = apply_edge_assembly(tours, pairs, distances, self.children, uses_blocks, rng)
        has_improved = (lengths - gains).min() < lengths.min() * (1 - 1e-10)
        return np.flatnonzero(gains), 0 if has_improved else state.memory["idle"] + sweep_count

    def update_state(
        self, state: State, offspring: Offspring[StrategyState], context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Adopt the population and the memory from `ask`."""
        return offspring, offspring.ask_context


def _create_epoch_memory(epoch: int) -> StrategyState:
    return {"epoch": epoch, "shortened": 0, "stage": _SINGLE_CYCLE_STAGE, "idle": 0}


def _get_batch_size(distances: Distances) -> int:
    """Return how many tours `_improve_tours` takes in one generation."""
    batch_size = _LOCAL_SEARCH_CITIES_PER_GENERATION // len(distances)
    if distances.has_closed_roads:
        batch_size = _REPAIR_WORK_PER_GENERATION // get_repair_work(len(distances))
    return max(1, batch_size)


def _improve_tours(tours: Genomes, distances: Distances, rng: Generator) -> Genomes:
    tours = improve_tours(tours, distances, True, len(distances), _NEIGHBOUR_COUNT, rng)
    if distances.has_closed_roads:
        repair_tours(tours, distances, rng)
        tours = improve_tours(tours, distances, True, len(distances), _NEIGHBOUR_COUNT, rng)
    return tours


def _get_search_lengths(state: State, distances: Distances) -> Floats:
    """Return the population's tour lengths, with a finite penalty for each closed road."""
    if distances.has_closed_roads:
        return distances.penalized.compute_tour_lengths(
            distances.validate_tours(state.population.genomes, "eax")
        )
    return state.population.scores[:, 0]
