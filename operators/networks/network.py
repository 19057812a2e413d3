"""The architecture of a multilayer perceptron, and its evaluation and training."""

import functools
import itertools
import os
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from pydantic import Field
lazy from matplotlib.figure import Figure

from evosoc.core.rng import create_rng, resolve_seed
from evosoc.core.settings import Arguments, PositiveFloat, PositiveInt, Settings
from evosoc.errors import SettingError, format_value
from evosoc.numerics.memory import check_memory
from evosoc.numerics.splitmix import create_rng_state
from evosoc.numerics.types import Floats
from evosoc.operators.networks import propagation
lazy from evosoc.operators.networks.plots import draw_network
lazy from evosoc.plots.style import render_figure

HiddenActivation = Literal["sigmoid", "tanh", "relu"]
OutputActivation = Literal["sigmoid", "tanh", "linear", "softmax"]
Momentum = Annotated[float, Field(ge=0, lt=1)]

_MAX_WEIGHT = 1e100
_OUTPUT_RANGES = {
    "sigmoid": (0, 1),
    "softmax": (0, 1),
    "tanh": (-1, 1),
    "linear": (-np.inf, np.inf),
}


class TrainingSettings(Arguments):
    """The validated keywords of `Network.train` and `Network.fit`."""

    epochs: PositiveInt = 1
    rate: PositiveFloat = 0.1
    momentum: Momentum = 0.9
    restarts: PositiveInt = 1


@dataclass(frozen=True)
class Fit:
    """The result of `Network.fit`.

    Attributes
    ----------
    weights
        The weights of the restart with the lowest error, with shape (network.size,).
    error
        That restart's error.
    errors
        The error of each restart. If several share the lowest, it is probably the global minimum.
    seed
        The seed that reproduces the fit.
    """

    weights: Floats

    error: float
    errors: Floats

    seed: int


