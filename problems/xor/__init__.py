"""The exclusive-or (parity) task for neural networks."""

import itertools
from typing import Annotated

import numpy as np
from pydantic import Field

from evosoc.core.settings import BoundedCount, PositiveFloat
from evosoc.core.settings import PositiveInt as PositiveInt
from evosoc.problems._shared.networks import Dataset, HiddenLayerSizes, SupervisedProblem


class XOR(SupervisedProblem):
    """Train a network on exclusive or (parity), which requires hidden units.

    Examples
    --------
    >>> problem = problems.XOR()
    >>> result = evosoc.run(problem, generations=5, seed=1)
    >>> train_accuracy, test_accuracy = problem.compute_accuracies(result.best)
    """

    bits: Annotated[int, Field(ge=1, le=16)] = 2
    """The number of inputs. All input patterns are used for both training and testing."""
    hidden: HiddenLayerSizes = (3,)
    """The number of units in each hidden layer, or 0 for no hidden layer."""
    rate: PositiveFloat = 0.5
    """The learning rate of backpropagation."""
    epochs: BoundedCount = 20
    """The number of passes through the training set in each generation."""

    def _load_dataset(self) -> Dataset:
        inputs = np.array(list(itertools.product((0.0, 1.0), repeat=self.bits)))
        examples = inputs, inputs.sum(axis=1, keepdims=True) % 2
        return Dataset(examples, examples)
