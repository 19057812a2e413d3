"""Edmonds and Moss's boundedly rational learning, vectorised over any number of agents.

An agent is a record of a structured array. All agents of one array are at the same time step.
Checkpoints store the fields under these names:

- `models`: its trees, best first.
- `seen`, `outcomes`, `weights`: the variables, outcome and weight of each stored observation.
- `action`, `outcome`, `error`: the latest action, outcome and error of the best model.
- `total`: the sum of all outcomes.
- `date`: the time step, which is the number of observations so far.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from deap.gp import PrimitiveSetTyped
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from evosoc import operators
from evosoc.agents.arguments import (
    call_with_arrays,
    evaluate_goal,
    to_agent_vector,
    validate_variable,
)
from evosoc.agents.kernels import (
    choose_parents,
    record_observations,
    search_actions,
    select_survivors,
)
from evosoc.core.operators import Variation
from evosoc.core.partials import unwrap_partial
from evosoc.core.settings import BoundedCount, NonNegativeFloat, Probability, Settings
from evosoc.errors import ContractError, SettingError, format_value, look_up
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators import trees
from evosoc.operators.trees.evaluation import compute_model_costs
from evosoc.operators.trees.grammar import get_tree_dtype
from evosoc.operators.trees.limits import TreeDepth, TreeSize

Predict = Callable[..., Floats]
_MAX_SAMPLING_ATTEMPTS = 200
_MIN_RESAMPLE_COUNT = 100


class LearnerSettings(Settings):
    """The bounds on an agent's rationality."""

    memory: BoundedCount = 20
    """The number of models that an agent keeps, and of new ones that it creates per time step."""
    breeding: Any = "combine+grow"
    """Names of tree operators joined by +, for equal fractions; or {operator: fraction}."""
    distinct: bool = False
    """Whether a model with exactly the error of a better one ranks below all distinct models."""
    max_depth: TreeDepth = 10
    """The maximum depth of a model."""
    max_size: TreeSize = 128
    """The maximum number of nodes in a model."""
    depth_cost: NonNegativeFloat = 0.02
    """The fraction by which each level of depth raises a model's cost."""
    volume_gain: NonNegativeFloat = 0.05
    """The approximate fraction by which each variable that a model uses lowers its cost."""
    recall: BoundedCount = 100
    """The number of observations stored. A new one replaces the one with the lowest weight."""
    fade: Annotated[float, Field(ge=0, lt=1)] = 0
    """The fraction of its weight that an observation loses per time step."""
    rehearsal: Probability = 0
    """The fraction of its lost weight that the observation nearest to a new one regains."""
    search: Annotated[int, Field(ge=1, le=12)] = 5
    """The number of steps in the binary search for an action."""


def concatenate_inputs(action: Floats, *context: Floats) -> tuple[Floats, ...]:
    """Return the default variables of a model: the action, and then the context."""
    return action, *context


