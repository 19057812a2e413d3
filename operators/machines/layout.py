"""The record layout of Mealy machines, which give an output and change state on each input."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evosoc.core.compatibility import IncompatibleError
from evosoc.errors import SettingError, format_value
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Genomes, Indices

MAX_STATES = MAX_SYMBOLS = 1000
_FIELDS = ("size", "start", "symbols", "first", "next", "output")


@functools.lru_cache(maxsize=64)
def get_machine_dtype(max_states: int, input_count: int) -> np.dtype[np.void]:
    """Return the structured dtype of machines with up to `max_states` states.

    The field `size` is the number of states in use, `start` the initial state, `symbols` the
    number of outputs, and `first` the output before any input. The tables `next` and `output`
    have shape (max_states, input_count).
    """
    scalars = [(name, np.int16) for name in _FIELDS[:4]]
    tables = [(name, np.int16, (max_states, input_count)) for name in _FIELDS[4:]]
    return np.dtype([*scalars, *tables])


def to_machine_array(genomes: Any) -> Genomes:
    """Validate a population of machines, or one individual, and return it as an array."""
    if isinstance(genomes, dict) and tuple(genomes) == _FIELDS:
        genomes = np.array([tuple(genomes.values())], get_machine_dtype(*np.shape(genomes["next"])))
    genomes = np.ascontiguousarray(genomes)
    validate_machines(genomes)
    return np.asarray(genomes)


def validate_machines(genomes: Genomes) -> None:
    """Raise `SettingError` unless `genomes` are machines whose states and outputs are in range."""
    names = genomes.dtype.names
    if names != _FIELDS or genomes.dtype != get_machine_dtype(*genomes.dtype["next"].shape):
        raise IncompatibleError(
            f"These genomes are not machines: their dtype is {genomes.dtype}. Create them with "
            "random_machines."
        )
    if (row := _find_invalid_row(genomes)) >= 0:
        raise SettingError(f"Machine {row} refers to a state or an output that it does not have.")


@jit_kernel
def _find_invalid_row(machines: Genomes) -> int:
    for row in range(len(machines)):
        machine = machines[row]
        size, symbols, transitions = machine["size"], machine["symbols"], machine["next"]
        is_valid = (
            0 <= machine["start"] < size <= len(transitions) and 0 <= machine["first"] < symbols
        )
        for state in range(size * is_valid):
            for symbol in range(transitions.shape[1]):
                is_valid &= 0 <= transitions[state, symbol] < size
                is_valid &= 0 <= machine["output"][state, symbol] < symbols
        if not is_valid:
            return row
    return -1


def respond(genomes: Any, inputs: ArrayLike) -> Genomes:
    """Run a population of machines on one input sequence.

    Parameters
    ----------
    genomes
        Machines, as from `random_machines`.
    inputs
        Input indices, with shape (steps,).

    Returns
    -------
    numpy.ndarray
        Output indices, with shape (machines, steps + 1). Column 0 is the output before any input.

    Examples
    --------
    >>> genomes = operators.random_machines(2, np.random.default_rng(1))
    >>> operators.machines.respond(genomes, [0, 1, 1]).tolist()
    [[0, 0, 1, 1], [0, 0, 0, 1]]
    """
    machines, symbols = to_machine_array(genomes), np.asarray(inputs, np.intp)
    input_count = machines["next"].shape[2]
    if symbols.ndim != 1 or ((symbols < 0) | (symbols >= input_count)).any():
        raise SettingError(
            f"inputs must be a sequence of integers from 0 to {input_count - 1}, got "
            f"{format_value(symbols)}."
        )
    check_memory(10 * len(machines) * len(symbols), "That many outputs")
    return _run_machines(machines, symbols).T


@jit_kernel
def _run_machines(machines: Genomes, inputs: Indices) -> Genomes:
    """Return outputs of shape (steps + 1, machines).

    The inner loop is over machines, so that consecutive table lookups are independent.
    """
    outputs = np.empty((len(inputs) + 1, len(machines)), np.int16)
    states = np.empty(len(machines), np.uint16)
    for row in range(len(machines)):
        states[row], outputs[0, row] = machines[row]["start"], machines[row]["first"]
    for time_step in range(len(inputs)):
        symbol, step_outputs = np.uint16(inputs[time_step]), outputs[time_step + 1]
        for row in range(len(machines)):
            step_outputs[row] = machines[row]["output"][states[row], symbol]
            states[row] = machines[row]["next"][states[row], symbol]
    return outputs
