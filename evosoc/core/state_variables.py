"""Mutable containers in user code, each with a snapshot to compare with or return to."""

import array
import collections
import contextlib
import copy
import itertools
import operator
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from evosoc.core.serialization import (
    NotStorableError,
    decode_value,
    encode_value,
    get_count_arguments,
)

SEQUENCES = (list, set, collections.deque, array.array, bytearray)
REWINDABLE_ITERATORS: tuple[type, ...] = (
    itertools.count,
    *(type(iter(sequence)) for sequence in ([0], (0,), range(1))),
)
_MISSING = object()


class Variables:
    """Named values: a dict's items, or the attributes of a module, class, object or closure cell.

    Parameters
    ----------
    target
        A dict, or any other object, whose attributes are then the variables.
    names
        The keys or attribute names. None stands for all the keys of a dict, new ones too.
    """

    def __init__(self, target: Any, names: Collection[Any] | None = None) -> None:
        self._target, self._names = target, names
        self.key = id(target), None if names is None else tuple(names)
        self._ignored: Collection[Any] = ()
        self._snapshot: dict[Any, Any] = {}
        self._iterator_names: list[Any] = []
        self._imported_names: set[Any] = set()

    def __len__(self) -> int:
        return len(self._target if self._names is None else self._names)

    def read(self) -> dict[Any, Any]:
        """Return the current values by name."""
        target = self._target
        if self._names is None:
            values = dict(target)
        elif isinstance(target, dict):
            values = {name: target[name] for name in self._names if name in target}
        else:
            values = {}
            for name in self._names:
                # An empty closure cell raises ValueError.
                with contextlib.suppress(AttributeError, ValueError):
                    values[name] = getattr(target, name)
        for name in self._ignored:
            values.pop(name, None)
        return values

    def write(self, name: Any, value: Any) -> None:
        """Set one variable."""
        if isinstance(self._target, dict):
            self._target[name] = value
        else:
            setattr(self._target, name, value)

    def _delete(self, name: Any) -> None:
        if isinstance(self._target, dict):
            self._target.pop(name, None)
        else:
            with contextlib.suppress(AttributeError):
                delattr(self._target, name)

    def take_snapshot(self, ignored: Collection[Any] = ()) -> None:
        """Record the current values, apart from the `ignored` names."""
        self._ignored = ignored
        self._snapshot = self.read()
        if not set(REWINDABLE_ITERATORS).isdisjoint(map(type, self._snapshot.values())):
            for name, value in self._snapshot.items():
                if type(value) in REWINDABLE_ITERATORS:
                    self._iterator_names.append(name)
                    self._snapshot[name] = _copy_iterator(value)

    def find_changes(self) -> dict[Any, Any]:
        """Return the values that differ from the snapshot, with a sentinel for deleted ones."""
        values, snapshot = self.read(), self._snapshot
        if values.keys() == snapshot.keys() and _are_identical(values.values(), snapshot.values()):
            return {name: values.get(name, _MISSING) for name in self._imported_names}
        return {
            name: value
            for name in itertools.chain(snapshot, values, self._imported_names)
            if (value := values.get(name, _MISSING)) is not snapshot.get(name, _MISSING)
            or name in self._imported_names
        }

    def restore(self) -> dict[Any, Any]:
        """Return to the snapshot, and return the values that this has replaced."""
        self._imported_names.clear()
        changes = self.find_changes()
        for name in changes:
            if name not in self._snapshot:
                self._delete(name)
            elif name in self._iterator_names:
                self.write(name, _copy_iterator(self._snapshot[name]))
            else:
                self.write(name, self._snapshot[name])
        return changes

    def export(self, unstorable: list[Any], changed_only: bool = True) -> Any:
        """Return the values as JSON data, or None. Those that are not data go to `unstorable`."""
        entries = []
        for name, value in (self.find_changes() if changed_only else self.read()).items():
            if not changed_only and not _is_atom_like(value):
                continue
            try:
                entries.append(
                    list(map(encode_value, [name] if value is _MISSING else [name, value]))
                )
            except NotStorableError, RecursionError:
                unstorable.append(name)
        return entries or None

    def import_values(self, entries: Any) -> None:
        """Set the values that `export` gave. From then on they count as changed."""
        for name, *value in (list(map(decode_value, entry)) for entry in entries):
            if self._names is None or name in self._names:
                self._imported_names.add(name)
                if value:
                    self.write(name, value[0])
                else:
                    self._delete(name)

    def summarize(self) -> Any:
        """Return the changed values, as far as they are numbers, text or lengths of containers."""
        summaries = {name: _summarize_value(value) for name, value in self.find_changes().items()}
        # A value that is only another object with the same summary is no change.
        return {
            name: summary
            for name, summary in summaries.items()
            if name not in self._snapshot or summary != _summarize_value(self._snapshot[name])
        }


