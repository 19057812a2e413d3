"""Forward propagation and backpropagation kernels.

Weights are stored by layer and then by unit: a unit's incoming weights, and then its bias. The
activations of a network's units are stored in one row, inputs first.
"""

from typing import NamedTuple

import numpy as np

from evosoc.numerics.fast_math import exp
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import RngState, shuffle_in_place
from evosoc.numerics.types import Floats, Indices

SIGMOID, TANH, RELU, LINEAR, SOFTMAX = range(5)
ACTIVATIONS = ("sigmoid", "tanh", "relu", "linear", "softmax")
_BLOCK_SIZE = 128


class Topology(NamedTuple):
    """The layer sizes, and the indices in `ACTIVATIONS` of the hidden and output functions."""

    sizes: Indices
    hidden: int
    output: int


@jit_helper(fastmath={"contract"})
def _apply_activation(activation: int, sums: Floats) -> None:
    if activation == SIGMOID:
        for index in range(len(sums)):
            sums[index] = 1 / (1 + exp(-sums[index]))
    elif activation == TANH:
        for index in range(len(sums)):
            sums[index] = 2 / (1 + exp(-2 * sums[index])) - 1
    elif activation == RELU:
        for index in range(len(sums)):
            sums[index] = max(sums[index], 0.0)


@jit_helper(inline=True)
def _compute_derivative(activation: int, value: float) -> float:
    """Return the derivative of the activation function, given its `value`."""
    if activation == SIGMOID:
        return value * (1 - value)
    return (
        1 - value * value
        if activation == TANH
        else 0.0
        if activation == RELU and value <= 0
        else 1.0
    )


@jit_helper
def _apply_softmax(sums: Floats) -> None:
    maximum, total = -np.inf, 0.0
    for value in sums:
        maximum = max(maximum, value)
    for index in range(len(sums)):
        sums[index] = exp(sums[index] - maximum)
        total += sums[index]
    for index in range(len(sums)):
        sums[index] /= total


@jit_helper(fastmath={"contract", "reassoc"})
def _compute_weighted_sums(weights: Floats, layer_inputs: Floats, layer: Floats) -> None:
    for unit in range(len(layer)):
        unit_weights, total = weights[unit * (len(layer_inputs) + 1) :], 0.0
        for index in range(len(layer_inputs)):
            total += unit_weights[index] * layer_inputs[index]
        layer[unit] = total + unit_weights[len(layer_inputs)]


@jit_helper
def propagate_forward(topology: Topology, weights: Floats, units: Floats) -> None:
    """Compute the activations in `units`, whose first entries hold the inputs."""
    sizes, start, offset = topology.sizes, 0, 0
    for layer_index in range(1, len(sizes)):
        layer_start = start + sizes[layer_index - 1]
        layer = units[layer_start : layer_start + sizes[layer_index]]
        _compute_weighted_sums(weights[offset:], units[start:layer_start], layer)
        _apply_activation(
            topology.output if layer_index == len(sizes) - 1 else topology.hidden, layer
        )
        start, offset = layer_start, offset + (sizes[layer_index - 1] + 1) * sizes[layer_index]
    if topology.output == SOFTMAX:
        _apply_softmax(units[start:])


@jit_helper(fastmath={"contract"})
def propagate_backward(
    topology: Topology,
    weights: Floats,
    updates: Floats,
    units: Floats,
    errors: Floats,
    rate: float,
    momentum: float,
) -> None:
    """Apply one step of backpropagation with momentum to `weights` and their last `updates`.

    On entry, `errors` holds target minus activation for the units that have a target, and 0 for
    the others. On return it is all 0.
    """
    sizes, stop, offset = topology.sizes, len(units), len(weights)
    for layer_index in range(len(sizes) - 1, 0, -1):
        layer_start, input_count = stop - sizes[layer_index], sizes[layer_index - 1]
        layer_inputs, input_errors = (
            units[layer_start - input_count : layer_start],
            errors[layer_start - input_count : layer_start],
        )
        activation = topology.output if layer_index == len(sizes) - 1 else topology.hidden
        offset -= (input_count + 1) * sizes[layer_index]
        for unit in range(sizes[layer_index]):
            error = errors[layer_start + unit] * _compute_derivative(
                activation, units[layer_start + unit]
            )
            errors[layer_start + unit] = 0.0
            unit_weights, unit_updates = (
                weights[offset + unit * (input_count + 1) :],
                updates[offset + unit * (input_count + 1) :],
            )
            for index in range(input_count if layer_index > 1 else 0):
                input_errors[index] += error * unit_weights[index]
            for index in range(input_count):
                # 1e-200 keeps a decaying update out of the subnormal range, which is slow.
                unit_updates[index] = momentum * unit_updates[index] + (
                    rate * error * layer_inputs[index] + 1e-200
                )
                unit_weights[index] += unit_updates[index]
            unit_updates[input_count] = momentum * unit_updates[input_count] + rate * error
            unit_weights[input_count] += unit_updates[input_count]
        stop = layer_start


@jit_helper
def compute_output_errors(
    topology: Topology, weights: Floats, case: Floats, target: Floats, units: Floats, errors: Floats
) -> None:
    """Propagate one `case` forwards, and set the `errors` of the output units."""
    for index in range(len(case)):
        units[index] = case[index]
    propagate_forward(topology, weights, units)
    for index in range(-len(target), 0):
        errors[index] = target[index] - units[index]


