"""The island model: subpopulations on the nodes of a graph, with periodic migration."""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator

from evosoc.algorithms.base import Algorithm, Metrics, advance_in_rounds
from evosoc.algorithms.genetic import GenerationalGA
from evosoc.algorithms.islands_state import IslandsState, get_slices
from evosoc.algorithms.random_search import RandomSearch
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import BREEDING_SLOTS, AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import BoundedCount, NonNegativeInt, PositiveInt
from evosoc.errors import EvosocError, SettingError
from evosoc.numerics.graphs import Graph, Network, get_network
from evosoc.numerics.types import Floats, Indices

type _Island = tuple[Population, StrategyState]


def _parse_islands(value: Any) -> Any:
    if isinstance(value, str) and not value.isdecimal():
        raise ValueError("Give their number here, and the name of a graph as `links`")
    return Network.from_networkx(value) if hasattr(value, "is_directed") else value


def _slice_population(population: Population, rows: slice) -> Population:
    return Population(population.genomes[rows], population.scores[rows])


def _concatenate_populations(populations: Sequence[Population]) -> Population:
    return Population(
        np.concatenate([population.genomes for population in populations]),
        np.concatenate([population.scores for population in populations]),
    )


def _split_state(state: State) -> list[State]:
    """Return a state for each island. Its population is a view of the whole."""
    nested = IslandsState.from_mapping(state.memory)
    return [
        State(
            _slice_population(state.population, rows), state.best_so_far, state.evaluations, memory
        )
        for rows, memory in zip(nested.slices, nested.memories, strict=True)
    ]


def _merge_islands(islands: list[_Island], round_count: int) -> tuple[Population, IslandsState]:
    populations, memories = zip(*islands, strict=True)
    sizes = list(map(len, populations))
    return _concatenate_populations(populations), IslandsState(memories, sizes, round_count)


def _average_over_islands(metric: Callable[[Any], float], generation: Any) -> float:
    memories = IslandsState.from_mapping(generation.memory).memories
    return float(np.mean([metric(SimpleNamespace(memory=memory)) for memory in memories]))