class Elements:
    """The contents of a list, set, deque or array, with the methods of `Variables`."""

    def __init__(self, target: Any) -> None:
        self._target = target
        self.key = id(target)
        self._snapshot: Any = None
        self._is_imported = False

    def __len__(self) -> int:
        return int(getattr(self._target, "size", None) or len(self._target))

    def _read(self) -> Any:
        target = self._target
        return np.array(target) if isinstance(target, np.ndarray) else list(target)

    def _write(self, elements: Any) -> None:
        target = self._target
        if isinstance(target, np.ndarray):
            target[...] = elements
        else:
            target.clear()
            (target.update if isinstance(target, set) else target.extend)(elements)

    def _has_changed(self) -> bool:
        target, snapshot = self._target, self._snapshot
        if isinstance(target, np.ndarray):
            return bool(target.tobytes() != snapshot.tobytes())
        if isinstance(target, array.array | bytearray):
            return bool(list(target) != snapshot)
        return len(target) != len(snapshot) or not _are_identical(target, snapshot)

    def take_snapshot(self, ignored: Collection[Any] = ()) -> None:
        """Record the current contents."""
        self._snapshot = self._read()

    def restore(self) -> None:
        """Return to the snapshot."""
        self._is_imported = False
        if self._has_changed():
            self._write(self._snapshot)

    def export(self, unstorable: list[Any], changed_only: bool = True) -> Any:
        """Return the contents as JSON data, or None if they are unchanged or cannot be stored."""
        if changed_only and not (self._is_imported or self._has_changed()):
            return None
        elements = self._read()
        if not (
            changed_only or isinstance(elements, np.ndarray) or all(map(_is_atom_like, elements))
        ):
            return None
        try:
            return encode_value(elements)
        except NotStorableError, RecursionError:
            unstorable.append("")
            return None

    def import_values(self, data: Any) -> None:
        """Set the contents that `export` gave. From then on they count as changed."""
        self._is_imported = True
        self._write(decode_value(data))

    def summarize(self) -> Any:
        """Return the elements if any changed, as far as they are numbers, text or lengths."""
        if not self._has_changed():
            return None
        elements = self._read()
        if isinstance(elements, np.ndarray):
            return elements.tobytes()
        return list(map(_summarize_value, elements))


def _summarize_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape if value.dtype.hasobject else value.tobytes()
    if isinstance(value, (dict, tuple, *SEQUENCES)):
        return len(value)
    return repr(value) if _is_atom_like(value) else None


def _is_atom_like(value: Any) -> bool:
    return isinstance(value, int | float | str | np.number | itertools.count | None)


def _are_identical(first: Iterable[Any], second: Iterable[Any]) -> bool:
    return all(map(operator.is_, first, second, strict=False))


def _copy_iterator(iterator: Any) -> Any:
    if isinstance(iterator, itertools.count):
        return itertools.count(*get_count_arguments(iterator))
    return copy.copy(iterator)
