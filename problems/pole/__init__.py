"""Balancing a pole on a cart, with the constants of Barto, Sutton and Anderson (1983)."""

import itertools
from typing import Any

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator

from evosoc.core.operators import fitness
from evosoc.core.population import REALS
from evosoc.core.settings import BoundedCount
from evosoc.core.settings import PositiveInt as PositiveInt
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.networks import Network
from evosoc.operators.networks.propagation import Topology, propagate_forward
from evosoc.problems._shared.networks import HiddenLayerSizes, NetworkProblem, create_weight_toolbox

_GRAVITY = 9.8
_TOTAL_MASS = 1.1
_POLE_MASS = 0.1
_HALF_LENGTH = 0.5
_FORCE = 10.0
_TIME_STEP = 0.02
_MAX_POSITION = 2.4
_MAX_ANGLE = np.radians(12)
INITIAL_STATES = np.array(list(itertools.product((-1.2, 1.2), (0.0,), (-0.1, 0.1), (-0.2, 0.2))))
"""Shape (8, 4): the cart's position and velocity, and the pole's angle and angular velocity."""


@fitness(kind="deterministic", weights=(1.0,), accepts=REALS)
def count_balanced_steps(genomes: Genomes, rng: Generator, *, network: Any, steps: int) -> Floats:
    """Return each network's mean number of time steps before failure, at most `steps`."""
    return _simulate_trials(
        network.topology, network.to_weight_rows(genomes), INITIAL_STATES, steps
    )


@jit_kernel
def _simulate_trials(
    topology: Topology, networks: Floats, initial_states: Floats, steps: int
) -> Floats:
    step_counts, activations, work = np.zeros(len(networks)), np.zeros(topology.sizes.sum()), 0
    for row in range(len(networks)):
        weights = networks[row]
        for state in initial_states:
            position, velocity, angle, angular_velocity = state[0], state[1], state[2], state[3]
            for _ in range(steps):
                work = check_signals(work + len(weights))
                activations[0], activations[1], activations[2], activations[3] = (
                    position / _MAX_POSITION,
                    velocity / 2,
                    angle / _MAX_ANGLE,
                    angular_velocity / 2,
                )
                propagate_forward(topology, weights, activations)
                sine, cosine = np.sin(angle), np.cos(angle)
                force = _FORCE if activations[-1] > 0.5 else -_FORCE
                force_per_mass = (
                    force + _POLE_MASS * _HALF_LENGTH * angular_velocity**2 * sine
                ) / _TOTAL_MASS
                angular_acceleration = (_GRAVITY * sine - cosine * force_per_mass) / (
                    _HALF_LENGTH * (4 / 3 - _POLE_MASS * cosine**2 / _TOTAL_MASS)
                )
                position, angle = (
                    position + _TIME_STEP * velocity,
                    angle + _TIME_STEP * angular_velocity,
                )
                velocity += _TIME_STEP * (
                    force_per_mass
                    - _POLE_MASS * _HALF_LENGTH * angular_acceleration * cosine / _TOTAL_MASS
                )
                angular_velocity += _TIME_STEP * angular_acceleration
                if abs(position) > _MAX_POSITION or abs(angle) > _MAX_ANGLE:
                    break
                step_counts[row] += 1
    return step_counts / len(initial_states)


class Pole(NetworkProblem):
    """Evolve a neural network controller that balances a pole on a cart.

    This is a reinforcement learning task: the network pushes the cart left or right, and has no
    target outputs.

    Examples
    --------
    >>> result = evosoc.run(problems.Pole(steps=50), generations=2, seed=1)
    """

    hidden: HiddenLayerSizes = (3,)
    """The number of units in each hidden layer, or 0 for no hidden layer."""
    steps: BoundedCount = 500
    """The maximum number of time steps in a trial. The fitness is the mean length of eight
    trials."""

    def create_network(self) -> Network:
        """Create a network with the four state variables as inputs, and one output."""
        return Network(4, *self.hidden, 1, hidden="tanh")

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a genetic algorithm on the controller's weights."""
        network = self.create_network()
        toolbox = create_weight_toolbox(network, (1.0,), population=50, generations=30)
        toolbox.register("evaluate", count_balanced_steps, network=network, steps=self.steps)
        return toolbox
