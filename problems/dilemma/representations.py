"""Conversion of finite-state machines, GP trees and neural networks to players."""

import functools
from typing import Any

import numpy as np

from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators import trees
from evosoc.operators.machines import Machine
from evosoc.operators.machines.layout import to_machine_array
from evosoc.operators.networks import Network
from evosoc.problems.dilemma.players import Players

MOVES = "DC"


def machine_players(machines: Any) -> Players:
    """Convert finite-state machines to players.

    Parameters
    ----------
    machines
        Machine genomes in which symbol 1 cooperates, or a `Machine` on the symbols C and D.
    """
    if isinstance(machines, Machine):
        named = machines
        machines = Machine(named.transitions, named.first, named.start, MOVES, MOVES).genome()
    machines = to_machine_array(machines)
    if machines["next"].shape[2] != 2 or (machines["symbols"] != 2).any():
        raise SettingError("A machine for the dilemma needs two inputs and two outputs.")
    return Players(*_build_transition_tables(machines))


@jit_kernel
def _build_transition_tables(machines: Genomes) -> tuple[Genomes, Genomes]:
    """A position includes the next move, so one state serves for both moves."""
    initial_positions = np.empty(len(machines), np.uint32)
    transitions = np.zeros((len(machines), 4 * machines["next"].shape[1]), np.uint32)
    for row in range(len(machines)):
        machine = machines[row]
        initial_positions[row] = 4 * machine["start"] + 3 * machine["first"]
        for entry in range(4 * machine["size"]):
            state_and_input = entry >> 2, entry & 1
            transitions[row, entry] = (
                4 * machine["next"][state_and_input] + 3 * machine["output"][state_and_input]
            )
    return initial_positions, transitions


def as_machine(player: Players) -> Machine:
    """Return the minimal `Machine` that behaves like `player` in noise-free games.

    Examples
    --------
    >>> from evosoc.problems.dilemma import as_machine, classics
    >>> machine = as_machine(classics("grudger"))
    """
    reachable, transitions = [int(player.initial_positions[0])], {}
    visited = set(reachable)
    for position in reachable:
        for move, name in enumerate(MOVES):
            next_position = player.get_next_position(0, position, move)
            transitions[position, name] = next_position, MOVES[next_position & 1]
            if next_position not in visited:
                visited.add(next_position)
                reachable.append(next_position)
    return Machine(transitions, MOVES[reachable[0] & 1], None, "CD", "CD").minimised()


@functools.lru_cache(maxsize=8)
def _enumerate_histories(memory: int) -> tuple[Floats, Genomes]:
    """Return the inputs of all histories of up to `memory` outcomes, and their successor table."""
    histories: list[tuple[int, ...]] = [()]
    for history in histories:
        if len(history) < memory:
            histories += [(outcome, *history) for outcome in range(4)]
    indices = {history: index for index, history in enumerate(histories)}
    inputs = np.zeros((len(histories), memory, 2))
    for row, history in zip(inputs, histories, strict=True):
        row[: len(history)] = 2 * np.column_stack(np.divmod(history, 2)) - 1
    successors = [
        indices[(outcome, *history)[:memory]] for history in histories for outcome in range(4)
    ]
    return inputs.reshape(len(histories), -1), np.array(successors, np.uint32)


def _create_threshold_players(values: Floats, memory: int) -> Players:
    positions = (4 * np.arange(values.shape[1]) + 3 * (values >= 0)).astype(np.uint32)
    return Players(positions[:, 0].copy(), positions.take(_enumerate_histories(memory)[1], axis=1))


@functools.lru_cache(maxsize=8)
def create_primitive_set(memory: int) -> Any:
    """Create the primitive set of a strategy tree.

    The variables own1 and other1 are the latest moves: 1 for C, -1 for D, and 0 before the game.
    """
    names = [f"{side}{lag + 1}" for lag in range(memory) for side in ("own", "other")]
    return trees.primitive_set(names, ["add", "sub", "mul", "max", "min"], constants=(-1, 1))


def tree_players(genomes: Any, memory: int = 3) -> Players:
    """Convert trees on `create_primitive_set(memory)` to players, which cooperate at 0 or more."""
    pset = create_primitive_set(memory)
    if isinstance(genomes, list):
        genomes = trees.from_deap([genomes], pset)
    return _create_threshold_players(
        trees.predict(genomes, pset, _enumerate_histories(memory)[0].T), memory
    )


def create_strategy_network(memory: int) -> Network:
    """Create the network of a strategy, which has the inputs of a strategy tree."""
    return Network(2 * memory, 4, 1, hidden="tanh", output="linear")


def network_players(weights: Any, memory: int = 3) -> Players:
    """Convert weights of `create_strategy_network(memory)` to players, as `tree_players` does."""
    network = create_strategy_network(memory)
    return _create_threshold_players(
        network.outputs(network.to_weight_rows(weights), _enumerate_histories(memory)[0])[..., 0],
        memory,
    )
