"""Boundedly rational agents for use in a user's own simulation loop."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from deap.gp import PrimitiveSetTyped
from numpy.typing import ArrayLike
lazy import pandas as pd

from evosoc.agents.arguments import to_agent_vector, validate_actions, validate_count
from evosoc.agents.learner import AgentLearner, LearnerSettings, Predict, concatenate_inputs
from evosoc.core.operators import Variation
from evosoc.core.rng import create_rng, resolve_seed
from evosoc.core.settings import NonNegativeInt, validate_arguments
from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.trees import Formula

_DEFAULTS = LearnerSettings.model_construct()
_HISTORY_FIELDS = ("action", "error", "outcome")


class _StepRecord(NamedTuple):
    """All agents at one time step. Their best models are truncated to the largest one's size."""

    statistics: Floats
    """Shape (3, agents), in the order of `_HISTORY_FIELDS`."""
    model_sizes: Genomes
    model_codes: Genomes
    model_values: Genomes


class Agents:
    """Agents that each evolve a few models of their environment, and act on the best one.

    In each time step, call `act`, and then `observe` with the outcomes. Both take any context that
    the models need. An instance can be pickled if the functions in its settings can: use
    `cloudpickle` for a lambda.

    Parameters
    ----------
    count
        The number of agents.
    pset
        The primitive set of the models.
    actions
        A tuple (lowest, highest), searched as a continuous interval. Discrete actions need `infer`.
    seed
        The random seed. By default a new one is drawn, and kept as the attribute `seed`.
    inputs
        `inputs(actions, *context)` returns a tuple of the models' variables, each of which
        broadcasts to (agents, actions). By default they are the action and then the context.
    goal
        `goal(predictions, actions)` returns the value to maximise, by default the prediction. The
        shapes are (agents, actions) and (actions,), so write a per-agent vector as `cost[:, None]`.
    knowledge
        `knowledge(predict)` returns whether each model is admissible, where `predict(*variables)`
        has a row for each model.
    infer
        `infer(predict)` returns each agent's action in place of the search, where
        `predict(actions)` has a row for each agent.
    memory, breeding, distinct, max_depth, max_size
        The population of models of each agent. See `LearnerSettings`.
    depth_cost, volume_gain, recall, fade, rehearsal, search
        The cost of a model, the stored observations and the search. See `LearnerSettings`.

    Raises
    ------
    SettingError
        If `count` is not a positive integer, if `actions` could mean a set of choices, or if both
        `goal` and `infer` are given.

    Examples
    --------
    >>> pset = operators.trees.primitive_set(["price"], constants=(0, 20))
    >>> sellers = evosoc.Agents(3, pset, (0, 10), goal=lambda sales, price: sales * price, seed=1)
    >>> for time_step in range(5):
    ...     prices = sellers.act()
    ...     sellers.observe(20 - 2 * prices)
    >>> sellers.history().shape
    (15, 6)
    """

    @validate_arguments("seed")
    def __init__(
        self,
        count: int,
        pset: PrimitiveSetTyped,
        actions: tuple[float, float],
        *,
        seed: NonNegativeInt | None = None,
        inputs: Callable[..., Sequence[ArrayLike]] = concatenate_inputs,
        goal: Callable[[Floats, Floats], ArrayLike] | None = None,
        knowledge: Callable[[Predict], ArrayLike] | None = None,
        infer: Callable[[Predict], ArrayLike] | None = None,
        memory: int = _DEFAULTS.memory,
        breeding: str | Mapping[str | Variation, float] = _DEFAULTS.breeding,
        distinct: bool = _DEFAULTS.distinct,
        max_depth: int = _DEFAULTS.max_depth,
        max_size: int = _DEFAULTS.max_size,
        depth_cost: float = _DEFAULTS.depth_cost,
        volume_gain: float = _DEFAULTS.volume_gain,
        recall: int = _DEFAULTS.recall,
        fade: float = _DEFAULTS.fade,
        rehearsal: float = _DEFAULTS.rehearsal,
        search: int = _DEFAULTS.search,
    ) -> None:
        validate_count(count)
        validate_actions(actions, has_infer=infer is not None)
        self.seed = resolve_seed(seed)
        self._learner = AgentLearner(**_select_learner_settings(locals()))
        self._rng = create_rng(self.seed)
        self._agents = self._learner.create_agents(count, self._rng)
        self._pending_context: Sequence[ArrayLike] | None = None
        self._step_records: list[_StepRecord] = []

    def act(self, *context: ArrayLike) -> Floats:
        """Learn from the observations so far, and choose each agent's action.

        Parameters
        ----------
        *context
            Further variables of the models. Each is a number, or has shape (count,).

        Returns
        -------
        numpy.ndarray
            Shape (count,).
        """
        if self._pending_context is not None:
            raise ContractError("act was called twice in a row. Call observe after each act.")
        # Copies, since the caller may update its arrays before `observe`.
        context = tuple(to_agent_vector(values, len(self._agents), "context") for values in context)
        actions = self._learner.act(self._agents, self._rng, context)
        self._pending_context = context
        return actions

    def observe(self, outcomes: ArrayLike, *context: ArrayLike) -> None:
        """Record the outcomes of the last actions, and end the time step.

        Parameters
        ----------
        outcomes
            A number, or shape (count,).
        *context
            The realised context. By default, the values that were passed to `act`.
        """
        if self._pending_context is None:
            raise ContractError("observe has no pending action. Call act before each observe.")
        agents = self._agents
        self._learner.observe(agents, outcomes, context or self._pending_context)
        self._pending_context = None
        best_models = agents["models"][:, 0]
        sizes = best_models["size"].copy()
        max_size = sizes[sizes.argmax()]
        self._step_records.append(
            _StepRecord(
                np.array([agents[field] for field in _HISTORY_FIELDS]),
                sizes,
                best_models["code"][:, :max_size].copy(),
                best_models["value"][:, :max_size].copy(),
            )
        )

    def model(self, agent: int = 0, date: int | None = None) -> Formula:
        """Return an agent's best model.

        Parameters
        ----------
        agent
            The index of the agent.
        date
            The time step, counted from 0. By default, the current model is returned.
        """
        trees = self._agents["models"][agent, :1].copy()
        if date is not None:
            _, sizes, codes, values = self._step_records[date]
            max_size = codes.shape[1]
            trees["size"] = sizes[agent]
            trees["code"][0, :max_size], trees["value"][0, :max_size] = codes[agent], values[agent]
        return Formula(trees[0], self._learner.pset)

    def history(self, models: bool = True) -> pd.DataFrame:
        """Return a table with a row for each time step and agent.

        Parameters
        ----------
        models
            Whether to include the column `model`, which is slow to format.

        Returns
        -------
        pandas.DataFrame
            The columns are `date` (the time step), `agent`, `action`, `error` (of the best model,
            on the observations before acting), `outcome` and `model`.
        """
        statistics = self._stack_statistics()
        time_steps, agent_indices = np.indices(statistics.shape[1:]).reshape(2, -1)
        columns = dict(zip(_HISTORY_FIELDS, map(np.ravel, statistics), strict=True))
        table = pd.DataFrame({"date": time_steps, "agent": agent_indices} | columns)
        if models:
            table["model"] = list(map(str, map(self.model, agent_indices, time_steps, strict=True)))
        return table

    def lock_in(self, tolerance: float = 0.01) -> Indices:
        """Return each agent's longest run of time steps with the same action.

        Parameters
        ----------
        tolerance
            The largest difference between equal actions, as a fraction of the range `actions`.
        """
        low, high = self._learner.actions
        return compute_longest_spells(self._stack_statistics()[0], tolerance * (high - low))

    def _stack_statistics(self) -> Floats:
        """Return shape (3, time steps, agents), in the order of `_HISTORY_FIELDS`."""
        statistics = np.array([record.statistics for record in self._step_records])
        return statistics.reshape(-1, len(_HISTORY_FIELDS), len(self._agents)).swapaxes(0, 1)


