"""The base class of simulations whose agents are Edmonds and Moss's learners."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from deap.gp import PrimitiveSetTyped
from numpy.random import Generator

from evosoc.agents.learner import AgentLearner, LearnerSettings
from evosoc.agents.simulation import Simulation
from evosoc.errors import SettingError
from evosoc.numerics.types import Genomes
from evosoc.operators.trees import Formula
from evosoc.operators.trees.grammar import Tree, get_grammar
from evosoc.problems._shared.plotting import PopulationPlotProblem


class LearningSimulation(LearnerSettings, Simulation, PopulationPlotProblem):
    """A simulation in whose `step` every agent acts and observes once, through `_learner`."""

    def create_learner(self) -> AgentLearner:
        """Create the agents' learning and decision rules."""
        raise NotImplementedError

    @functools.cached_property
    def _learner(self) -> AgentLearner:
        return self.create_learner()

    def _get_learner_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in LearnerSettings.model_fields}

    def create_agents(self, count: int, rng: Generator) -> Genomes:
        """Return agents that have taken their first time step, so that they have a measure."""
        agents = self._learner.create_agents(count, rng)
        self.step(agents, rng)
        return agents

    def compute_diversity(self, agents: Genomes) -> float:
        """Return the diversity of the first agent's models."""
        return self._get_codec().compute_diversity(agents)

    def describe(self, genome: Any) -> str:
        """Return an agent's best model as text."""
        formula = Formula(genome, self._learner.pset).simplified()
        return f"an agent whose best model is {formula.infix(4)}"

    def _get_codec(self) -> _BestModelCodec:
        return _BestModelCodec(self._learner.pset)


@dataclass(frozen=True)
class _BestModelCodec:
    """Presents each agent as its best model, in `result.best` and `result.population`."""

    pset: PrimitiveSetTyped
    individual_class = Tree

    def unpack(self, agents: Genomes) -> list[Any]:
        return get_grammar(self.pset).unpack(agents["models"][:, 0])

    def pack(self, individuals: Sequence[Any], capacity: int = 0) -> Genomes:
        raise SettingError(
            "An agent cannot be restored from a tree, which is only its best model. Run this "
            "problem with evosoc.run, and pass result.genomes as population to continue one."
        )

    def compute_diversity(self, agents: Genomes) -> float:
        return get_grammar(self.pset).compute_diversity(agents["models"][0])
