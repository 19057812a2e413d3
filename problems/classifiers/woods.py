"""Wilson's woods: an agent perceives its eight neighbouring cells, and searches for food."""

import functools
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.random import Generator
lazy from scipy import sparse

from evosoc.algorithms.lcs.classifiers import MAX_PAYOFF
from evosoc.algorithms.lcs.trials import TERMINAL_STATE, TabularEnvironment
from evosoc.core.settings import PositiveInt
from evosoc.errors import DataError, SettingError, format_value
from evosoc.io.tables import read_text
from evosoc.numerics.types import Genomes
from evosoc.operators.rules.layout import pack_bits
from evosoc.problems.classifiers.task import ClassifierTask, SystemName, TaskDefaults
from evosoc.runner.result import Result

WOODS1 = "...../.OOF./.OOO./.OOO./....."
_DIRECTIONS = {"N": (-1, 0), "NE": (-1, 1), "E": (0, 1), "SE": (1, 1)}
_DIRECTIONS |= {"S": (1, 0), "SW": (1, -1), "W": (0, -1), "NW": (-1, -1)}
_OPEN, _ROCK, _FOOD = 0, 2, 3
"""The two-bit codes in a percept."""
_CELL_CODES = dict.fromkeys(".*", _OPEN) | dict.fromkeys("OT#", _ROCK) | {"F": _FOOD}
_MAX_CELLS, _MAX_TEST_TRIALS = 250_000, 1000


def _parse_grid(text: str, source_name: str) -> Genomes:
    lines = text.replace("/", "\n").splitlines()
    rows = [row for line in lines if (row := line.translate(dict.fromkeys(b' \t,;"')).upper())]
    # A title line has letters that no map has.
    if rows and len(set(rows[0]) - _CELL_CODES.keys()) > 2:
        rows = rows[1:]
    for row in rows:
        if unknown_symbols := set(row) - _CELL_CODES.keys():
            raise DataError(
                f"{source_name} has {min(unknown_symbols)!r} in {format_value(row)}. Use . for "
                "open ground, O for a rock and F for food."
            )
        if len(row) != len(rows[0]):
            raise DataError(
                f"{source_name}: the row {format_value(row)} is not as long as the first, which "
                f"has {len(rows[0])} cells."
            )
    if (cell_count := sum(map(len, rows))) > _MAX_CELLS:
        raise DataError(f"{source_name} has {cell_count:,} cells. The maximum is {_MAX_CELLS:,}.")
    grid = np.array([[_CELL_CODES[symbol] for symbol in row] for row in rows])
    if not ((grid == _FOOD).any() and (grid == _OPEN).any()):
        raise DataError(f"{source_name} needs some food (F) and some open ground (.).")
    return grid


class Woods(ClassifierTask):
    """An agent with a classifier system learns the shortest path to food among rocks.

    Examples
    --------
    >>> problems.Woods(map="F../.O./...").optimum
    1.0
    """

    default_metrics: ClassVar[tuple[str, ...]] = ("steps", "test_steps")

    system: SystemName = "zcs"
    """The textbook's bucket brigade, ZCS, XCS, or a GA on whole sets of rules."""
    map: str = WOODS1
    """Rows of . for open ground, O for rock and F for food, separated by /. It is a torus."""
    data: Path | None = None
    """A file with such a map, a row on each line."""
    limit: PositiveInt = 500
    """The maximum number of steps in a trial."""

    @functools.cached_property
    def grid(self) -> Genomes:
        """The code of each cell, with shape (rows, columns)."""
        if self.data is None:
            return _parse_grid(self.map, "The map")
        return _parse_grid(read_text(self.data.expanduser()), str(self.data))

    @functools.cached_property
    def _tables(self) -> TabularEnvironment:
        codes, cells = self.grid.ravel(), np.arange(self.grid.size).reshape(self.grid.shape)
        neighbours = np.column_stack(
            [np.roll(cells, np.negative(step), (0, 1)).ravel() for step in _DIRECTIONS.values()]
        )
        neighbour_codes = codes[neighbours]
        next_states = np.select(
            [neighbour_codes == _OPEN, neighbour_codes == _ROCK],
            [neighbours, cells.reshape(-1, 1)],
            TERMINAL_STATE,
        )
        percepts = pack_bits((neighbour_codes[..., None] >> [1, 0] & 1).reshape(len(codes), -1))
        rewards = MAX_PAYOFF * (neighbour_codes == _FOOD)
        return TabularEnvironment(percepts, next_states, rewards, np.flatnonzero(codes == _OPEN))

    @functools.cached_property
    def optimum(self) -> float:
        """The mean length of the shortest path to food, over all open cells."""
        next_states, open_cells = self._tables.next_states, self._tables.initial_states
        food_node = self.grid.size
        targets = np.where(next_states == TERMINAL_STATE, food_node, next_states)[open_cells]
        edges = np.ones(targets.size), (targets.ravel(), open_cells.repeat(len(_DIRECTIONS)))
        reversed_graph = sparse.csr_matrix(edges, (food_node + 1, food_node + 1))
        distances = sparse.csgraph.dijkstra(reversed_graph, indices=food_node, unweighted=True)
        isolated_cells = open_cells[np.isinf(distances[open_cells])]
        if len(isolated_cells):
            row, column = np.add(np.unravel_index(isolated_cells[0], self.grid.shape), 1)
            raise DataError(f"No food can be reached from row {row}, column {column} of the map.")
        return float(distances[open_cells].mean())

    def get_dimensions(self) -> tuple[int, int]:
        """Return two bits and one action for each direction."""
        if self.optimum > self.limit:
            raise SettingError(
                f"Food is {self.optimum:.0f} steps away on average, but limit={self.limit}. "
                "Raise limit."
            )
        return 2 * len(_DIRECTIONS), len(_DIRECTIONS)

    def get_defaults(self) -> TaskDefaults:
        """Return the defaults, with twice the rules for XCS."""
        return TaskDefaults(population=800 if self.system == "xcs" else 400)

    def format_action(self, action: int) -> str:
        """Return a compass direction."""
        return list(_DIRECTIONS)[action]

    def create_tables(self, rng: Generator, is_learning: bool) -> TabularEnvironment:
        """Return the map with random initial cells, or all of them for a test on a small map."""
        tables = self._tables
        if is_learning or len(tables.initial_states) > _MAX_TEST_TRIALS:
            count = self.trials if is_learning else _MAX_TEST_TRIALS
            return tables._replace(initial_states=rng.choice(tables.initial_states, count))
        return tables

    def format_summary(self, result: Result) -> list[str]:
        """Return the first rules, and the optimum."""
        return [*super().format_summary(result), f"Fewest possible steps: {self.optimum:.6g}"]