class Agent(Agents):
    """A single agent, whose actions are plain numbers. The parameters are those of `Agents`.

    Examples
    --------
    >>> pset = operators.trees.primitive_set(["price"], constants=(0, 20))
    >>> seller = evosoc.Agent(pset, (0, 10), goal=lambda sales, price: sales * price, seed=1)
    >>> for time_step in range(5):
    ...     seller.observe(20 - 2 * seller.act())
    >>> seller.history()["date"].tolist()
    [0, 1, 2, 3, 4]
    """

    def __init__(
        self,
        pset: PrimitiveSetTyped,
        actions: tuple[float, float],
        *,
        seed: int | None = None,
        inputs: Callable[..., Sequence[ArrayLike]] = concatenate_inputs,
        goal: Callable[[Floats, Floats], ArrayLike] | None = None,
        knowledge: Callable[[Predict], ArrayLike] | None = None,
        infer: Callable[[Predict], ArrayLike] | None = None,
        memory: int = _DEFAULTS.memory,
        breeding: str | Mapping[str | Variation, float] = _DEFAULTS.breeding,
        distinct: bool = _DEFAULTS.distinct,
        max_depth: int = _DEFAULTS.max_depth,
        max_size: int = _DEFAULTS.max_size,
        depth_cost: float = _DEFAULTS.depth_cost,
        volume_gain: float = _DEFAULTS.volume_gain,
        recall: int = _DEFAULTS.recall,
        fade: float = _DEFAULTS.fade,
        rehearsal: float = _DEFAULTS.rehearsal,
        search: int = _DEFAULTS.search,
    ) -> None:
        super().__init__(1, seed=seed, **_select_learner_settings(locals()))

    def act(self, *context: ArrayLike) -> float:  # type: ignore[override]
        """Learn from the observations so far, and return the action for this `context`."""
        return float(super().act(*context)[0])

    def lock_in(self, tolerance: float = 0.01) -> int:  # type: ignore[override]
        """Return the longest run of time steps with the same action, as `Agents.lock_in` does."""
        return int(super().lock_in(tolerance)[0])


