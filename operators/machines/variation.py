"""The sampler of finite-state machines, Fogel's five mutations, and a crossover."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from evosoc.core.operators import crossover, mutation, sampler
from evosoc.core.settings import PositiveInt
from evosoc.errors import SettingError
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.splitmix import RngState, create_rng_state, draw_integer
from evosoc.numerics.types import Genomes, Indices
from evosoc.operators.machines.layout import (
    MAX_STATES,
    MAX_SYMBOLS,
    get_machine_dtype,
    validate_machines,
)

StateCount = Annotated[int, Field(ge=1, le=MAX_STATES)]
SymbolCount = Annotated[int, Field(ge=1, le=MAX_SYMBOLS)]

_OUTPUT, _TRANSITION, _ADD, _DELETE, _START, _ANY = range(6)
_RECORDS = ("records",)


@sampler
def random_machines(
    n: int,
    rng: Generator,
    *,
    inputs: SymbolCount = 2,
    outputs: SymbolCount = 2,
    max_states: StateCount = 8,
    states: StateCount | None = None,
) -> Genomes:
    """Sample random finite-state machines (Mealy machines).

    Parameters
    ----------
    inputs, outputs
        The sizes of the input and output alphabets.
    max_states
        The capacity of a genome, which also limits all later machines.
    states
        The initial number of states. By default it is uniform from 1 to `max_states`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.random_machines(4, rng, max_states=5)["size"].tolist()
    [3, 3, 4, 5]
    """
    if states is not None and states > max_states:
        raise SettingError(f"states={states} is above max_states={max_states}.")
    check_memory(
        24 * n * max_states * inputs, f"A population of {n:,} machines with max_states={max_states}"
    )
    machines = np.zeros(n, get_machine_dtype(max_states, inputs))
    sizes = rng.integers(states or 1, states or max_states, n, endpoint=True)
    is_used, shape = np.arange(max_states)[:, None] < sizes[:, None, None], machines["next"].shape
    machines["size"], machines["symbols"] = sizes, outputs
    machines["start"], machines["first"] = rng.integers(0, sizes), rng.integers(0, outputs, n)
    machines["next"] = is_used * rng.integers(0, sizes[:, None, None], shape)
    machines["output"] = is_used * rng.integers(0, outputs, shape)
    return machines


@jit_helper(inline=True)
def _draw_different(rng_state: RngState, value: int, count: int) -> int:
    return (value + 1 + draw_integer(rng_state, count - 1)) % count


@jit_helper
def _delete_state(machine: np.void, deleted: int, rng_state: RngState) -> None:
    """Move the last state to index `deleted`, and redirect references to `deleted` at random."""
    transitions, outputs, last = machine["next"], machine["output"], machine["size"] - 1
    for symbol in range(transitions.shape[1]):
        transitions[deleted, symbol], outputs[deleted, symbol] = (
            transitions[last, symbol],
            outputs[last, symbol],
        )
        transitions[last, symbol] = outputs[last, symbol] = 0
        for state in range(last):
            transitions[state, symbol] = _renumber_state(
                transitions[state, symbol], deleted, last, rng_state
            )
    machine["start"], machine["size"] = (
        _renumber_state(machine["start"], deleted, last, rng_state),
        last,
    )


@jit_helper(inline=True)
def _renumber_state(state: int, deleted: int, last: int, rng_state: RngState) -> int:
    return (
        draw_integer(rng_state, last) if state == deleted else deleted if state == last else state
    )


@jit_helper
def _try_mutation(machine: np.void, mutation_type: int, rng_state: RngState) -> bool:
    """Apply one mutation, and return False if the machine does not allow its type."""
    transitions, outputs, size = machine["next"], machine["output"], int(machine["size"])
    state, symbol = draw_integer(rng_state, size), draw_integer(rng_state, transitions.shape[1])
    if mutation_type == _OUTPUT and machine["symbols"] > 1:
        if draw_integer(rng_state, size * transitions.shape[1] + 1) == 0:
            machine["first"] = _draw_different(rng_state, machine["first"], machine["symbols"])
        else:
            outputs[state, symbol] = _draw_different(
                rng_state, outputs[state, symbol], machine["symbols"]
            )
    elif mutation_type == _ADD and size < len(transitions):
        for column in range(transitions.shape[1]):
            transitions[size, column] = draw_integer(rng_state, size + 1)
            outputs[size, column] = draw_integer(rng_state, machine["symbols"])
        transitions[state, symbol], machine["size"] = size, size + 1
    elif mutation_type == _TRANSITION and size > 1:
        transitions[state, symbol] = _draw_different(rng_state, transitions[state, symbol], size)
    elif mutation_type == _DELETE and size > 1:
        _delete_state(machine, state, rng_state)
    elif mutation_type == _START and size > 1:
        machine["start"] = _draw_different(rng_state, machine["start"], size)
    else:
        return False
    return True


@jit_kernel
def _mutate_machines(
    machines: Genomes, rows: Indices, mutation_type: int, max_changes: int, rng_state: RngState
) -> None:
    work = 0
    for row in rows:
        machine = machines[row]
        if mutation_type != _ANY:
            _try_mutation(machine, mutation_type, rng_state)
        elif machine["symbols"] > 1 or len(machine["next"]) > 1:
            remaining_count = 1 + draw_integer(rng_state, max_changes)
            while remaining_count:
                work = check_signals(work + len(machine["next"]))
                remaining_count -= _try_mutation(machine, draw_integer(rng_state, _ANY), rng_state)


def _apply_mutation(
    mutation_type: int, machines: Genomes, rows: Indices, rng: Generator, max_changes: int = 1
) -> None:
    validate_machines(machines)
    _mutate_machines(machines, rows, mutation_type, max_changes, create_rng_state(rng))


@mutation(accepts=_RECORDS, in_place=True)
def change_output(machines: Genomes, rows: Indices, rng: Generator) -> None:
    """Change one output symbol of a machine.

    That may be the output before any input. It accepts machines, as from `random_machines`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> parents = operators.random_machines(1, rng, states=3)
    >>> int((operators.change_output(parents, rng)["output"] != parents["output"]).sum())
    1
    """
    _apply_mutation(_OUTPUT, machines, rows, rng)


@mutation(accepts=_RECORDS, in_place=True)
def change_transition(machines: Genomes, rows: Indices, rng: Generator) -> None:
    """Redirect one transition of a machine to another state.

    It accepts machines, as from `random_machines`, and leaves those with one state unchanged.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> parents = operators.random_machines(1, rng, states=3)
    >>> int((operators.change_transition(parents, rng)["next"] != parents["next"]).sum())
    1
    """
    _apply_mutation(_TRANSITION, machines, rows, rng)


@mutation(accepts=_RECORDS, in_place=True)
def add_state(machines: Genomes, rows: Indices, rng: Generator) -> None:
    """Add a random state to a machine, and redirect one transition to it.

    It accepts machines, as from `random_machines`, and leaves those at `max_states` unchanged.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.add_state(operators.random_machines(2, rng, states=3), rng)["size"].tolist()
    [4, 4]
    """
    _apply_mutation(_ADD, machines, rows, rng)


@mutation(accepts=_RECORDS, in_place=True)
def delete_state(machines: Genomes, rows: Indices, rng: Generator) -> None:
    """Delete a random state of a machine.

    Transitions to it are redirected at random. It accepts machines, as from `random_machines`, and
    leaves those with one state unchanged.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.delete_state(operators.random_machines(2, rng, states=3), rng)["size"].tolist()
    [2, 2]
    """
    _apply_mutation(_DELETE, machines, rows, rng)


@mutation(accepts=_RECORDS, in_place=True)
def change_start(machines: Genomes, rows: Indices, rng: Generator) -> None:
    """Change the initial state of a machine.

    It accepts machines, as from `random_machines`, and leaves those with one state unchanged.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> parents = operators.random_machines(1, rng, states=2)
    >>> parents["start"].tolist(), operators.change_start(parents, rng)["start"].tolist()
    ([0], [1])
    """
    _apply_mutation(_START, machines, rows, rng)


@mutation(accepts=_RECORDS, in_place=True)
def machine_mutation(
    machines: Genomes, rows: Indices, rng: Generator, *, changes: PositiveInt = 1
) -> None:
    """Apply a random choice of Fogel's five machine mutations.

    They are `change_output`, `change_transition`, `add_state`, `delete_state` and `change_start`.
    Only those that can change the machine are drawn. It accepts machines, as from
    `random_machines`.

    Parameters
    ----------
    changes
        The maximum number of mutations of each machine. The number is uniform from 1 to `changes`.

    References
    ----------
    Fogel, L. J., Owens, A. J. and Walsh, M. J. (1966). Artificial Intelligence through Simulated
    Evolution. Wiley.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> parents = operators.random_machines(3, rng)
    >>> (operators.machine_mutation(parents, rng) != parents).tolist()
    [True, True, True]
    """
    _apply_mutation(_ANY, machines, rows, rng, changes)


@crossover(accepts=_RECORDS, in_place=True)
def state_crossover(machines: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Swap the states of two machines from a random index on.

    This is one-point crossover of the state tables, so the sizes are swapped too. Transitions
    beyond a child's last state wrap around. It accepts machines, as from `random_machines`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> small, large = (operators.random_machines(1, rng, states=count) for count in (2, 5))
    >>> [child["size"].item() for child in operators.state_crossover(small, large, rng)]
    [5, 2]
    """
    validate_machines(machines)
    if (machines["symbols"][first] != machines["symbols"][second]).any():
        raise SettingError(
            "state_crossover needs parents with equal numbers of outputs, got "
            f"{np.unique(machines['symbols']).tolist()}."
        )
    _swap_states(machines, first, second, create_rng_state(rng))


@jit_kernel
def _swap_states(machines: Genomes, first: Indices, second: Indices, rng_state: RngState) -> None:
    for pair in range(len(first)):
        first_machine, second_machine = machines[first[pair]], machines[second[pair]]
        cut = 1 + draw_integer(rng_state, min(first_machine["size"], second_machine["size"]))
        for left, right in (
            (first_machine["next"], second_machine["next"]),
            (first_machine["output"], second_machine["output"]),
        ):
            for state in range(cut, max(first_machine["size"], second_machine["size"])):
                for symbol in range(left.shape[1]):
                    left_entry = left[state, symbol]
                    left[state, symbol], right[state, symbol] = right[state, symbol], left_entry
        first_machine["size"], second_machine["size"] = (
            second_machine["size"],
            first_machine["size"],
        )
        for child in (first_machine, second_machine):
            # References beyond the child's last state wrap around.
            child["start"] %= child["size"]
            child["next"][:] = child["next"] % child["size"]
