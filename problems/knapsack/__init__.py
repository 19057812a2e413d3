"""The 0/1 knapsack problem."""

import functools
from typing import Annotated, Any, Self

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field, model_validator

from evosoc.core.problem import Problem
from evosoc.core.settings import AddedSetting, BoundedCount, NonNegativeInt
from evosoc.core.settings import PositiveInt as PositiveInt
from evosoc.io.tables import ColumnNames, TableSettings
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes
from evosoc.problems._shared.bit_strings import (
    bit_string_fitness,
    create_bit_toolbox,
    validate_genome_length,
)
from evosoc.problems.knapsack.reading import Instance, read_instance

NonNegativeFloat = Annotated[float, Field(ge=0)]


@bit_string_fitness
def evaluate_knapsack(genomes: Genomes, rng: Generator, *, goods: Any, capacity: float) -> Floats:
    """Return each genome's total value, or minus its excess weight if that exceeds `capacity`.

    `goods` has shape (2, items): the values, and the weights.
    """
    validate_genome_length(genomes, goods.shape[1])
    return _compute_packed_values(np.ascontiguousarray(genomes.T, np.int8), goods, capacity)


@jit_kernel
def _compute_packed_values(columns: Genomes, goods: Floats, capacity: float) -> Floats:
    values, weights = np.zeros(columns.shape[1]), np.zeros(columns.shape[1])
    for item in range(len(columns)):
        value, weight, packed = goods[0, item], goods[1, item], columns[item]
        for row in range(len(packed)):
            values[row] += packed[row] * value
            weights[row] += packed[row] * weight
    for row in range(len(values)):
        # The margin lets weights of 0.1 and 0.2 fit a capacity of 0.3.
        if weights[row] > capacity * (1 + 1e-12):
            values[row] = capacity - weights[row]
    return values


class Knapsack(TableSettings, Problem):
    """Choose the items with the greatest total value within a weight limit (the 0/1 knapsack).

    The fitness of an infeasible selection is minus its excess weight.

    Examples
    --------
    >>> problem = problems.Knapsack(values=[6, 5, 4], weights=[3, 2, 2], capacity=4)
    >>> evosoc.run(problem, generations=5, seed=1).best_fitness
    9.0
    """

    data: Annotated[Any, AddedSetting(None)] = None
    """The items are read from this instance file, or from this table of values and weights."""
    columns: Annotated[ColumnNames, AddedSetting(None)] = None
    """These name the table's value and weight columns, if the headings do not identify them."""
    items: BoundedCount = 50
    """The number of items to generate, with integer values and weights from 1 to 100."""
    instance: NonNegativeInt = 0
    """The seed of the generated items, or the index of an instance in a file. It is independent of
    the run's seed."""
    values: tuple[NonNegativeFloat, ...] = ()
    """The values of your own items, which replace the generated ones."""
    weights: tuple[NonNegativeFloat, ...] = ()
    """The weights of your own items, in the order of `values`."""
    capacity: NonNegativeFloat | None = None
    """The weight limit. The default is the file's limit, or else half the total weight."""

    @model_validator(mode="after")
    def _validate_items(self) -> Self:
        if len(self.values) != len(self.weights):
            raise ValueError(
                f"There are {len(self.values)} values and {len(self.weights)} weights. "
                "Give one of each for every item."
            )
        if self.data is not None and (self.values or "items" in self.model_fields_set):
            raise ValueError("data cannot be combined with items, values or weights.")
        return self

    @functools.cached_property
    def _file_instance(self) -> Instance | None:
        if self.data is None:
            return None
        return read_instance(self.data, self, self.columns, self.instance)

    def get_items(self) -> Floats:
        """Return the values and the weights of the items, with shape (2, items)."""
        if self._file_instance is not None:
            return self._file_instance.goods.copy()
        if self.values:
            return np.array([self.values, self.weights])
        return np.random.default_rng(self.instance).integers(1, 101, (2, self.items)).astype(float)

    def get_capacity(self) -> float:
        """Return the weight limit."""
        if self.capacity is not None:
            return self.capacity
        if self._file_instance is not None and self._file_instance.capacity is not None:
            return self._file_instance.capacity
        return float(self.get_items()[1].sum() / 2)

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a genetic algorithm with one bit for each item."""
        items, capacity = self.get_items(), self.get_capacity()
        toolbox = create_bit_toolbox(
            items.shape[1], evaluate_knapsack, None, goods=items, capacity=capacity
        )
        # Under a tight limit, loads with half of the items would all start far too heavy.
        one_probability = min(0.5, capacity / (items[1].sum() or 1))
        toolbox.register("population", toolbox.population, ones=one_probability)
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return the selected items with their total value and weight."""
        packed_indices = np.flatnonzero(genome)
        value, weight = self.get_items()[:, packed_indices].sum(axis=1)
        instance = self._file_instance
        names = instance.names if instance else None
        item_list = (
            ", ".join((names and names[item]) or str(item + 1) for item in packed_indices) or "none"
        )
        capacity = self.get_capacity()
        text = f"Items {item_list}: value {value:.10g}, weight {weight:.10g} of {capacity:.10g}"
        notes = list(instance.notes) if instance else []
        if instance and instance.capacity is None and self.capacity is None:
            notes.append("The data states no capacity, so it is half the total weight.")
        return " ".join([f"{text} allowed.", *notes])
