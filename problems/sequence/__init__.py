"""Fogel's sequence prediction task for finite-state machines."""

import functools
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import BeforeValidator, Field
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.core.operators import fitness
from evosoc.core.settings import convert_array_to_list
from evosoc.errors import DataError, format_value
from evosoc.io.tables import ColumnName, TableSettings
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.machines import Machine, respond
from evosoc.operators.machines.layout import MAX_SYMBOLS
from evosoc.operators.machines.variation import StateCount
from evosoc.problems._shared.plotting import GenomePlotProblem
from evosoc.problems.sequence.reading import read_symbols

SequenceLength = Annotated[int, Field(ge=2, le=1_000_000)]


@fitness(kind="deterministic", weights=(1.0,), accepts=("records",))
def evaluate_predictions(
    machines: Genomes, rng: Generator, *, problem: PredictionProblem
) -> Floats:
    """Return each machine's training accuracy, minus the cost of its states."""
    accuracy = problem.compute_accuracy(machines, slice(problem.train_length))
    return np.asarray(accuracy - problem.state_cost * machines["size"])


class PredictionProblem(GenomePlotProblem):
    """The base of the problems in which a machine predicts the next symbol of a sequence."""

    payoff: Literal["each", "rare"] = "each"
    """With `each`, all predictions have equal weight. With `rare`, all symbols have equal total
    weight, however rare they are."""
    state_cost: Annotated[float, Field(ge=0)] = 0.0
    """The penalty for each state, which is subtracted from the accuracy. Redundant states help the
    search."""
    max_states: StateCount = 12
    """The maximum number of states of a machine."""

    def _load_symbols(self) -> tuple[list[str], int]:
        """Return the symbols, and the length of the training prefix."""
        raise NotImplementedError

    @functools.cached_property
    def _series(self) -> tuple[list[str], Indices, int]:
        symbols, train_length = self._load_symbols()
        alphabet, codes = np.unique(symbols, return_inverse=True)
        if len(alphabet) > MAX_SYMBOLS or len(alphabet) == len(symbols):
            raise DataError(
                f"The sequence has {len(alphabet):,} different symbols in {len(symbols):,}. It "
                f"needs some that repeat, and at most {MAX_SYMBOLS:,}. Put measurements into bins."
            )
        return alphabet.tolist(), codes, train_length

    @property
    def train_length(self) -> int:
        """The number of leading symbols on which the fitness is computed."""
        return self._series[2]

    def _compute_symbol_weights(self, window: slice) -> Floats:
        """Return the weight of each prediction in `window`. The weights sum to 1."""
        actual = self._series[1][window]
        weights = 1 / np.bincount(actual)[actual] if self.payoff == "rare" else np.ones(len(actual))
        return np.asarray(weights / weights.sum())

    def compute_accuracy(self, machines: Any, window: slice) -> Floats:
        """Return each machine's weighted accuracy in `window`, after it reads all prior symbols."""
        actual = self._series[1][: window.stop]
        is_correct = respond(machines, actual[:-1])[:, window] == actual[window].astype(np.int16)
        return np.asarray(np.einsum("mt,t->m", is_correct, self._compute_symbol_weights(window)))

    def _compute_metric(self, is_test: bool, is_baseline: bool, generation: Any) -> float:
        window, actual = (
            slice(self.train_length, None) if is_test else slice(self.train_length),
            self._series[1],
        )
        if is_baseline:
            mode = np.bincount(actual[: self.train_length]).argmax()
            return float((actual[window] == mode) @ self._compute_symbol_weights(window))
        return float(self.compute_accuracy(generation.best, window)[0])

    def toolbox(self) -> Toolbox:
        """Create the toolbox of evolutionary programming on finite-state machines."""
        alphabet_size = len(self._series[0])
        toolbox = Toolbox()
        toolbox.register(
            "population",
            operators.random_machines,
            inputs=alphabet_size,
            outputs=alphabet_size,
            max_states=self.max_states,
        )
        toolbox.register("evaluate", evaluate_predictions, problem=self)
        toolbox.register("select", operators.tournament, size=3)
        toolbox.register("mate", operators.state_crossover)
        toolbox.register("mutate", operators.machine_mutation, changes=3)
        splits = (
            {"": False, "test_": True} if self.train_length < len(self._series[1]) else {"": False}
        )
        toolbox.metrics = {
            prefix + name: functools.partial(self._compute_metric, is_test, name == "baseline")
            for prefix, is_test in splits.items()
            for name in ("accuracy", "baseline")
        }
        toolbox.defaults = {
            "algorithm": "programming",
            "population": 100,
            "generations": 500,
            "metrics": list(toolbox.metrics),
            "benefits": [name for name in toolbox.metrics if name.endswith("accuracy")],
        }
        return toolbox

    def decode_machine(self, genome: Any) -> Machine:
        """Return the minimised `Machine` of `genome`, whose outputs are its predictions."""
        return Machine.of(genome, self._series[0], self._series[0]).minimised()

    def predict_next_symbol(self, genome: Any) -> str:
        """Return the symbol that `genome` predicts after the whole sequence."""
        return self._series[0][int(respond(genome, self._series[1])[0, -1])]

    def describe(self, genome: Any) -> str:
        """Return the machine's next prediction and its transition table."""
        symbol = self.predict_next_symbol(genome)
        return f"a machine that expects {symbol} next.\n{self.decode_machine(genome)}"

    def get_json_fields(self, genome: Any) -> dict[str, Any]:
        """Return the genome and its next prediction."""
        return super().get_json_fields(genome) | {"next": self.predict_next_symbol(genome)}

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw the state diagram of the minimised machine."""
        self.decode_machine(genome).draw(figure)


class Sequence(TableSettings, PredictionProblem):
    """Evolve finite-state machines that predict the next symbol of your sequence.

    Examples
    --------
    >>> problem = problems.Sequence(symbols="sun sun rain " * 20)
    >>> result = evosoc.run(problem, generations=5, seed=1)
    >>> symbol = problem.predict_next_symbol(result.best)
    """

    symbols: Annotated[Any, BeforeValidator(convert_array_to_list)] = "1011100111" * 20
    """The sequence is this list or text. Text is split into words if it has spaces or commas, and
    otherwise into characters."""
    data: Path | None = None
    """The sequence is read from this text file or table, instead of `symbols`."""
    column: ColumnName = None
    """The heading of the column of symbols, if the file has a header."""
    test_share: Annotated[float, Field(ge=0, le=0.9)] = 0.25
    """The fraction at the end of the sequence that is held out as the test set."""

    def _load_symbols(self) -> tuple[list[str], int]:
        symbols = self.symbols
        if self.data is not None:
            symbols = read_symbols(self.data.expanduser(), self.column, self)
        elif isinstance(symbols, str | int):
            words = re.findall(r"[^\s,;]+", str(symbols))
            symbols = words if len(words) > 1 else list("".join(words))
        if not isinstance(symbols, list | tuple) or not 4 <= len(symbols) <= 1_000_000:
            raise DataError(
                f"A sequence must have 4 to 1,000,000 symbols, got {format_value(symbols)}."
            )
        return list(map(str, symbols)), math.ceil(len(symbols) * (1 - self.test_share))


class Primes(PredictionProblem):
    """Evolve finite-state machines that predict whether the next integer is prime.

    Examples
    --------
    >>> result = evosoc.run(problems.Primes(numbers=100), generations=2, seed=1)
    """

    numbers: SequenceLength = 719
    """The training set is the integers from 1 to this number, and the test set is as many more."""
    state_cost: Annotated[float, Field(ge=0)] = 0.01
    """The penalty for each state, which is subtracted from the accuracy. Redundant states help the
    search."""

    def _load_symbols(self) -> tuple[list[str], int]:
        is_prime = np.arange(2 * self.numbers + 1) > 1
        for factor in range(2, math.isqrt(len(is_prime)) + 1):
            is_prime[factor**2 :: factor] = False
        return np.where(is_prime[1:], "prime", "not").tolist(), self.numbers
