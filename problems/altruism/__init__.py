"""Parisi, Cecconi and Cerini's sisters, whose networks decide whether to give food away."""

import functools
from typing import Annotated, Any, ClassVar

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from evosoc import operators
from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.state import State
from evosoc.core.context import EMPTY_INDICES, AlgorithmContext, Offspring
from evosoc.core.operators import fitness, sampler
from evosoc.core.population import REALS
from evosoc.core.settings import PositiveFloat, PositiveInt, Probability
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.networks import Network
from evosoc.problems._shared.networks import NetworkProblem
from evosoc.runner.generation import Generation

_NETWORK = Network(2, 3, 1)
_PARTNER_INPUTS = np.eye(2)
"""The network's inputs for a sister, and for a stranger."""


def decide_giving(genomes: ArrayLike) -> NDArray[np.bool_]:
    """Return whether each agent gives to a sister, and to a stranger, with shape (agents, 2)."""
    return _NETWORK.outputs(genomes, _PARTNER_INPUTS)[..., 0] > 0.5


def _validate_family_size(agent_count: int, sisters: int) -> None:
    if agent_count % sisters or agent_count < 2 * sisters:
        raise SettingError(
            f"population={agent_count} must be a multiple of sisters={sisters}, and hold two or "
            "more families."
        )


@sampler(diversity=operators.random_weights.diversity)
def sample_families(n: int, rng: Generator, *, sisters: int) -> Genomes:
    """Return `n` random networks, in consecutive groups of `sisters` identical ones."""
    return _NETWORK.random(-(-n // sisters), rng).repeat(sisters, axis=0)[:n]


@fitness(kind="relative", weights=(1.0,), accepts=REALS)
def evaluate_food(genomes: Genomes, rng: Generator, *, model: Altruism) -> Floats:
    """Return each agent's food after all encounters, starting from one piece per encounter.

    Sisters have consecutive indices.
    """
    agent_count, sisters = len(genomes), model.sisters
    _validate_family_size(agent_count, sisters)
    gives_to_sister, gives_to_stranger = decide_giving(genomes).T
    sister_encounters = rng.binomial(model.encounters, model.kin, agent_count)
    indices = np.arange(agent_count)
    sister_donors = indices.repeat(sister_encounters * gives_to_sister)
    sister_recipients = (
        sister_donors
        - sister_donors % sisters
        + (sister_donors + rng.integers(1, sisters, len(sister_donors))) % sisters
    )
    stranger_donors = indices.repeat((model.encounters - sister_encounters) * gives_to_stranger)
    stranger_recipients = (
        stranger_donors
        - stranger_donors % sisters
        + rng.integers(sisters, agent_count, len(stranger_donors))
    ) % agent_count
    received_counts, given_counts = (
        np.bincount(np.concatenate(groups), minlength=agent_count)
        for groups in ((sister_recipients, stranger_recipients), (sister_donors, stranger_donors))
    )
    return np.asarray(model.encounters - given_counts + model.gift * received_counts, float)


class FamilySelection(Algorithm):
    """Truncation selection, in which each parent leaves a family of mutated copies."""

    slots: ClassVar[tuple[str, ...]] = ("mutate",)
    is_model_specific: ClassVar[bool] = True

    family: PositiveInt
    """The number of offspring of each parent."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require that the population consists of two or more whole families."""
        _validate_family_size(size, self.family)

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the families of the agents with the most food."""
        size = len(state.population)
        # Shuffled first, so that the many ties are broken at random.
        shuffled_indices = context.rng.permutation(size)
        ranked_indices = shuffled_indices[
            context.objectives.argsort_by_fitness(state.population.scores[shuffled_indices])
        ]
        parent_indices = ranked_indices[: size // self.family].repeat(self.family)
        return context.create_offspring(
            state.population, parent_indices, (EMPTY_INDICES, EMPTY_INDICES), np.arange(size)
        )


def _compute_giving_fraction(partner: int, generation: Generation) -> float:
    return float(decide_giving(generation.genomes)[:, partner].mean())


class Altruism(NetworkProblem):
    """Evolved networks come to give food to their sisters, and to keep it from strangers.

    Examples
    --------
    >>> list(evosoc.run(problems.Altruism(gift=3), generations=1, seed=1).metrics)
    ['to_sisters', 'to_strangers']
    """

    gift: Annotated[float, Field(ge=0)] = 2.0
    """The value of a piece of food to its recipient. It costs the giver 1."""
    kin: Probability = 0.5
    """The probability that an encounter is with a sister."""
    sisters: Annotated[int, Field(ge=2, le=1_000_000)] = 5
    """The size of a family."""
    encounters: Annotated[int, Field(ge=1, le=100_000)] = 100
    """The number of times in its life that an agent decides whether to give."""
    mutation: PositiveFloat = 0.3
    """The standard deviation of the change in each weight between mother and child."""

    def create_network(self) -> Network:
        """Return the architecture of an agent's network."""
        return _NETWORK

    def toolbox(self) -> Toolbox:
        """Create the toolbox, with 20 families by default."""
        toolbox = Toolbox()
        toolbox.register("population", sample_families, sisters=self.sisters)
        toolbox.register("mutate", operators.gaussian, sigma=self.mutation, rate=1)
        toolbox.register("evaluate", evaluate_food, model=self)
        toolbox.metrics = {
            name: functools.partial(_compute_giving_fraction, partner)
            for partner, name in enumerate(("to_sisters", "to_strangers"))
        }
        toolbox.unfit = ("polynomial",)
        toolbox.defaults = {
            "algorithm": FamilySelection(family=self.sisters),
            "population": 20 * self.sisters,
            "generations": 50,
            "budget": "generations",
            "metrics": list(toolbox.metrics),
            "outcome": "to_sisters",
            "measure": "food",
        }
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return an agent's two decisions as text."""
        sister, stranger = (
            "gives" if gives else "does not give" for gives in decide_giving(genome)
        )
        return f"an agent that {sister} to sisters, and {stranger} to strangers"
