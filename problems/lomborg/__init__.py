"""Lomborg's society, in which strategies for the dilemma spread by imitation and innovation."""

from typing import Annotated, Any, ClassVar

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.genetic import sample_bernoulli_indices
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.context import EMPTY_INDICES, AlgorithmContext, Offspring
from evosoc.core.operators import fitness
from evosoc.core.population import BITS, Population
from evosoc.core.settings import BoundedCount, Probability
from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.splitmix import RngState, create_rng_state, shuffle_in_place
from evosoc.numerics.types import Floats, Genomes
from evosoc.problems._shared.plotting import PopulationPlotProblem
from evosoc.problems.dilemma import Game, create_profile, lookup_players
from evosoc.problems.dilemma.games import Payoffs
from evosoc.problems.dilemma.players import compute_genome_length, decode_lookup_tables
from evosoc.problems.lomborg import mixture
from evosoc.runner.generation import Generation
from evosoc.runner.result import Result
lazy from evosoc.problems.lomborg.plots import draw_mixture

_GAMES_PER_BATCH = 1024
"""Few enough that the players' lookup tables fit the cache."""


@fitness(kind="relative", weights=(1.0,), accepts=BITS)
def evaluate_random_pairings(genomes: Genomes, rng: Generator, *, model: Lomborg) -> Floats:
    """Return each agent's mean payoff per move, over games with random partners."""
    totals, count = np.zeros(len(genomes)), len(genomes)
    for _ in range(model.games):
        player_indices = _shuffle_players(count, create_rng_state(rng))
        payoffs = np.empty(len(player_indices))
        for start in range(0, len(player_indices), 2 * _GAMES_PER_BATCH):
            players = decode_lookup_tables(
                _gather_genomes(genomes, player_indices[start : start + 2 * _GAMES_PER_BATCH])
            )
            game_count = len(players) // 2
            scores = model.play_pairs(players[:game_count], players[game_count:], rng)
            payoffs[start : start + 2 * game_count] = np.concatenate(scores)
        totals += np.bincount(player_indices[:count], payoffs[:count])
    return np.asarray(totals / (model.games * model.rounds))


@jit_kernel
def _shuffle_players(count: int, rng_state: RngState) -> Genomes:
    """Return a random order. With an odd `count`, one agent plays again, without payoff."""
    player_indices = np.arange(count + count % 2).astype(np.int32)
    shuffle_in_place(rng_state, player_indices[:count])
    player_indices[count:] = player_indices[0]
    return player_indices


@jit_kernel
def _gather_genomes(genomes: Genomes, player_indices: Genomes) -> Genomes:
    """Copy rows gene by gene, so that all cache misses overlap in the first pass."""
    gathered = np.empty((len(player_indices), genomes.shape[1]), np.int8)
    for gene in range(genomes.shape[1]):
        for position in range(len(player_indices)):
            gathered[position, gene] = genomes[np.uint32(player_indices[position]), gene]
    return gathered


class Imitation(Algorithm):
    """Agents copy a random other with a higher payoff, and sometimes mutate the copy.

    The probability of copying is proportional to the difference in payoff. If any difference were
    enough, the noise of a single game would count for as much as a good strategy.
    """

    slots: ClassVar[tuple[str, ...]] = ("mutate",)
    is_model_specific: ClassVar[bool] = True

    model: Lomborg
    """The problem, which holds the rates of imitation and innovation."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require at least two agents."""
        if size < 2:
            raise SettingError(
                f"population must be at least 2 for pairwise games, got population={size}."
            )

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Record the initial frequencies of the strategies."""
        return population, mixture.record_frequencies(
            {}, context.to_array(population), self.model.memory
        )

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the agents after imitation and innovation."""
        scores, rng = state.population.scores[:, 0], context.rng
        observers = sample_bernoulli_indices(len(scores), self.model.imitation, rng)
        role_models = (observers + rng.integers(1, len(scores), len(observers))) % len(scores)
        payoffs = [getattr(self.model, name) for name in Payoffs.model_fields]
        advantages = scores[role_models] - scores[observers]
        copying_positions = np.flatnonzero(
            advantages > rng.random(len(advantages)) * np.ptp(payoffs)
        )
        parent_indices, copiers = np.arange(len(scores)), observers[copying_positions]
        parent_indices[copiers] = role_models[copying_positions]
        innovators = copiers[sample_bernoulli_indices(len(copiers), self.model.innovation, rng)]
        return context.create_offspring(
            state.population, parent_indices, (EMPTY_INDICES, EMPTY_INDICES), innovators
        )

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Replace the population, and record the frequencies of its strategies."""
        return offspring, mixture.record_frequencies(
            state.memory, context.to_array(offspring), self.model.memory
        )


class Lomborg(Game, PopulationPlotProblem):
    """Up to millions play the dilemma with strangers, misread them, and copy who does better.

    Examples
    --------
    >>> model = problems.Lomborg(rounds=10)
    >>> len(model.mix(evosoc.run(model, population=50, generations=2, seed=1)))
    3
    """

    figure_name = "mixture"

    memory: Annotated[int, Field(ge=0, le=3)] = 2
    """The number of past outcomes that a strategy sees."""
    misperception: Probability = 0.01
    """The probability that a player misreads the other's move. Payoffs are unchanged."""
    games: BoundedCount = 1
    """The number of games per agent in a generation."""
    imitation: Probability = 1.0
    """The probability that an agent compares its payoff with another's in a generation."""
    innovation: Probability = 0.01
    """The probability that a copy is mutated."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox, with lookup tables as bit strings."""
        toolbox = Toolbox()
        toolbox.register(
            "population", operators.random_bits, length=compute_genome_length(self.memory)
        )
        toolbox.register("mutate", operators.flip_one)
        toolbox.register("evaluate", evaluate_random_pairings, model=self)
        toolbox.metrics = {
            "strategies": mixture.get_effective_strategy_count,
            "largest": mixture.get_largest_fraction,
        }
        toolbox.defaults = {
            "algorithm": Imitation(model=self),
            "population": 10_000,
            "generations": 200,
            "budget": "generations",
            "metrics": list(toolbox.metrics),
            "outcome": "mean",
            "measure": "payoff per move",
        }
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return a strategy's behaviour as text."""
        return str(create_profile(lookup_players(genome)))

    def mix(self, result: Generation | Result) -> pd.DataFrame:
        """Return the frequency, by generation, of each strategy that was ever in the top ten.

        A frequency is 0 in the generations in which the strategy was not among the top ten.
        """
        return mixture.tabulate_frequencies(result.memory, self.memory)

    def alone(self, result: Generation | Result, seed: int = 0) -> pd.DataFrame:
        """Return the payoffs of the common strategies, in the mixture and among their own kind.

        Parameters
        ----------
        result
            A `Result` or a `Generation` of this problem.
        seed
            The random seed of the games.

        Returns
        -------
        pandas.DataFrame
            The columns are `strategy`, `share`, `in_mix`, `alone`, `invader` (the highest payoff
            of a rare other strategy) and `succeeds`.
        """
        return mixture.tabulate_invasions(self, result.genomes, seed)

    def format_summary(self, result: Result) -> list[str]:
        """Return the mean payoff, and the table of `alone`."""
        table = self.alone(result, result.seed).to_string(index=False, float_format="{:.3f}".format)
        mean = f"Mean {result.measure} in the last generation: {result.record['mean']:.4g}"
        return [mean, "Best: the commonest strategies, by their moves after each history", table]

    def show(self, generation: Generation | Result, figure: Figure) -> None:
        """Draw the frequencies of the strategies over time."""
        draw_mixture(figure, self.mix(generation))
