"""Makes DEAP's crossovers of typed trees reproducible from the seed.

They draw a type from the intersection of two sets, whose order is that of the types' addresses in
memory. Users wrap them in decorators and functions of their own, so they cannot be replaced by an
equivalent. While they may run, `deap.gp` sees a `set` whose intersection keeps its order.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from deap import gp


class _OrderedSet(set[Any]):
    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._items = list(items)
        super().__init__(self._items)

    def intersection(self, other: Iterable[Any]) -> Any:  # type: ignore[override]
        return [item for item in self._items if item in other]


@contextlib.contextmanager
def order_gp_types() -> Iterator[None]:
    """Order the types that `deap.gp` draws from by their first occurrence in the first parent."""
    if "set" in vars(gp):
        yield
        return
    vars(gp)["set"] = _OrderedSet
    try:
        yield
    finally:
        vars(gp).pop("set", None)
