"""The textbook's recogniser of handwritten digits."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox
from pydantic import Field
lazy import pandas as pd

from evosoc import operators
from evosoc.core.operators import simulated
from evosoc.core.problem import Problem
from evosoc.core.settings import BoundedCount, NonNegativeInt
from evosoc.core.settings import PositiveInt as PositiveInt
from evosoc.errors import DataError, SettingError
from evosoc.io.tables import TableSettings, load_table
from evosoc.io.tables.cells import CellType
from evosoc.numerics.types import Floats
from evosoc.operators.networks import Network, one_unit_each
from evosoc.problems._shared.networks import Dataset, SupervisedProblem
from evosoc.problems.digits.glyphs import generate_glyphs

_LABEL_COLUMNS = ("label", "digit", "class", "target")
_MAX_CLASSES = 1000


def _read_digit_table(path: Path, settings: TableSettings) -> pd.DataFrame:
    """Return the pixel columns and then the label, without index columns or text columns."""
    source = load_table(path, settings)
    indices = [
        index
        for index, name in enumerate(source.names)
        if name.lower() in _LABEL_COLUMNS
        or index == len(source.names) - 1
        or (
            source.classify_column(index) is not CellType.TEXT and not source.is_index_column(index)
        )
    ]
    indices.sort(key=lambda index: source.names[index].lower() in _LABEL_COLUMNS)
    if len(indices) < 2:
        raise DataError(f"{path} needs pixel columns and a label column, got {source.names}.")
    table = pd.DataFrame(
        {source.names[index]: source.read_finite_numbers(index) for index in indices}
    )
    labels = table.iloc[:, -1]
    if (labels % 1).any() or not 2 <= labels.nunique() <= _MAX_CLASSES:
        raise DataError(
            f"{path}: the column {labels.name!r} does not hold classes, which are two or more "
            "integers. Put the labels last, or call their column 'label'."
        )
    return table


class DigitDataProblem(TableSettings, Problem):
    """The base of the digit problems, which generates or reads their dataset."""

    data: Path | None = None
    """The digits are read from this table. Each row has one image's pixels, and its label in the
    last column or in the column `label`."""
    test_data: Path | None = None
    """The test set is read from this table. The default is the .tes file beside a .tra file, or
    else a random quarter of `data`."""
    examples_made: Annotated[int, Field(ge=10, le=1_000_000)] = 500
    """The number of training digits that are generated if there is no `data`. The test set has
    1,000."""
    instance: NonNegativeInt = 0
    """The seed of the generated digits or of the test split, which is independent of the run's
    seed."""

    def _load_dataset(self) -> Dataset:
        rng = np.random.default_rng(self.instance)
        if self.data is None:
            if self.test_data is not None:
                raise SettingError(f"test_data={self.test_data} requires data, got data=None.")
            test, train = (
                np.column_stack(generate_glyphs(count, rng)) for count in (1000, self.examples_made)
            )
        else:
            train, test = self._read_train_and_test(self.data.expanduser(), rng)
        classes = np.unique(np.concatenate([train[:, -1], test[:, -1]]))
        # All pixels share one scale, which is computed from the training set only.
        max_intensity: Any = float(np.abs(train[:, :-1]).max()) or 1.0
        return Dataset(
            *(
                (
                    np.ascontiguousarray(part[:, :-1] / max_intensity),
                    one_unit_each(part[:, -1], classes),
                )
                for part in (train, test)
            )
        )

    def _read_train_and_test(self, path: Path, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if path.is_dir() and len(matches := list(path.glob("*.tra"))) == 1:
            path = matches[0]
        table, sibling_path = _read_digit_table(path, self), path.with_suffix(".tes")
        test_path = self.test_data or (
            sibling_path if path.suffix == ".tra" and sibling_path.exists() else None
        )
        if test_path is None:
            if len(table) < 4:
                raise DataError(f"{path} needs at least 4 rows for a test split, got {len(table)}.")
            rows = rng.permutation(table.to_numpy())
            return rows[len(rows) // 4 :], rows[: len(rows) // 4]
        test_table = _read_digit_table(test_path.expanduser(), self)
        if set(test_table) != set(table):
            raise DataError(f"{test_path} must have the same columns as {path}.")
        return table.to_numpy(), test_table[list(table)].to_numpy()


class Digits(DigitDataProblem, SupervisedProblem):
    """Train a 36-4-10 network to classify digits on a 6 x 6 grid, or your own images.

    Examples
    --------
    >>> result = evosoc.run(problems.Digits(examples_made=50), generations=2, seed=1)
    >>> accuracy = result.metrics["test_accuracy"]
    """


def _decode_design(genome: Any) -> tuple[int, dict[str, float]]:
    log2_hidden, log10_rate, momentum = genome
    return round(2**log2_hidden), {"rate": 10**log10_rate, "momentum": momentum}


@simulated(weights=(-1.0,), trials=1)
def evaluate_design(
    genome: Any, seed: int, *, inputs: Any, targets: Any, epochs: int, cost: float
) -> float:
    """Return the trained network's validation error rate, plus `cost` for each hidden unit."""
    (hidden, training), rng = _decode_design(genome), np.random.default_rng(seed)
    validation_rows, training_rows = np.split(
        rng.permutation(len(inputs)), [max(len(inputs) // 4, 1)]
    )
    network = Network(inputs.shape[1], hidden, targets.shape[1])
    weights = network.random(1, rng)[0]
    weights = network.train(
        weights, inputs[training_rows], targets[training_rows], rng, epochs=epochs, **training
    )
    return (
        1
        - float(network.accuracy(weights, inputs[validation_rows], targets[validation_rows]))
        + cost * hidden
    )


class DigitsDesign(DigitDataProblem):
    """Evolve a digit classifier's hyperparameters: hidden units, learning rate and momentum.

    Examples
    --------
    >>> problems.DigitsDesign().describe([3, -1, 0.5])
    'hidden=8 rate=0.1 momentum=0.5'
    """

    epochs: BoundedCount = 10
    """The number of epochs for which each candidate network is trained."""
    unit_cost: Annotated[float, Field(ge=0)] = 0.001
    """The penalty for each hidden unit, which is added to the error rate."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a genetic algorithm on the three hyperparameters."""
        inputs, targets = self._load_dataset().train
        toolbox = Toolbox()
        # The logarithms of 1 to 64 units, and of a rate from 0.001 to 3.
        bounds = {"low": (0, -3, 0), "high": (6, 0.5, 0.99)}
        toolbox.register("population", operators.random_reals, weights=(-1.0,), **bounds)
        toolbox.register("select", operators.tournament, size=3)
        toolbox.register("mate", operators.blend)
        toolbox.register("mutate", operators.gaussian)
        toolbox.register(
            "evaluate",
            evaluate_design,
            inputs=inputs,
            targets=targets,
            epochs=self.epochs,
            cost=self.unit_cost,
        )
        toolbox.defaults = {"population": 20, "generations": 12, "cxpb": 0.7, "mutpb": 0.5}
        return toolbox

    def get_json_fields(self, genome: Any) -> dict[str, Any]:
        """Return the genome and its decoded hyperparameters."""
        hidden, training = _decode_design(genome)
        return super().get_json_fields(genome) | {"design": {"hidden": hidden, **training}}

    def describe(self, genome: Any) -> str:
        """Return the decoded hyperparameters as text."""
        return " ".join(
            f"{name}={value:.3g}" for name, value in self.get_json_fields(genome)["design"].items()
        )
