"""The update rules of a game on a graph. A strategy is 1 to cooperate and 0 to defect."""

from typing import NamedTuple

import numpy as np

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import RngState, draw_integer, draw_uniform
from evosoc.numerics.types import Floats, Genomes, Indices

RULES = ("best", "fermi", "moran", "death-birth")
BEST, FERMI, MORAN, DEATH_BIRTH = range(len(RULES))


class Adjacency(NamedTuple):
    """The graphs of games and of imitation, as the arrays of `numerics.graphs.Network`."""

    partner_starts: Indices
    partners: Indices
    role_model_starts: Indices
    role_models: Indices
    """The nodes that each node may imitate. Under Moran's rule, those that may imitate it."""


class UpdateParameters(NamedTuple):
    """The settings of `Society`, in the types that the kernels take."""

    payoff_matrix: Floats
    """Indexed by a node's strategy, and then by its partner's."""
    rule: int
    is_synchronous: bool
    strength: float
    mutation: float
    sums_payoffs: bool
    self_play: int
    max_payoff: float


class NodeState(NamedTuple):
    """Each node's strategy, and the values that are derived from the strategies."""

    strategies: Genomes
    cooperating_partner_counts: Indices
    payoffs: Floats
    sum_tree: Floats
    """For Moran's rule, a binary tree of sums whose second half is each node's fitness."""


@jit_helper(inline=True)
def _update_payoff(
    adjacency: Adjacency, parameters: UpdateParameters, state: NodeState, node: int
) -> None:
    strategy, starts = state.strategies[node], adjacency.partner_starts
    game_count = starts[node + 1] - starts[node] + parameters.self_play
    cooperator_count = state.cooperating_partner_counts[node] + strategy * parameters.self_play
    total = (
        cooperator_count * parameters.payoff_matrix[strategy, 1]
        + (game_count - cooperator_count) * parameters.payoff_matrix[strategy, 0]
    )
    state.payoffs[node] = total if parameters.sums_payoffs else total / max(game_count, 1)
    if parameters.rule == MORAN:
        tree, index = state.sum_tree, len(state.payoffs) + node
        tree[index] = np.exp(parameters.strength * (state.payoffs[node] - parameters.max_payoff))
        while index > 1:
            index >>= 1
            tree[index] = tree[2 * index] + tree[2 * index + 1]


@jit_kernel
def create_node_state(
    adjacency: Adjacency, parameters: UpdateParameters, strategies: Genomes
) -> NodeState:
    """Return the state of nodes that play `strategies`, which it holds without a copy."""
    node_count = len(strategies)
    sum_tree = np.zeros(2 * node_count * (parameters.rule == MORAN))
    state = NodeState(strategies, np.zeros(node_count, np.intp), np.zeros(node_count), sum_tree)
    for node in range(node_count):
        for edge in range(adjacency.partner_starts[node], adjacency.partner_starts[node + 1]):
            state.cooperating_partner_counts[node] += strategies[adjacency.partners[edge]]
        _update_payoff(adjacency, parameters, state, node)
    return state


@jit_helper(inline=True)
def _choose_role_model(
    adjacency: Adjacency,
    parameters: UpdateParameters,
    state: NodeState,
    node: int,
    rng_state: RngState,
) -> int:
    """Return the node whose strategy `node` copies, which may be itself."""
    payoffs = state.payoffs
    start, stop = adjacency.role_model_starts[node], adjacency.role_model_starts[node + 1]
    if start == stop:
        return node
    if parameters.rule == FERMI:
        other = adjacency.role_models[start + draw_integer(rng_state, stop - start)]
        probability = 1 / (1 + np.exp(parameters.strength * (payoffs[node] - payoffs[other])))
        return int(other) if draw_uniform(rng_state) < probability else node
    chosen, best_payoff, total_weight = node, -np.inf, 0.0
    for edge in range(start, stop):
        best_payoff = max(best_payoff, payoffs[adjacency.role_models[edge]])
    if parameters.rule == BEST and best_payoff <= payoffs[node]:
        return node
    for edge in range(start, stop):
        gap = payoffs[adjacency.role_models[edge]] - best_payoff
        weight = 1.0 * (gap == 0) if parameters.rule == BEST else np.exp(parameters.strength * gap)
        total_weight += weight
        if weight and draw_uniform(rng_state) * total_weight < weight:
            chosen = adjacency.role_models[edge]
    return chosen


@jit_helper(inline=True)
def _mutate_strategy(strategy: int, parameters: UpdateParameters, rng_state: RngState) -> int:
    return (
        1 - strategy
        if parameters.mutation and draw_uniform(rng_state) < parameters.mutation
        else strategy
    )


@jit_helper
def _update_one_node(
    adjacency: Adjacency, parameters: UpdateParameters, state: NodeState, rng_state: RngState
) -> int:
    """Make one asynchronous update, and return the change in the number of cooperators."""
    node_count, tree = len(state.payoffs), state.sum_tree
    if parameters.rule == MORAN:
        index = 1
        while index < node_count:
            index = 2 * index + (draw_uniform(rng_state) * tree[index] >= tree[2 * index])
        source = node = index - node_count
        start, stop = adjacency.role_model_starts[source], adjacency.role_model_starts[source + 1]
        if start < stop:
            node = adjacency.role_models[start + draw_integer(rng_state, stop - start)]
    else:
        node = draw_integer(rng_state, node_count)
        source = _choose_role_model(adjacency, parameters, state, node, rng_state)
    strategy = _mutate_strategy(state.strategies[source], parameters, rng_state)
    change = strategy - state.strategies[node]
    if change:
        state.strategies[node] += change
        _update_payoff(adjacency, parameters, state, node)
        for edge in range(adjacency.partner_starts[node], adjacency.partner_starts[node + 1]):
            state.cooperating_partner_counts[adjacency.partners[edge]] += change
            _update_payoff(adjacency, parameters, state, adjacency.partners[edge])
    return int(change)


@jit_kernel
def advance_generations(
    adjacency: Adjacency,
    parameters: UpdateParameters,
    strategies: Genomes,
    generation_count: int,
    rng_state: RngState,
) -> int:
    """Update `strategies` in place, and return the number of cooperators.

    It returns early in an absorbing state.
    """
    state, node_count = create_node_state(adjacency, parameters, strategies), len(strategies)
    cooperator_count = int(strategies.astype(np.intp).sum())
    work, update_cost = 0, 1 + (len(adjacency.partners) + len(adjacency.role_models)) // node_count
    for generation in range(generation_count):
        if cooperator_count % node_count == 0 and not parameters.mutation:
            break
        if parameters.is_synchronous:
            state = create_node_state(adjacency, parameters, strategies) if generation else state
            previous_strategies, cooperator_count = strategies.copy(), 0
            for node in range(node_count):
                work = check_signals(work + update_cost)
                source = _choose_role_model(adjacency, parameters, state, node, rng_state)
                strategies[node] = _mutate_strategy(
                    previous_strategies[source], parameters, rng_state
                )
                cooperator_count += int(strategies[node])
        else:
            for _ in range(node_count):
                work = check_signals(work + update_cost)
                cooperator_count += _update_one_node(adjacency, parameters, state, rng_state)
    return cooperator_count
