"""The nested memory of an island model, and its flat form in checkpoints and results."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from evosoc.algorithms.state import StrategyState


def get_slices(sizes: Iterable[int]) -> list[slice]:
    """Return the slices of consecutive blocks with these sizes."""
    return list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(sizes)])))


class IslandsState(Mapping[str, Any]):
    """The memory of `Islands`.

    As a mapping it is flat, with the keys "sizes", "age", and such as "2.steps" for the entry
    "steps" of island 2. That form is built only when it is read.

    Attributes
    ----------
    memories : sequence of mappings
        The memory of each island's algorithm.
    sizes : list of int
        The number of individuals on each island.
    slices : list of slice
        The rows of each island in the population.
    round_count : int
        The number of rounds since generation 0.
    """

    def __init__(
        self, memories: Sequence[StrategyState], sizes: list[int], round_count: int
    ) -> None:
        self.memories, self.sizes, self.round_count = memories, sizes, round_count
        self.slices = get_slices(sizes)

    @classmethod
    def from_mapping(cls, memory: StrategyState) -> IslandsState:
        """Return `memory` if it is nested already, and otherwise parse its flat form."""
        if isinstance(memory, IslandsState):
            return memory
        memories: list[dict[str, Any]] = [{} for _ in memory["sizes"]]
        for key, value in memory.items():
            island, separator, name = key.partition(".")
            if separator:
                memories[int(island)][name] = value
        return cls(memories, memory["sizes"].tolist(), memory["age"])

    @functools.cached_property
    def _flat_entries(self) -> dict[str, Any]:
        entries = {
            f"{island}.{name}": value
            for island, memory in enumerate(self.memories)
            for name, value in memory.items()
        }
        return entries | {"sizes": np.array(self.sizes), "age": self.round_count}

    def __getitem__(self, key: str) -> Any:
        return self._flat_entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._flat_entries)

    def __len__(self) -> int:
        return len(self._flat_entries)
