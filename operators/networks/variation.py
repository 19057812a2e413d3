"""Operators for network weights. Any operator or algorithm for real vectors also evolves them."""

from typing import Any

from numpy.random import Generator

from evosoc.core.operators import Keywords, fitness, mutation, sampler
from evosoc.core.population import REALS
from evosoc.core.settings import PositiveFloat, PositiveInt
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.networks.network import Momentum, Network
from evosoc.operators.reals.space import compute_real_diversity


def _compute_weight_diversity(genomes: Genomes, settings: Keywords) -> float:
    spread = settings.get("spread", 0.5)
    return compute_real_diversity(genomes, {"low": -spread, "high": spread})


@sampler(diversity=_compute_weight_diversity)
def random_weights(
    n: int, rng: Generator, *, network: Network, spread: PositiveFloat = 0.5
) -> Genomes:
    """Sample uniform initial weights for a neural network.

    The genomes are real vectors without bounds.

    Parameters
    ----------
    network
        The architecture, a `Network`.
    spread
        The weights are uniform from `-spread` to `spread`.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.random_weights(5, rng, network=operators.networks.Network(2, 3, 1)).shape
    (5, 13)
    """
    return network.random(n, rng, spread)


@fitness(kind="deterministic", weights=(-1.0,), accepts=REALS)
def network_error(
    genomes: Genomes, rng: Generator, *, network: Network, inputs: Any, targets: Any
) -> Floats:
    """Compute each network's mean root square error, to be minimised.

    It accepts real vectors of `network.size` weights.

    Parameters
    ----------
    network
        The architecture, a `Network`.
    inputs, targets
        The cases, with shapes (cases, input units) and (cases, output units).

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> cases = {"network": operators.networks.Network(1, 1), "inputs": [0, 1], "targets": [0, 1]}
    >>> operators.network_error([[0.0, 0.0]], rng, **cases).tolist()
    [0.5]
    """
    return network.error(genomes, inputs, targets)


@mutation(accepts=REALS)
def backpropagation(
    genomes: Genomes,
    rng: Generator,
    *,
    network: Network,
    inputs: Any,
    targets: Any,
    epochs: PositiveInt = 1,
    rate: PositiveFloat = 0.1,
    momentum: Momentum = 0.9,
) -> Genomes:
    """Train each network by online backpropagation with momentum.

    It accepts real vectors of `network.size` weights. As `improve`, it is lifetime learning.

    Parameters
    ----------
    network
        The architecture, a `Network`.
    inputs, targets
        The cases, with shapes (cases, input units) and (cases, output units).
    epochs
        The number of passes over the cases.
    rate
        The learning rate.
    momentum
        The fraction of the previous weight update that is added to the next.

    References
    ----------
    Rumelhart, D. E., Hinton, G. E. and Williams, R. J. (1986). Learning representations by
    back-propagating errors. Nature 323.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> cases = {"network": operators.networks.Network(1, 1), "inputs": [0, 1], "targets": [0, 1]}
    >>> trained = operators.backpropagation([[0.0, 0.0]], rng, epochs=200, **cases)
    >>> operators.network_error(trained, rng, **cases).round(1).tolist()
    [0.1]
    """
    return network.train(genomes, inputs, targets, rng, epochs=epochs, rate=rate, momentum=momentum)
