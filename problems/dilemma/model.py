"""Axelrod's experiment: strategies that evolve by playing each other."""

import functools
from typing import Annotated, Any, Literal

from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field, field_validator
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.core.game import Seat
from evosoc.core.operators import Evaluation
from evosoc.core.population import BITS
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.machines.variation import StateCount
from evosoc.operators.trees import Formula
from evosoc.problems._shared.networks import create_weight_toolbox
from evosoc.problems._shared.plotting import GenomePlotProblem
from evosoc.problems._shared.trees import create_tree_toolbox
from evosoc.problems.dilemma.classics import CLASSICS, classics
from evosoc.problems.dilemma.games import Game
from evosoc.problems.dilemma.interactive import create_seat
from evosoc.problems.dilemma.players import (
    MAX_MEMORY,
    Players,
    compute_genome_length,
    decode_lookup_tables,
    lookup_players,
)
from evosoc.problems.dilemma.profile import create_profile, play_against_classics
from evosoc.problems.dilemma.representations import (
    as_machine,
    create_primitive_set,
    create_strategy_network,
    machine_players,
    network_players,
    tree_players,
)
from evosoc.runner.generation import Generation
lazy from evosoc.problems.dilemma.plots import draw_games

Representation = Literal["table", "machine", "tree", "network"]


def evaluate_strategies(genomes: Genomes, rng: Generator, *, problem: Axelrod) -> Floats:
    """Return each strategy's mean score per game against the opponents of `problem`."""
    is_lookup_table = problem.representation == "table"
    players = decode_lookup_tables(genomes) if is_lookup_table else problem.players(genomes)
    if problem.opponents == "panel":
        return problem.against(players, classics(*problem.panel), rng)
    return problem.play_round_robin(players, rng, problem.self_play)