def _select_learner_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in AgentLearner.model_fields}


def compute_longest_spells(actions: Floats, tolerance: float) -> Indices:
    """Return the length of each agent's longest spell, a run of nearly equal actions.

    Parameters
    ----------
    actions
        Shape (time steps, agents).
    tolerance
        A spell ends when an action differs from the spell's first action by more than this.
    """
    first_actions = np.full(actions.shape[1], np.nan)
    lengths = max_lengths = np.zeros(actions.shape[1], int)
    for step_actions in actions:
        continues = np.abs(step_actions - first_actions) <= tolerance
        first_actions = np.where(continues, first_actions, step_actions)
        lengths = np.where(continues, lengths + 1, 1)
        max_lengths = np.maximum(max_lengths, lengths)
    return max_lengths


def entailing(actions: Sequence[float]) -> Callable[[Predict], Floats]:
    """Return an `infer` function for logical models.

    It chooses the first of `actions` for which the best model predicts that the goal holds. If
    there is none, it chooses `actions[0]`.

    Parameters
    ----------
    actions
        The choices of every agent, in order of preference.

    Examples
    --------
    >>> logic = operators.trees.primitive_set(["umbrella", "rain"], ["not_", "eq"], None)
    >>> walker = evosoc.Agent(logic, (0, 1), infer=evosoc.entailing([0, 1]), seed=1)
    >>> walker.act(1) in (0, 1)
    True
    """
    if np.ndim(actions) != 1 or len(actions) == 0:
        raise SettingError(
            f"actions must be a list of one or more numbers, got {format_value(actions)}."
        )
    return functools.partial(_choose_first_entailing, np.array(actions, float))


def _choose_first_entailing(choices: Floats, predict: Predict) -> Floats:
    chosen_actions: Floats = choices[(predict(choices) > 0).argmax(axis=1)]
    return chosen_actions
