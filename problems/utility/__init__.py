"""Edmonds and Moss's agent that learns its own utility function."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.random import Generator
lazy from matplotlib.figure import Figure

from evosoc.agents.learner import AgentLearner
from evosoc.agents.simulation import Metrics
from evosoc.core.settings import PositiveInt
from evosoc.errors import SettingError, format_value
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.trees import primitive_set
from evosoc.problems._shared.learning import LearningSimulation
from evosoc.runner.generation import Generation
from evosoc.runner.result import Result
lazy from evosoc.problems.utility.plots import draw_learned_utility

BUDGET = 100
SPENDING_GRID = np.linspace(0, BUDGET, 129)
"""Amounts spent on the first good, at which whole curves are evaluated."""
_PRIMITIVES = ("add", "sub", "mul", "div", "max", "min", "log", "exp", "average", "cutbetween")

UtilityFunction = Callable[..., Any]


def compute_easy_utility(good_1: Floats, good_2: Floats) -> Floats:
    """Return the Cobb-Douglas utility of two amounts, which has one peak."""
    utility: Floats = 2 * good_1**0.4 * good_2**0.6
    return utility


def compute_hard_utility(good_1: Floats, good_2: Floats) -> Floats:
    """Return a utility with two peaks, of which the lower is the wider."""
    utility: Floats = (
        20 + 50 * np.exp(-(((good_1 - 25) / 18) ** 2)) + 80 * np.exp(-(((good_2 - 22) / 10) ** 2))
    )
    return utility


def _split_budget(good_1: Floats) -> tuple[Floats, Floats]:
    return good_1, BUDGET - good_1


def _evaluate_curve(curve: UtilityFunction, spending: Floats) -> Floats:
    if curve not in (compute_easy_utility, compute_hard_utility):
        # A user's function may accept only scalars.
        curve = np.vectorize(curve, otypes=[float])
    utilities: Floats = curve(*_split_budget(spending))
    return utilities


@functools.lru_cache(maxsize=16)
def _tabulate_curve(curve: UtilityFunction) -> Floats:
    utilities = _evaluate_curve(curve, SPENDING_GRID)
    if not (np.isfinite(utilities).all() and utilities.max() > 0):
        raise SettingError(
            f"curve must be finite for amounts from 0 to {BUDGET}, with a positive maximum, got "
            f"values from {utilities.min():g} to {utilities.max():g}."
        )
    return utilities


class Utility(LearningSimulation):
    """An agent splits a budget between two goods, and models the utility that it gets.

    Examples
    --------
    >>> evosoc.run(problems.Utility(curve="hard"), generations=3, seed=1).measure
    'utility ratio'
    """

    measure = "utility ratio"
    figure_name: ClassVar[str] = "belief"

    curve: Literal["easy", "hard"] | Callable[..., Any] = "easy"
    """The true utility: "easy", "hard", or your own function of the two amounts."""
    swap: PositiveInt | None = None
    """The time step from which the easy and hard curves are exchanged."""

    def get_true_curve(self, time_step: int) -> UtilityFunction:
        """Return the utility function that applies at `time_step`."""
        if callable(self.curve):
            return self.curve
        is_swapped = self.swap is not None and time_step >= self.swap
        is_hard = (self.curve == "hard") != is_swapped
        return compute_hard_utility if is_hard else compute_easy_utility

    def create_learner(self) -> AgentLearner:
        """Create a learner whose action is the amount spent on the first good."""
        if callable(self.curve) and self.swap is not None:
            raise SettingError(
                f"swap={self.swap} requires curve='easy' or 'hard', got "
                f"curve={format_value(self.curve)}."
            )
        _tabulate_curve(self.get_true_curve(0))  # Validates `curve`.
        return AgentLearner(
            pset=primitive_set(["good_1", "good_2"], _PRIMITIVES, (0, BUDGET)),
            actions=(0, BUDGET),
            inputs=_split_budget,
            **self._get_learner_settings(),
        )

    def step(self, agents: Genomes, rng: Generator) -> None:
        """Let each agent split its budget, and observe the utility."""
        curve, learner = self.get_true_curve(agents["date"][0]), self._learner
        learner.observe(agents, _evaluate_curve(curve, learner.act(agents, rng)))

    def measure_agents(self, agents: Genomes) -> Floats:
        """Return the latest utility, as a fraction of the attainable maximum."""
        ratios: Floats = agents["outcome"] / self._tabulate_latest_curve(agents).max()
        return ratios

    def _tabulate_latest_curve(self, agents: Genomes) -> Floats:
        return _tabulate_curve(self.get_true_curve(agents["date"][0] - 1))

    def get_metrics(self) -> Metrics:
        """Return the mean action, the two errors and the mean utility."""
        return {
            "action": functools.partial(_compute_field_mean, "action"),
            "past_error": functools.partial(_compute_field_mean, "error"),
            "true_error": functools.partial(_compute_true_error, self, self._learner),
            "mean_utility": _compute_mean_utility,
        }

    def get_defaults(self) -> dict[str, Any]:
        """Return the settings of the paper: one agent for 100 time steps."""
        return {
            "population": 1,
            "generations": 99,
            "outcome": "mean_utility",
            "benefits": ("mean_utility",),
            "costs": ("past_error", "true_error"),
        }

    def show(self, generation: Generation | Result, figure: Figure) -> None:
        """Draw the first agent's best model and observations against the true utility."""
        agent = generation.genomes[:1].copy()
        time_step = agent["date"][0]
        draw_learned_utility(
            figure,
            SPENDING_GRID,
            self._tabulate_latest_curve(agent),
            self._learner.predict(agent, SPENDING_GRID)[0],
            (agent["seen"][0, 0, :time_step], agent["outcomes"][0, :time_step]),
        )


def _compute_field_mean(field: str, generation: Generation) -> float:
    return float(generation.genomes[field].mean())


def _compute_mean_utility(generation: Generation) -> float:
    """Return the mean over all time steps so far, including those that are no longer stored."""
    agents = generation.genomes
    return float((agents["total"] / agents["date"]).mean())


def _compute_true_error(problem: Utility, learner: AgentLearner, generation: Generation) -> float:
    """Return the best model's RMS error against the true curve, where the model is defined."""
    agents = generation.genomes
    with np.errstate(all="ignore"):
        errors = learner.predict(agents, SPENDING_GRID) - problem._tabulate_latest_curve(agents)
        squares = errors**2
        is_defined = ~np.isnan(squares)
        mean_squares = squares.sum(axis=1, where=is_defined) / is_defined.sum(axis=1)
        return float(np.sqrt(mean_squares).mean())