class Axelrod(Game, GenomePlotProblem):
    """Co-evolve strategies for the iterated prisoner's dilemma, as in Gilbert and Troitzsch.

    Examples
    --------
    >>> problem = problems.Axelrod(noise=0.01)
    >>> result = evosoc.run(problem, generations=5, seed=1)
    >>> description = problem.describe(result.best)
    """

    representation: Representation = "table"
    """The encoding of a strategy: a lookup table, a finite-state machine, a GP tree or a neural
    network. Each has its own default crossover and mutation."""
    max_states: StateCount = 8
    """The maximum number of states of a finite-state machine, which does not use `memory`."""
    memory: Annotated[int, Field(ge=0, le=MAX_MEMORY)] = 3
    """The number of past rounds that a strategy observes."""
    opponents: Literal["population", "panel"] = "population"
    """A strategy plays either the rest of the population, or a fixed panel of classic
    strategies."""
    panel: tuple[str, ...] = ()
    """The names of the classic strategies on the panel. The default is all of them."""
    self_play: bool = False
    """If true, each strategy also plays a copy of itself in the round robin."""

    @field_validator("panel", mode="before")
    @classmethod
    def _parse_panel(cls, names: Any) -> tuple[str, ...]:
        panel = tuple(names.split(",") if isinstance(names, str) else map(str, names))
        classics(*panel)
        return panel

    def players(self, genomes: Any) -> Players:
        """Decode one individual, or an array of genomes, as `Players`."""
        if self.representation == "table":
            return lookup_players(genomes)
        if self.representation == "machine":
            return machine_players(genomes)
        create_players = tree_players if self.representation == "tree" else network_players
        return create_players(genomes, self.memory)

    def _create_variation_toolbox(self) -> Toolbox:
        toolbox = Toolbox()
        if self.representation == "table":
            toolbox.register(
                "population", operators.random_bits, length=compute_genome_length(self.memory)
            )
            toolbox.register("mate", operators.one_point)
            toolbox.register("mutate", operators.flip_one, chance=0.5)
        elif self.representation == "machine":
            toolbox.register("population", operators.random_machines, max_states=self.max_states)
            toolbox.register("mate", operators.state_crossover)
            toolbox.register("mutate", operators.machine_mutation)
        elif self.memory == 0:
            raise SettingError(
                f"representation={self.representation!r} requires memory >= 1, got memory=0."
            )
        elif self.representation == "tree":
            return create_tree_toolbox(create_primitive_set(self.memory), 6, 64, weights=(1.0,))
        else:
            return create_weight_toolbox(create_strategy_network(self.memory), (1.0,))
        return toolbox

    def toolbox(self) -> Toolbox:
        """Create the toolbox of the textbook's genetic algorithm for `representation`."""
        panel_fitness_type = "noisy" if self.is_stochastic else "deterministic"
        fitness_type: Any = "relative" if self.opponents == "population" else panel_fitness_type
        is_lookup_table = self.representation == "table"
        toolbox = self._create_variation_toolbox()
        evaluate = Evaluation(
            evaluate_strategies,
            fitness_type,
            (1.0,),
            BITS if is_lookup_table else None,
            size_independent=True,
        )
        toolbox.register("evaluate", evaluate, problem=self)
        toolbox.register("select", operators.tournament, size=2)
        toolbox.defaults = {
            "algorithm": "textbook",
            "population": 20,
            "generations": 50,
            "cxpb": 0.6,
            # The listing mutates half of the offspring. For a table, `flip_one` draws that half.
            "mutpb": 1.0 if is_lookup_table else 0.5,
        }
        noise_free_problem = self.replace(noise=0, misperception=0)
        toolbox.metrics = {
            "panel": functools.partial(compute_panel_score, noise_free_problem),
            "cooperation": functools.partial(compute_cooperation_rate, noise_free_problem),
        }
        toolbox.defaults["benefits"] = ["panel"]
        if fitness_type == "relative":
            toolbox.defaults["outcome"] = "panel"
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return the strategy's behavioural profile as text."""
        return str(create_profile(self.players(genome)))

    def seat(self, generation: Any, rng: Generator) -> Seat:
        """Create a game against the best strategy of `generation`."""
        return create_seat(self, self.players(generation.best), rng)

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw a machine or a tree, or else the strategy's games against the classics."""
        if self.representation == "machine":
            as_machine(self.players(genome)).draw(figure)
        elif self.representation == "tree":
            Formula(genome, create_primitive_set(self.memory)).simplified().draw(figure)
        else:
            draw_games(figure, list(CLASSICS), play_against_classics(self.players(genome)))


def compute_panel_score(problem: Axelrod, generation: Generation) -> float:
    """Return the population's mean score per game against the panel, which is a fixed baseline."""
    players = problem.players(generation.genomes)
    return float(problem.against(players, classics(*problem.panel)).mean())


def compute_cooperation_rate(problem: Axelrod, generation: Generation) -> float:
    """Return the fraction of cooperative moves in a noise-free round robin of the population."""
    players = problem.players(generation.genomes)
    return float(
        problem.create_cooperation_game().play_round_robin(players, None, len(players) == 1).mean()
    )


class Fogel(Axelrod):
    """Co-evolve finite-state machines for the prisoner's dilemma by evolutionary programming.

    Examples
    --------
    >>> result = evosoc.run(problems.Fogel(), generations=2, seed=1)
    """

    representation: Representation = "machine"
    """The encoding of a strategy: a lookup table, a finite-state machine, a GP tree or a neural
    network. Each has its own default crossover and mutation."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox of evolutionary programming for `representation`."""
        toolbox = super().toolbox()
        toolbox.defaults |= {"algorithm": "programming", "population": 50, "generations": 200}
        return toolbox


class Axelrod1987(Axelrod):
    """Reconstruct Axelrod's 1987 experiment, with self-play and selection by standard deviations.

    Examples
    --------
    >>> result = evosoc.run(problems.Axelrod1987(), generations=5, seed=1)
    """

    self_play: bool = True
    """If true, each strategy also plays a copy of itself in the round robin."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox with Axelrod's selection, and crossover of every pair."""
        toolbox = super().toolbox()
        toolbox.register("select", operators.axelrod)
        toolbox.defaults["cxpb"] = 1.0
        return toolbox