@jit_kernel
def train_networks(
    topology: Topology,
    networks: Floats,
    inputs: Floats,
    targets: Floats,
    epochs: int,
    rate: float,
    momentum: float,
    rng_state: RngState,
) -> None:
    """Train each row of `networks` in place by online backpropagation, shuffling each epoch."""
    units, errors = np.zeros(topology.sizes.sum()), np.zeros(topology.sizes.sum())
    order, work = np.arange(len(inputs)), 0
    for row in range(len(networks)):
        weights, updates = networks[row], np.zeros(networks.shape[1])
        for _ in range(epochs):
            shuffle_in_place(rng_state, order)
            for case in order:
                work = check_signals(work + len(weights))
                compute_output_errors(topology, weights, inputs[case], targets[case], units, errors)
                propagate_backward(topology, weights, updates, units, errors, rate, momentum)


@jit_helper(fastmath={"contract"})
def _compute_block_sums(
    unit_weights: Floats, layer_inputs: Floats, input_count: int, sums: Floats
) -> None:
    """Compute one unit's weighted sums for a block of cases, from `input_count` rows of inputs."""
    count = len(sums)
    for case in range(count):
        sums[case] = unit_weights[input_count]
    # Four inputs at a time, so that the sums go to memory less often.
    for first in range(0, input_count - 3, 4):
        a, b = layer_inputs[first * count :], layer_inputs[(first + 1) * count :]
        c, d = layer_inputs[(first + 2) * count :], layer_inputs[(first + 3) * count :]
        p, q, r, s = (
            unit_weights[first],
            unit_weights[first + 1],
            unit_weights[first + 2],
            unit_weights[first + 3],
        )
        for case in range(count):
            sums[case] = sums[case] + p * a[case] + q * b[case] + r * c[case] + s * d[case]
    for last in range(input_count & -4, input_count):
        a, p = layer_inputs[last * count :], unit_weights[last]
        for case in range(count):
            sums[case] += p * a[case]


@jit_helper
def _propagate_block(topology: Topology, group: Floats, units: Floats, count: int) -> int:
    """Propagate a block of `count` cases, stored as a row for each unit so that loops vectorise.

    A layer holds the units of all networks in `group`. Return the offset of the output layer.
    """
    sizes, start, offset, filled = topology.sizes, 0, 0, topology.sizes[0] * count
    for layer_index in range(1, len(sizes)):
        input_count, first = sizes[layer_index - 1], filled
        for row in range(len(group)):
            layer_inputs = units[start + row * input_count * count * (layer_index > 1) :]
            for unit in range(sizes[layer_index]):
                unit_weights = group[row, offset + unit * (input_count + 1) :]
                _compute_block_sums(
                    unit_weights, layer_inputs, input_count, units[filled : filled + count]
                )
                filled += count
        _apply_activation(
            topology.output if layer_index == len(sizes) - 1 else topology.hidden,
            units[first:filled],
        )
        start, offset = first, offset + (input_count + 1) * sizes[layer_index]
    return start


@jit_kernel
def evaluate_networks(
    topology: Topology, networks: Floats, inputs: Floats, targets: Floats, results: Floats
) -> None:
    """Write the outputs of all networks to `results`, of shape (networks, outputs, cases).

    If `targets`, of shape (outputs, cases), is not empty, `results` has shape (networks, 1, 1), and
    accumulates the root square errors instead.
    """
    units, squares = np.zeros(topology.sizes.sum() * _BLOCK_SIZE), np.empty(_BLOCK_SIZE)
    for start in range(0, len(inputs), _BLOCK_SIZE):
        case_count = min(_BLOCK_SIZE, len(inputs) - start)
        padded_count = (case_count + 3) & -4
        for case in range(case_count):
            for index in range(inputs.shape[1]):
                units[index * padded_count + case] = inputs[start + case, index]
        # With few cases, several networks fill a block.
        for first in range(0, len(networks), _BLOCK_SIZE // padded_count):
            check_signals()
            group = networks[first : first + _BLOCK_SIZE // padded_count]
            output_layer = units[_propagate_block(topology, group, units, padded_count) :]
            shape = len(group), topology.sizes[-1], padded_count
            outputs = output_layer[: shape[0] * shape[1] * padded_count].reshape(shape)
            _store_block_results(
                topology, outputs, targets, start, squares[:case_count], results[first:]
            )


@jit_helper
def _store_block_results(
    topology: Topology,
    outputs: Floats,
    targets: Floats,
    start: int,
    squares: Floats,
    results: Floats,
) -> None:
    for row in range(len(outputs)):
        for case in range(len(squares) if topology.output == SOFTMAX else 0):
            _apply_softmax(outputs[row, :, case])
        if len(targets):
            results[row, 0, 0] += _sum_root_square_errors(outputs[row], targets, start, squares)
            continue
        for unit in range(outputs.shape[1]):
            source, target = outputs[row, unit], results[row, unit, start:]
            for case in range(len(squares)):
                target[case] = source[case]


@jit_helper(fastmath={"contract", "reassoc"})
def _sum_root_square_errors(outputs: Floats, targets: Floats, start: int, squares: Floats) -> float:
    squares[:] = 0.0
    for unit in range(len(outputs)):
        output, target = outputs[unit], targets[unit, start:]
        for case in range(len(squares)):
            error = target[case] - output[case]
            squares[case] += error * error
    total = 0.0
    for case in range(len(squares)):
        total += np.sqrt(squares[case])
    return total
