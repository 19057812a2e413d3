"""The compiled loops of `AgentLearner`.

The pool is one array that holds, agent by agent, the old models and then the new ones.
"""

import numpy as np

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices


@jit_kernel
def choose_parents(
    draws: Floats, model_count: int, cumulative_probabilities: Floats
) -> tuple[Indices, Indices, Indices]:
    """Choose two parents and an operator for each pair of new models.

    Old models come first in the pool, so that a new one must be strictly better to replace one.

    Parameters
    ----------
    draws
        Uniform numbers of shape (agents, 3, pairs), for the two parents and the operator.
    model_count
        The number of old models per agent.
    cumulative_probabilities
        Shape (operators,).

    Returns
    -------
    source_indices : numpy.ndarray
        The old model that each row of the pool is a copy of.
    pairs : numpy.ndarray
        Shape (2, agents * pairs). The new rows of the pool, sorted by operator.
    pair_ends : numpy.ndarray
        The end of each operator's columns in `pairs`.
    """
    agent_count, _, pair_count = draws.shape
    source_indices = np.empty((agent_count, model_count + 2 * pair_count), np.intp)
    for agent in range(agent_count):
        for index in range(model_count + 2 * pair_count):
            child = index - model_count
            source = index if child < 0 else int(draws[agent, child % 2, child // 2] * model_count)
            source_indices[agent, index] = agent * model_count + source
    pairs = np.empty((2, agent_count * pair_count), np.intp)
    pair_ends, count = np.empty(len(cumulative_probabilities), np.intp), 0
    for operator in range(len(cumulative_probabilities)):
        lower = cumulative_probabilities[operator - 1] if operator else 0.0
        for agent in range(agent_count):
            for pair in range(pair_count):
                if lower <= draws[agent, 2, pair] < cumulative_probabilities[operator]:
                    row = agent * source_indices.shape[1] + model_count + 2 * pair
                    pairs[0, count], pairs[1, count] = row, row + 1
                    count += 1
        pair_ends[operator] = count
    return source_indices.reshape(-1), pairs, pair_ends


@jit_kernel
def select_survivors(
    costs: Floats, errors: Floats, agent_count: int, model_count: int, distinct: bool
) -> Indices:
    """Return the pool rows of each agent's lowest-cost models, with shape (agents, model_count).

    A cost of NaN excludes a model. With `distinct`, a repeated error ranks a model last.
    """
    survivors = np.empty((agent_count, model_count), np.intp)
    rows_per_agent = len(costs) // agent_count
    order, is_deferred = np.empty(2 * model_count, np.intp), np.empty(2 * model_count, np.bool_)
    work = 0
    for agent in range(agent_count):
        count = 0
        # The old models are nearly sorted already, which suits insertion sort.
        for model in range(agent * rows_per_agent, agent * rows_per_agent + 2 * model_count):
            if costs[model] == costs[model]:
                work = check_signals(work + count)
                rank = count
                while rank and costs[order[rank - 1]] > costs[model]:
                    order[rank] = order[rank - 1]
                    rank -= 1
                order[rank] = model
                count += 1
        survivor_count = 0
        for rank in range(count):
            work = check_signals(work + survivor_count)
            is_deferred[rank] = survivor_count == model_count
            for earlier in range(
                survivor_count if distinct and survivor_count < model_count else 0
            ):
                is_deferred[rank] |= errors[survivors[agent, earlier]] == errors[order[rank]]
            if not is_deferred[rank]:
                survivors[agent, survivor_count] = order[rank]
                survivor_count += 1
        for rank in range(count):
            if is_deferred[rank] and survivor_count < model_count:
                survivors[agent, survivor_count] = order[rank]
                survivor_count += 1
        if survivor_count < model_count:
            raise ValueError("knowledge rejects models that it accepted in an earlier time step.")
    return survivors


@jit_kernel
def search_actions(values: Floats, draws: Floats) -> Indices:
    """Return each agent's column of `values` by binary search, which can miss a narrow peak.

    Each step keeps the half with the higher midpoint. `draws`, of shape (agents, steps), breaks
    ties.
    """
    action_indices = np.empty(len(values), np.intp)
    for agent in range(len(values)):
        middle = radius = values.shape[1] // 2
        for step in range(draws.shape[1]):
            radius //= 2
            left, right = values[agent, middle - radius], values[agent, middle + radius]
            # Where the model is undefined, the agent assumes the worst value.
            left, right = left if left == left else -np.inf, right if right == right else -np.inf
            middle += (
                radius if right > left or (right == left and draws[agent, step] < 0.5) else -radius
            )
        action_indices[agent] = middle
    return action_indices


@jit_kernel
def record_observations(
    stored_variables: Floats,
    stored_outcomes: Floats,
    weights: Floats,
    time_steps: Genomes,
    latest_outcomes: Floats,
    total_outcomes: Floats,
    variables: Floats,
    outcomes: Floats,
    fade: float,
    rehearsal: float,
) -> bool:
    """Store one observation per agent. If any is not finite, change nothing and return False."""
    if not np.isfinite(variables.sum() + outcomes.sum()):
        return False
    for agent in range(len(stored_variables)):
        latest_outcomes[agent] = outcomes[agent % len(outcomes)]
        total_outcomes[agent] += latest_outcomes[agent]
        stored_count = min(time_steps[agent], weights.shape[1])
        nearest, min_distance = 0, np.inf
        for index in range(stored_count):
            # Even with fade=0, the older of two observations has a slightly lower weight.
            weights[agent, index] *= 1 - max(fade, 1e-12)
            distance = 0.0
            for variable in range(variables.shape[1]):
                difference = stored_variables[agent, variable, index] - variables[agent, variable]
                distance += difference**2
            if distance < min_distance:
                nearest, min_distance = index, distance
        weights[agent, nearest] += rehearsal * (1 - weights[agent, nearest]) * (stored_count > 0)
        index = stored_count if stored_count < weights.shape[1] else weights[agent].argmin()
        for variable in range(variables.shape[1]):
            stored_variables[agent, variable, index] = variables[agent, variable]
        stored_outcomes[agent, index], weights[agent, index] = latest_outcomes[agent], 1.0
        time_steps[agent] += 1
    return True
