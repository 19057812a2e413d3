"""Base classes of the problems whose genome is the weight vector of a neural network."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import BeforeValidator
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.algorithms.simulation import TimeStepping
from evosoc.core.settings import BoundedCount, PositiveFloat, PositiveInt
from evosoc.numerics.types import Floats
from evosoc.operators.networks.network import HiddenActivation, Momentum, Network, OutputActivation
from evosoc.problems._shared.plotting import GenomePlotProblem

HiddenLayerSizes = Annotated[
    tuple[PositiveInt, ...],
    BeforeValidator(lambda value: value if np.ndim(value) else [value] * bool(value)),
]
"""The unit count of one hidden layer, a sequence of counts, or 0 for no hidden layer."""


@dataclass(frozen=True)
class Dataset:
    """Pairs of inputs and targets, of shapes (examples, inputs) and (examples, outputs)."""

    train: tuple[Floats, Floats]
    test: tuple[Floats, Floats]


def create_weight_toolbox(network: Network, weights: tuple[float, ...], **defaults: Any) -> Toolbox:
    """Create a genetic algorithm's toolbox for the weights of `network`, without `evaluate`.

    `weights` are the fitness weights, and `defaults` are entries of `toolbox.defaults`.
    """
    toolbox = Toolbox()
    toolbox.register("population", operators.random_weights, network=network, weights=weights)
    toolbox.register("select", operators.tournament, size=3)
    toolbox.register("mate", operators.blend)
    toolbox.register("mutate", operators.gaussian, sigma=1.0, rate=min(0.3, 4 / network.size))
    toolbox.unfit = ("polynomial",)
    toolbox.defaults = {"population": 100, "cxpb": 0.6, "mutpb": 1.0, "elite": 1} | defaults
    return toolbox


class NetworkProblem(GenomePlotProblem):
    """A problem whose genome is a network's weights."""

    figure_name = "network"

    def create_network(self) -> Network:
        """Create the network architecture that the genomes parameterise."""
        raise NotImplementedError

    def describe(self, genome: Any) -> str:
        """Return the layer sizes of the network as text."""
        return f"a {'-'.join(map(str, self.create_network().layers))} network"

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw the network that has the weights `genome`."""
        self.create_network().draw(genome, figure)


class SupervisedProblem(NetworkProblem):
    """A problem in which a network learns from examples, by training, evolution or both."""

    method: Literal["backpropagation", "evolution", "lamarck", "baldwin"] = "backpropagation"
    """The learning method: backpropagation with restarts, a genetic algorithm on the weights, or a
    genetic algorithm with Lamarckian or Baldwinian training."""
    hidden: HiddenLayerSizes = (4,)
    """The number of units in each hidden layer, or 0 for no hidden layer."""
    activation: HiddenActivation = "sigmoid"
    """The activation function of the hidden units."""
    output: OutputActivation = "sigmoid"
    """The activation function of the output units."""
    rate: PositiveFloat = 0.03
    """The learning rate of backpropagation."""
    momentum: Momentum = 0.9
    """The fraction of each weight's previous update that is added to the next."""
    epochs: BoundedCount = 1
    """The number of passes through the training set in each generation."""

    def _load_dataset(self) -> Dataset:
        raise NotImplementedError

    @functools.cached_property
    def examples(self) -> Dataset:
        """The training set and the test set."""
        return self._load_dataset()

    def create_network(self) -> Network:
        """Create a network with the dataset's numbers of inputs and outputs."""
        inputs, targets = self.examples.train
        layers = inputs.shape[1], *self.hidden, targets.shape[1]
        return Network(layers, hidden=self.activation, output=self.output)

    def compute_accuracies(self, genome: Any) -> tuple[float, float]:
        """Return the accuracy of `genome` on the training set and on the test set."""
        network = self.create_network()
        return (
            float(network.accuracy(genome, *self.examples.train)),
            float(network.accuracy(genome, *self.examples.test)),
        )

    def toolbox(self) -> Toolbox:
        """Create the toolbox that minimises the training error by `method`."""
        network, examples = self.create_network(), self.examples
        cases: dict[str, Any] = {
            "network": network,
            "inputs": examples.train[0],
            "targets": examples.train[1],
        }
        training: dict[str, Any] = {
            "epochs": self.epochs,
            "rate": self.rate,
            "momentum": self.momentum,
        }
        toolbox = create_weight_toolbox(network, (-1.0,), generations=300)
        toolbox.register("evaluate", operators.network_error, **cases)
        toolbox.shared = cases
        if self.method == "backpropagation":
            toolbox.unregister("mutate")
            step = functools.partial(_train_networks, **cases, **training)
            # Each member is a restart.
            toolbox.defaults = {
                "algorithm": TimeStepping(step_function=step),
                "population": 5,
                "generations": 100,
                "to_evolve": "Set method=evolution too.",
            }
        elif self.method != "evolution":
            toolbox.register("improve", operators.backpropagation, **cases, **training)
            toolbox.defaults |= {"local_search": self.method, "population": 20, "generations": 25}
        toolbox.metrics = {
            f"{name}_accuracy": functools.partial(_compute_accuracy, network, part)
            for name, part in (("train", examples.train), ("test", examples.test))
        }
        toolbox.defaults |= {"metrics": list(toolbox.metrics), "outcome": "test_accuracy"}
        toolbox.defaults |= {"benefits": list(toolbox.metrics), "measure": "training error"}
        return toolbox


def _train_networks(
    weights: Floats,
    rng: Generator,
    *,
    network: Network,
    inputs: Floats,
    targets: Floats,
    **training: float,
) -> Floats:
    return network.train(weights, inputs, targets, rng, **training)


def _compute_accuracy(network: Network, examples: tuple[Floats, Floats], generation: Any) -> float:
    return float(network.accuracy(generation.best, *examples))