class Network(Settings):
    """The architecture of a fully connected feed-forward network (multilayer perceptron).

    Call it as `Network(*layers, hidden="sigmoid", output="sigmoid")`. It holds no weights. Each
    method takes `weights` of shape (size,) for one network, or (networks, size) for a population,
    and then returns one more leading axis. `inputs` have shape (cases, layers[0]), and `targets`
    (cases, layers[-1]).

    Examples
    --------
    >>> network = operators.networks.Network(2, 3, 1)
    >>> inputs, targets = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1]
    >>> fit = network.fit(inputs, targets, rate=0.5, restarts=1, seed=1)
    >>> float(network.accuracy(fit.weights, inputs, targets))
    1.0
    """

    layers: Annotated[tuple[PositiveInt, ...], Field(min_length=2)]
    """The number of units in each layer, from the inputs to the outputs."""
    hidden: HiddenActivation = "sigmoid"
    """The activation function of the hidden units."""
    output: OutputActivation = "sigmoid"
    """The activation function of the outputs. The loss is cross-entropy for softmax, and otherwise
    squared error."""

    def __init__(self, *layers: Any, **settings: Any) -> None:
        layer_sizes = layers[0] if len(layers) == 1 else layers
        super().__init__(**({"layers": layer_sizes} if layers else {}), **settings)

    @property
    def size(self) -> int:
        """The number of weights, including the biases."""
        return sum(
            (input_count + 1) * unit_count
            for input_count, unit_count in itertools.pairwise(self.layers)
        )

    @property
    def topology(self) -> propagation.Topology:
        """The architecture in the form that kernels take."""
        return _get_topology(self.layers, self.hidden, self.output)

    def random(self, count: int, rng: Generator, spread: float = 0.5) -> Floats:
        """Return weights of shape (count, size), uniform from `-spread` to `spread`."""
        check_memory(24 * count * self.size, f"{count:,} networks of {self.size:,} weights")
        return rng.uniform(-spread, spread, (count, self.size))

    def to_weight_rows(self, weights: ArrayLike) -> Floats:
        """Validate `weights`, and return them as contiguous floats of shape (networks, size)."""
        return _to_matrix(weights, self.size, "weights")

    def matrices(self, weights: ArrayLike) -> list[Floats]:
        """Return one network's weight matrices, with a row for each unit and its bias last."""
        shapes = [
            (unit_count, input_count + 1)
            for input_count, unit_count in itertools.pairwise(self.layers)
        ]
        parts = np.split(self.to_weight_rows(weights)[0], np.cumsum(np.prod(shapes, axis=1))[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _validate_cases(self, inputs: ArrayLike, targets: ArrayLike) -> tuple[Floats, Floats]:
        inputs = _to_matrix(inputs, self.layers[0], "inputs")
        targets = _to_matrix(targets, self.layers[-1], "targets")
        if len(inputs) != len(targets) or len(inputs) == 0:
            raise SettingError(
                "inputs and targets must have the same positive number of rows, got "
                f"{len(inputs)} and {len(targets)}."
            )
        low, high = _OUTPUT_RANGES[self.output]
        is_normalized = self.output != "softmax" or np.abs(targets.sum(axis=1) - 1).max() < 1e-6
        if targets.min() < low or targets.max() > high or not is_normalized:
            raise SettingError(
                f"output={self.output!r} cannot reach targets such as {format_value(targets)}. "
                "Encode them with scaled or one_unit_each, or use output='linear'."
            )
        return inputs, targets

    def outputs(self, weights: ArrayLike, inputs: ArrayLike) -> Floats:
        """Return the outputs, with shape (cases, outputs) or (networks, cases, outputs)."""
        rows, cases = self.to_weight_rows(weights), _to_matrix(inputs, self.layers[0], "inputs")
        shape = len(rows), self.layers[-1], len(cases)
        check_memory(8 * np.prod(shape, dtype=float), "That many outputs")
        outputs = np.empty(shape)
        propagation.evaluate_networks(self.topology, rows, cases, np.empty((0, 0)), outputs)
        return _squeeze_like(weights, outputs.swapaxes(1, 2))

    def error(self, weights: ArrayLike, inputs: ArrayLike, targets: ArrayLike) -> Floats:
        """Return the root square error (the Euclidean norm), averaged over the cases."""
        rows, (inputs, targets) = (
            self.to_weight_rows(weights),
            self._validate_cases(inputs, targets),
        )
        totals = np.zeros((len(rows), 1, 1))
        propagation.evaluate_networks(
            self.topology, rows, inputs, np.ascontiguousarray(targets.T), totals
        )
        return _squeeze_like(weights, totals.ravel() / len(inputs))

    def accuracy(self, weights: ArrayLike, inputs: ArrayLike, targets: ArrayLike) -> Floats:
        """Return the fraction of cases whose largest output is that of the target class.

        A single output is thresholded at 0.5, or at 0 for tanh.
        """
        inputs, targets = self._validate_cases(inputs, targets)
        outputs = self.outputs(weights, inputs)
        if self.layers[-1] == 1:
            threshold = 0.0 if self.output == "tanh" else 0.5
            return np.asarray(
                ((outputs > threshold) == (targets > threshold))[..., 0].mean(axis=-1)
            )[()]
        return np.asarray((outputs.argmax(axis=-1) == targets.argmax(axis=-1)).mean(axis=-1))[()]

    def train(
        self,
        weights: ArrayLike,
        inputs: ArrayLike,
        targets: ArrayLike,
        rng: Generator,
        **training: Any,
    ) -> Floats:
        """Return new weights after online backpropagation, in a new case order each epoch.

        Parameters
        ----------
        weights, inputs, targets
            The initial weights and the training cases.
        rng
            The generator that shuffles the cases.
        **training
            `epochs` (1), the learning `rate` (0.1) and `momentum` (0.9).
        """
        rows, settings = self.to_weight_rows(weights).copy(), TrainingSettings(**training)
        if "restarts" in training:
            raise SettingError(
                f"train continues from the given weights, so restarts={training['restarts']} does "
                "not apply. Use fit."
            )
        cases = self._validate_cases(inputs, targets)
        propagation.train_networks(
            self.topology,
            rows,
            *cases,
            settings.epochs,
            settings.rate,
            settings.momentum,
            create_rng_state(rng),
        )
        if not np.abs(rows).max(initial=0) < _MAX_WEIGHT:
            raise SettingError(
                f"Training has diverged with rate={settings.rate} and "
                f"momentum={settings.momentum}. Lower them, or scale the inputs."
            )
        return _squeeze_like(weights, rows)

    def fit(
        self, inputs: ArrayLike, targets: ArrayLike, *, seed: int | None = None, **training: Any
    ) -> Fit:
        """Train from several random initial weights, and return the best result.

        Parameters
        ----------
        inputs, targets
            The training cases.
        seed
            The seed of the initial weights and the case order. The default is a new one.
        **training
            `restarts` (5), `epochs` (200), the learning `rate` (0.1) and `momentum` (0.9).
        """
        settings = dict(TrainingSettings(**{"restarts": 5, "epochs": 200} | training))
        rng = create_rng(seed := resolve_seed(seed))
        initial_weights = self.random(settings.pop("restarts"), rng)
        trained = self.train(initial_weights, inputs, targets, rng, **settings)
        errors = self.error(trained, inputs, targets)
        return Fit(trained[errors.argmin()], float(errors.min()), errors, seed)

    def draw(self, weights: ArrayLike, figure: Figure) -> None:
        """Draw one network's units and weights on `figure`."""
        draw_network(figure, self.matrices(weights))

    def plot(self, weights: ArrayLike, path: str | os.PathLike[str] | None = None) -> Figure:
        """Return a figure of one network, and save it to `path` if that is given."""
        return render_figure(lambda figure: self.draw(weights, figure), path)


@functools.lru_cache(maxsize=128)
def _get_topology(layers: tuple[int, ...], hidden: str, output: str) -> propagation.Topology:
    return propagation.Topology(
        np.array(layers, np.intp), *map(propagation.ACTIVATIONS.index, (hidden, output))
    )


def _squeeze_like(weights: ArrayLike, results: Floats) -> Floats:
    return results if np.ndim(weights) == 2 else results[0]


def _to_matrix(values: ArrayLike, column_count: int, name: str) -> Floats:
    try:
        matrix = np.ascontiguousarray(values, float)
    except TypeError, ValueError:
        raise SettingError(
            f"The {name} must be numbers in rows of {column_count}, got {format_value(values)}."
        ) from None
    if matrix.ndim == 1:
        matrix = matrix[:, None] if column_count == 1 else matrix[None]
    if matrix.ndim != 2 or matrix.shape[1] != column_count:
        raise SettingError(
            f"This network needs {name} in rows of {column_count}, not of shape {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise SettingError(
            f"Row {np.isfinite(matrix).all(axis=1).argmin()} of the {name} is not finite."
        )
    return matrix
