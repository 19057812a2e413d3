"""The crowd as a fitness environment for the minority's rules."""

from typing import Annotated, Any, Literal

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike
from pydantic import Field
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.core.operators import simulated
from evosoc.core.rng import create_rng, draw_seeds
from evosoc.errors import SettingError
from evosoc.problems.crowd.environment import Environment
from evosoc.problems.crowd.motion import MAX_AGGRESSION, Rules
from evosoc.problems.crowd.scene import POLICY_NETWORK

THRESHOLD_NAMES = ("margin", "outnumbered_by", "confront_above", "fight_above")


@simulated(weights=(-1.0,))
def simulate_harm(genome: ArrayLike | None, seed: int, *, problem: Behaviour) -> float:
    """Return the attacks on the minority in one run, less `valour` times its own attacks."""
    agents = problem.simulate_final_agents(
        seed, problem.create_obstacle_mask(), problem.decode_rules(genome)
    )
    minority = agents[agents["party"] == 1]
    return float(minority["attacked"].sum() - problem.valour * minority["attacks"].sum())


class Behaviour(Environment):
    """Evolve the minority's own rules, so that it is attacked as seldom as possible.

    Examples
    --------
    >>> problems.Behaviour(brain="thresholds").describe([5, 0, 15, 25])
    'margin=5.0, outnumbered_by=0.0, confront_above=15.0, fight_above=25.0'
    """

    measure = "harm"

    brain: Literal["thresholds", "network"] = "network"
    """What evolves: the rules' four thresholds, or a network that chooses each movement goal."""
    valour: Annotated[float, Field(ge=0)] = 0.0
    """The reward for starting a fight, where being attacked costs 1."""

    def decode_rules(self, genome: ArrayLike | None) -> Rules:
        """Return the rules with the minority's taken from `genome`, or unchanged for None."""
        rules = self.create_rules()
        if genome is not None and self.brain == "network":
            return rules._replace(policy_weights=POLICY_NETWORK.to_weight_rows(genome)[0].copy())
        if genome is not None:
            rules.thresholds[1] = genome
        return rules

    def toolbox(self) -> Toolbox:
        """Create the toolbox for the thresholds or the network weights."""
        if not (self.approach and self.fights and round(self.agents * self.minority)):
            raise SettingError(
                f"Behaviour requires approach, fights and a minority of at least one agent, got "
                f"approach={self.approach}, fights={self.fights} and minority={self.minority} of "
                f"agents={self.agents}."
            )
        if self.brain == "thresholds":
            return self._create_toolbox(
                simulate_harm, low=(1, -20, 0, 0), high=(20, 20, *[MAX_AGGRESSION] * 2)
            )
        toolbox = self._create_toolbox(
            simulate_harm, length=POLICY_NETWORK.size, low=-2, high=2, bounded=False
        )
        toolbox.register("mutate", operators.gaussian, sigma=0.7, rate=0.2)
        toolbox.unfit = ("polynomial",)
        return toolbox

    def assess(self, genome: Any, runs: int = 100, seed: int = 0) -> pd.DataFrame:
        """Compare the rules of `genome` with the default rules, on `runs` new seeds.

        Returns
        -------
        pandas.DataFrame
            The mean `harm`, and the amount `saved` by `genome`, paired by seed, with its 95%
            confidence interval from `low` to `high`.
        """
        seeds = draw_seeds(create_rng(seed, 9), runs)
        genomes = {"evolved": genome, "usual rules": None}
        return self._tabulate_savings(
            {
                name: [simulate_harm.simulation(candidate, seed, problem=self) for seed in seeds]
                for name, candidate in genomes.items()
            }
        )

    def describe(self, genome: Any) -> str:
        """Return the thresholds, or the network's choice in three situations, as text."""
        if self.brain == "thresholds":
            return ", ".join(
                f"{name}={gene:.1f}" for name, gene in zip(THRESHOLD_NAMES, genome, strict=True)
            )
        moves = ("wanders", "joins friends", "joins its party", "confronts", "flees")
        situations = {
            "outnumbered 12 to 2": (0.2, 1.2, 0),
            "among 6 of each": (0.6, 0.6, 0),
            "12 to 2 ahead": (1.2, 0.2, 0),
        }
        choices = POLICY_NETWORK.outputs(genome, np.array(list(situations.values()))).argmax(axis=1)
        return "a network that " + "; ".join(
            f"{moves[move]} when {situation}"
            for situation, move in zip(situations, choices, strict=True)
        )

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw one episode of the crowd under `genome`."""
        self.create_crowd().simulate(0, rules=self.decode_rules(genome)).draw(figure)