class AgentLearner(LearnerSettings):
    """The learning and decision rules of agents. Their state is an array that the caller holds."""

    pset: PrimitiveSetTyped
    """The primitive set of the models."""
    actions: tuple[float, float]
    """The lowest and highest action: the ends of a continuous interval."""
    inputs: Callable[..., Sequence[Any]] = concatenate_inputs
    """The models' variables, from actions of shape (actions,) or (agents, actions), and context
    of shape (agents, 1) or (1, 1). Each variable must broadcast to (agents, actions)."""
    goal: Callable[..., Any] | None = None
    """The value to maximise, from predictions of shape (agents, actions) and actions of shape
    (actions,). By default, the prediction."""
    knowledge: Callable[[Predict], Any] | None = None
    """Given `predict(*variables)`, with a row for each model, it returns which are admissible."""
    infer: Callable[[Predict], Any] | None = None
    """Given `predict(actions)`, with a row for each agent, it returns actions without a search."""

    def create_agents(self, count: int, rng: Generator) -> Genomes:
        """Return `count` agents with small random models and no observations."""
        self._validate()
        dtype = np.dtype(
            [
                ("models", get_tree_dtype(self.max_size), (self.memory,)),
                ("seen", "f8", (len(self.pset.arguments), self.recall)),
                ("outcomes", "f8", (self.recall,)),
                ("weights", "f8", (self.recall,)),
                ("action", "f8"),
                ("outcome", "f8"),
                ("total", "f8"),
                ("error", "f8"),
                ("date", "i8"),
            ],
            align=True,
        )
        check_memory(6.0 * dtype.itemsize * count, f"A population of {count:,} such agents")
        agents = np.zeros(count, dtype)
        agents["models"] = self._sample_models(count * self.memory, rng).reshape(count, -1)
        agents["error"] = np.nan
        return agents

    def act(self, agents: Genomes, rng: Generator, context: Sequence[ArrayLike] = ()) -> Floats:
        """Update the models, and then choose, store and return each agent's action.

        Before the first observation a search has no information, so the action is random.
        """
        has_observations = agents["date"].item(0) > 0
        if has_observations:
            self._evolve_models(agents, rng)
        if self.infer is not None:
            inferred = self.infer(lambda actions: self.predict(agents, actions, context))
            actions = to_agent_vector(inferred, len(agents), "The result of infer").astype(float)
            if not np.isfinite(actions).all():
                raise ContractError(
                    f"infer must return finite actions, got {format_value(inferred)}."
                )
            agents["action"] = actions
        elif has_observations:
            grid = self._action_grid
            values = self.predict(agents, grid, context)
            if self.goal is not None:
                values = evaluate_goal(self.goal, values, grid)
            agents["action"] = grid[search_actions(values, rng.random((len(agents), self.search)))]
        else:
            agents["action"] = rng.uniform(*self.actions, len(agents))
        return agents["action"].copy()

    def observe(
        self, agents: Genomes, outcomes: ArrayLike, context: Sequence[ArrayLike] = ()
    ) -> None:
        """Store the outcomes of the last actions, with the realised `context`."""
        variables = self._compute_variables(len(agents), agents["action"][:, None], context)[..., 0]
        outcomes = to_agent_vector(outcomes, len(agents), "outcomes").astype(float)
        is_finite = record_observations(
            agents["seen"],
            agents["outcomes"],
            agents["weights"],
            agents["date"],
            agents["outcome"],
            agents["total"],
            variables,
            outcomes,
            float(self.fade),
            float(self.rehearsal),
        )
        if not is_finite:
            raise ContractError(
                f"outcomes and context must be finite, got outcomes={format_value(outcomes)} and "
                f"context={format_value(context)}."
            )

    def predict(
        self, agents: Genomes, actions: ArrayLike, context: Sequence[ArrayLike] = ()
    ) -> Floats:
        """Return the prediction of each agent's best model, with shape (agents, actions)."""
        actions = np.array(actions, float, ndmin=1)
        if actions.shape[:-1] not in ((), (1,), (len(agents),)):
            raise ContractError(
                f"predict takes actions of shape (actions,) or ({len(agents)}, actions), got "
                f"shape {actions.shape}."
            )
        return trees.predict(
            _view_as_bytes(agents["models"])[:, 0].copy().view(agents.dtype["models"].base),
            self.pset,
            self._compute_variables(len(agents), actions, context),
        )

    @functools.cached_property
    def _action_grid(self) -> Floats:
        return np.linspace(*self.actions, 2 ** (self.search + 1) + 1)

    @functools.cached_property
    def _variations(self) -> tuple[list[tuple[Variation | None, dict[str, Any]]], Floats]:
        """The operators of `breeding` with their settings, and their cumulative probabilities."""
        fractions = self.breeding
        if not isinstance(fractions, Mapping):
            fractions = dict.fromkeys(str(self.breeding).split("+"), 1)
        variations = list(map(self._resolve_variation, fractions))
        weights = np.array(list(fractions.values()), float)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise SettingError(
                "The fractions in breeding must be finite, non-negative and not all zero, got "
                f"breeding={format_value(self.breeding)}."
            )
        return variations, weights.cumsum() / weights.sum()

    def _resolve_variation(self, choice: object) -> tuple[Variation | None, dict[str, Any]]:
        """Return the operator, which is None for "copy", and its settings."""
        choice, _, keywords = unwrap_partial(choice)
        if not isinstance(choice, Variation):
            tree_operators: dict[str, Variation | None] = {
                name: operator
                for name, operator in operators.catalogue().items()
                if isinstance(operator, Variation)
                and "pset" in operator.settings_class.model_fields
            }
            choice = look_up("tree operator", str(choice), tree_operators | {"copy": None})
        if choice is None:
            return None, {}
        settings = {"pset": self.pset, "max_depth": self.max_depth}
        fields = choice.settings_class.model_fields
        defaults = {name: value for name, value in settings.items() if name in fields}
        return choice, defaults | choice.validate_settings(keywords, is_partial=True)

    def _validate(self) -> None:
        _ = self._variations  # Validates `breeding`.
        if not self.actions[0] < self.actions[1]:
            raise SettingError(f"actions must be (lowest, highest), got actions={self.actions}.")
        if self.goal is not None and self.infer is not None:
            raise SettingError(
                "goal has no effect with infer, which replaces the search. Apply the goal inside "
                "infer, or omit one of them."
            )

    def _sample_models(self, count: int, rng: Generator) -> Genomes:
        """Return `count` small random models that are admissible."""
        sample = functools.partial(
            operators.random_trees.function,
            rng=rng,
            pset=self.pset,
            method="grow",
            depths=(0, min(2, self.max_depth)),
            max_size=self.max_size,
        )
        models: Genomes = sample(count)
        for _ in range(_MAX_SAMPLING_ATTEMPTS):
            rejected_indices = np.flatnonzero(~self._compute_admissible_mask(models))
            if len(rejected_indices) == 0:
                return models
            candidates = sample(max(len(rejected_indices), _MIN_RESAMPLE_COUNT))
            candidates = candidates[self._compute_admissible_mask(candidates)]
            models[rejected_indices[: len(candidates)]] = candidates[: len(rejected_indices)]
        raise SettingError(
            f"Fewer than {count} small random models satisfied the prior knowledge in "
            f"{_MAX_SAMPLING_ATTEMPTS} attempts. Make knowledge less restrictive."
        )

    def _compute_admissible_mask(self, models: Genomes) -> NDArray[np.bool_]:
        if self.knowledge is None:
            return np.ones(len(models), bool)

        def predict(*variables: ArrayLike) -> Floats:
            points = np.array(np.broadcast_arrays(*map(np.atleast_1d, variables)))
            predictions = trees.predict(models, self.pset, points.reshape(len(points), -1))
            return predictions.reshape(len(models), *points.shape[1:])

        with np.errstate(all="ignore"):
            is_admissible = np.asarray(self.knowledge(predict))
        if is_admissible.shape != models.shape or is_admissible.dtype != bool:
            raise ContractError(
                f"knowledge must return True or False for each model, with shape {models.shape}, "
                f"got {format_value(is_admissible)}."
            )
        return is_admissible

    def _evolve_models(self, agents: Genomes, rng: Generator) -> None:
        """Create `memory` new models for each agent, and keep the better half of old and new."""
        agent_count, pair_count = len(agents), -(-self.memory // 2)
        variations, cumulative_probabilities = self._variations
        models = _view_as_bytes(agents["models"])
        source_indices, pairs, pair_ends = choose_parents(
            rng.random((agent_count, 3, pair_count)), self.memory, cumulative_probabilities
        )
        pool = models.take(source_indices).view(agents.dtype["models"].base)
        start = 0
        for (operator, settings), end in zip(variations, pair_ends.tolist(), strict=True):
            if operator is not None and end > start:
                rows = pairs[:, start:end]
                parent_rows = tuple(rows) if len(operator.parents) == 2 else (rows.reshape(-1),)
                operator.vary(pool, parent_rows, rng, settings)
            start = end
        observation_count = min(agents["date"].item(0), self.recall)
        costs, errors = compute_model_costs(
            pool,
            self.pset,
            agents["seen"][..., :observation_count],
            agents["outcomes"][:, :observation_count],
            agents["weights"][:, :observation_count],
            self.depth_cost,
            self.volume_gain,
        )
        if self.knowledge is not None:
            costs[~self._compute_admissible_mask(pool)] = np.nan
        survivors = select_survivors(costs, errors, agent_count, self.memory, self.distinct)
        models[...] = _view_as_bytes(pool).take(survivors)
        agents["error"] = errors.take(survivors[:, 0])

    def _compute_variables(
        self, agent_count: int, actions: Floats, context: Sequence[ArrayLike]
    ) -> Floats:
        """Return shape (agents, variables, actions), from shared or per-agent `actions`."""
        names = self.pset.arguments
        context_columns = (
            to_agent_vector(values, agent_count, "context")[:, None] for values in context
        )
        columns = call_with_arrays("inputs", self.inputs, actions.copy(), *context_columns)
        is_stacked = isinstance(columns, np.ndarray) and columns.ndim > actions.ndim
        if not (is_stacked or isinstance(columns, Sequence)):
            raise ContractError(
                f"inputs must return a tuple with an entry for each of the variables "
                f"{', '.join(names)}, got {format_value(columns)}."
            )
        if len(columns) != len(names):
            raise ContractError(
                f"pset has the variables {', '.join(names)}, but the action and context give "
                f"{len(columns)} variables."
            )
        variables = np.empty((agent_count, len(columns), actions.shape[-1]))
        for index, column in enumerate(columns):
            validate_variable(column, (agent_count, actions.shape[-1]), names[index])
            variables[:, index] = column
        return variables


@functools.cache
def _get_bytes_dtype(size: int) -> np.dtype[Any]:
    return np.dtype((np.void, size))


def _view_as_bytes(models: Genomes) -> Genomes:
    """Return a view of plain bytes, which numpy copies many times faster than records."""
    return models.view(_get_bytes_dtype(models.itemsize))