class Islands(Algorithm):
    """The island model: any algorithm on several subpopulations, which exchange migrants.

    The population lists one island after another, and `memory["sizes"]` has their sizes.

    Examples
    --------
    >>> result = evosoc.run(problems.OneMax(), islands=3, population=31, generations=5, seed=1)
    >>> result.memory["sizes"].tolist()
    [11, 10, 10]
    """

    slots: ClassVar[tuple[str, ...]] = BREEDING_SLOTS

    within: Algorithm = GenerationalGA()
    """The algorithm on each island; by default the problem's."""
    islands: Annotated[BoundedCount | Network, BeforeValidator(_parse_islands)] = 4
    """The number of islands that the population is divided into, or a networkx graph of them."""
    links: Graph = "ring"
    """Their topology, if a number: ring, torus, star, complete, small-world or scale-free."""
    migrants: NonNegativeInt = 1
    """How many copies migrate along each link. They replace the worst, up to half of an island."""
    interval: PositiveInt = 10
    """The number of generations between migrations."""
    emigrants: Literal["best", "random"] = "best"
    """Which individuals are copied."""

    def _get_graph(self) -> Network:
        if isinstance(self.islands, Network):
            return self.islands
        return get_network(self.links, self.islands, "islands")

    def _get_island_sizes(self, size: int) -> list[int]:
        island_count = len(self._get_graph())
        return [(size + offset) // island_count for offset in reversed(range(island_count))]

    @property
    def keeps_best_so_far(self) -> bool:
        """That of `within`."""
        return self.within.keeps_best_so_far

    def get_inner_algorithm(self) -> Algorithm:
        """Return `within`."""
        return self.within

    def get_default_population_size(self) -> int | None:
        """Return the default of `within` for each island."""
        island_size = self.within.get_default_population_size()
        return None if island_size is None else island_size * len(self._get_graph())

    def get_added_metrics(self) -> Metrics:
        """Return the means over the islands of the metrics of `within`."""
        return {
            name: functools.partial(_average_over_islands, metric)
            for name, metric in self.within.get_metrics().items()
        }

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return the sums over the islands."""
        hooks = self.within.get_hooks()
        counts = [
            hooks.get_offspring_counts(part, context) for part in self._get_island_sizes(size)
        ]
        parent_count, child_count = map(sum, zip(*counts, strict=True))
        return parent_count, child_count

    def get_round_count(self, size: int) -> int:
        """Return that of `within` on the smallest island."""
        return self.within.get_round_count(size // len(self._get_graph()))

    def compute_evaluation_bound(self, state: State, context: AlgorithmContext) -> int:
        """Return the sum over the islands."""
        return sum(
            self.within.compute_evaluation_bound(island_state, context)
            for island_state in _split_state(state)
        )

    def migrates_whole_islands(self, size: int) -> bool:
        """Return whether an island is replaced by a better one, in place of receiving migrants.

        That holds where no single individual can be replaced: all children come from one
        centroid, or an island has one individual.
        """
        has_single_individual = size < 2 * len(self._get_graph())
        return bool(self.migrants) and (self.within.samples_from_centroid or has_single_individual)

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require an algorithm that can run on each island's part of the population."""
        within, island_count = self.within, len(self._get_graph())
        if isinstance(within, Islands) or within.is_model_specific or within.detects_convergence:
            raise IncompatibleError(f"{type(within).__name__} cannot run on islands.")
        if isinstance(self.islands, Network) and "links" in self.model_fields_set:
            raise SettingError("islands is a graph already, so links has no effect. Leave it out.")
        if self.migrants and isinstance(within, RandomSearch):
            raise IncompatibleError(
                f"Random search has no use for migrants={self.migrants}. Leave out `islands`."
            )
        if size < island_count:
            raise IncompatibleError(f"A population of {size} cannot fill {island_count} islands.")
        for island_size in set(self._get_island_sizes(size)):
            try:
                within.validate_problem(context, island_size)
            except EvosocError as error:
                raise type(error)(f"On an island of {island_size}: {error}") from None

    def advance_generation(self, state: State, context: AlgorithmContext) -> State:
        """Return the state after all the rounds of a generation."""
        return advance_in_rounds(self, state, context)

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Divide the population, and initialize `within` on each island."""
        hooks = self.within.get_hooks()
        islands = [
            hooks.initialize_state(_slice_population(population, rows), context)
            for rows in get_slices(self._get_island_sizes(len(population)))
        ]
        return _merge_islands(islands, 0)

    def ask(self, state: State, context: AlgorithmContext) -> Offspring[list[Offspring]]:
        """Return the offspring of all islands. Its `ask_context` has those of each."""
        hooks = self.within.get_hooks()
        batches = [hooks.ask(island_state, context) for island_state in _split_state(state)]
        indices = [
            batch.unevaluated_indices + rows.start
            for batch, rows in zip(batches, get_slices(map(len, batches)), strict=True)
        ]
        merged = _concatenate_populations(batches)
        return Offspring(merged.genomes, merged.scores, np.concatenate(indices), batches)

    def _split_offspring(self, offspring: Offspring[list[Offspring]]) -> list[Offspring]:
        """Return each island's rows, with their current genomes and scores."""
        genomes, scores, batches = offspring.genomes, offspring.scores, offspring.ask_context
        if batches is None:
            # The initial population does not come from `ask`.
            return [
                Offspring(genomes[rows], scores[rows], np.arange(rows.stop - rows.start))
                for rows in get_slices(self._get_island_sizes(len(offspring)))
            ]
        return [
            Offspring(genomes[rows], scores[rows], batch.unevaluated_indices, batch.ask_context)
            for batch, rows in zip(batches, get_slices(map(len, batches)), strict=True)
        ]

    def evaluate_offspring(
        self, offspring: Offspring[list[Offspring]], context: AlgorithmContext
    ) -> Floats:
        """Evaluate all islands together, or each separately if the fitness is relative."""
        if context.fitness_type != "relative":
            scores = context.evaluate(offspring)
            # The first scores may show that the fitness is relative after all.
            if context.fitness_type != "relative":  # type: ignore[comparison-overlap]
                return scores
        return np.concatenate(list(map(context.evaluate, self._split_offspring(offspring))))

    def update_state(
        self, state: State, offspring: Offspring[list[Offspring]], context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Update each island, and migrate if that is due."""
        hooks = self.within.get_hooks()
        pairs = zip(_split_state(state), self._split_offspring(offspring), strict=True)
        islands = [hooks.update_state(*pair, context) for pair in pairs]
        round_count = IslandsState.from_mapping(state.memory).round_count + 1
        population, memory = _merge_islands(islands, round_count)
        rounds_per_migration = self.interval * self.get_round_count(len(state.population))
        if not self.migrants or round_count % rounds_per_migration:
            return population, memory
        if self.migrates_whole_islands(len(population)):
            return _merge_islands(self._replace_islands(islands, context), round_count)
        sources = self._plan_migration(population, memory.slices, context)
        return context.gather_individuals(population, sources), memory

    def _replace_islands(self, islands: list[_Island], context: AlgorithmContext) -> list[_Island]:
        """Return for each island a copy of its source, resized to its own size."""
        sources = self._choose_sources([population for population, _ in islands], context)
        replaced: list[_Island] = []
        for (old_population, old_memory), source in zip(islands, sources, strict=True):
            population, memory = islands[source]
            positions = np.arange(len(old_population))
            # Islands may differ in size by one.
            indices = positions % len(population)
            if self.within.has_user_defined_ask and len(old_population) != len(population):
                # It is unknown which of a user's arrays have a row for each individual.
                memory = old_memory
            else:
                resized = {key: memory[key][indices] for key in self.within.per_individual_keys}
                memory = {**memory, **resized}
            replaced.append((context.gather_individuals(population, indices, positions), memory))
        return replaced

    def _choose_sources(
        self, populations: list[Population], context: AlgorithmContext
    ) -> list[int]:
        """For each island, return the one with the best individual among it and its senders."""
        find_best_index, graph = context.objectives.find_best_index, self._get_graph()
        best_scores = np.array(
            [population.scores[find_best_index(population.scores)] for population in populations]
        )
        candidates = [[island] for island in range(len(populations))]
        for island in range(len(populations)):
            for neighbour in graph.get_neighbours(island):
                candidates[neighbour].append(island)
        return [islands[find_best_index(best_scores[islands])] for islands in candidates]

    def _plan_migration(
        self, population: Population, slices: list[slice], context: AlgorithmContext
    ) -> Indices:
        """For each row of the population, return the index of its individual after migration."""
        graph = self._get_graph()
        rankings = [
            rows.start + self.within.argsort_by_fitness(population.scores[rows], context)
            for rows in slices
        ]
        immigrants: list[list[int]] = [[] for _ in rankings]
        for island, ranking in enumerate(rankings):
            for neighbour in graph.get_neighbours(island):
                order = ranking if self.emigrants == "best" else context.rng.permutation(ranking)
                immigrants[neighbour] += order[: self.migrants].tolist()
        sources = np.arange(len(population))
        for ranking, candidates in zip(rankings, immigrants, strict=True):
            accepted = context.rng.permutation(candidates)[: len(ranking) // 2]
            sources[ranking[::-1][: len(accepted)]] = accepted
        return sources
