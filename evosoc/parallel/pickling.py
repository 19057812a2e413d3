"""Serialization of jobs and individuals for worker processes. It is never used for files."""

import contextlib
import functools
import io
import operator
import pickle
import random
import sys
import types
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import cloudpickle
import numpy as np
from deap import creator

from evosoc.core.deap_internals import get_creator_arguments
from evosoc.core.registry import export_registrations, import_registrations
from evosoc.core.user_state import UserState
from evosoc.errors import EvosocError


class WorkerSerializationError(EvosocError):
    """A job cannot be serialized, or a worker cannot load it, so it can run only locally."""


def _list_shared_objects(extra: Sequence[object]) -> list[object]:
    # `random.randint` is a method of a hidden generator. Sent by value, it would draw from a
    # private copy that no seed reaches.
    return [random.random.__self__, np.random.random.__self__, *extra]  # type: ignore[attr-defined]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, shared: Sequence[object]) -> None:
        super().__init__(file)
        self._indices = {id(value): index for index, value in enumerate(shared)}

    def persistent_id(self, value: object) -> int | None:
        return self._indices.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, creator.MetaCreator):
            return creator.MetaCreator, get_creator_arguments(value)
        if isinstance(value, types.LazyImportType):
            return operator.getitem, ([value.resolve()], 0)
        return super().reducer_override(value)


def dumps(value: object, shared: Sequence[object] = ()) -> bytes:
    """Serialize `value`, including any lambdas and classes of `deap.creator`.

    Parameters
    ----------
    value
        The object to serialize.
    shared
        Objects that the receiver has too, which are sent as their indices. That keeps DEAP from
        creating a new class on every load.

    Raises
    ------
    WorkerSerializationError
        If a part of `value` cannot be pickled.
    """
    file = io.BytesIO()
    pickler = _Pickler(file, _list_shared_objects(shared))
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, RuntimeError, NameError, ImportError) as error:
        raise WorkerSerializationError(
            f"This job cannot be sent to other processes ({error}). Use workers=1."
        ) from error
    return file.getvalue()


def loads(data: bytes, shared: Sequence[object] = ()) -> Any:
    """Deserialize the result of `dumps`, given the receiver's counterparts of `shared`."""
    shared_objects = _list_shared_objects(shared)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> object:
            return shared_objects[index]

    return Unpickler(io.BytesIO(data)).load()


def copy_sharing_global_rng[Value](value: Value) -> Value:
    """Return a deep copy that still draws from the global generators."""
    return deepcopy(value, {id(generator): generator for generator in _list_shared_objects(())})


def pack_job(job: object, user_roots: Mapping[str, Any] | None = None) -> bytes:
    """Serialize a job, with the registered components and the classes of `deap.creator`.

    Parameters
    ----------
    job
        Any picklable object.
    user_roots
        The user's callables in the job, by name, for an error message. By default, the job's
        attribute of that name.
    """
    classes = {}
    for name, value in vars(creator).items():
        if isinstance(value, creator.MetaCreator) and _can_serialize(value):
            classes[name] = value
    registrations = []
    for registration in export_registrations():
        with contextlib.suppress(WorkerSerializationError):
            registrations.append(dumps(registration))
    try:
        return pickle.dumps((sys.path, registrations, dumps((job, classes))))
    except WorkerSerializationError as error:
        objects = UserState(user_roots or getattr(job, "user_roots", {})).list_objects()
        # An object comes after those that hold it.
        path = next((path for path, value in objects[::-1] if not _can_serialize(value)), None)
        if path is None:
            raise
        raise WorkerSerializationError(
            f"{path!r} cannot be sent to other processes ({error.__cause__}). Create it inside "
            "the function, or use workers=1."
        ) from error.__cause__


def _can_serialize(value: object) -> bool:
    try:
        dumps(value)
    except WorkerSerializationError:
        return False
    return True


@functools.lru_cache(maxsize=1)
def unpack_job(data: bytes) -> Any:
    """Return the job that `pack_job` serialized. A worker loads the same job only once."""
    search_path, registrations, data = pickle.loads(data)
    # A worker that is reused may have started before the user extended `sys.path`.
    sys.path += [entry for entry in search_path if entry not in sys.path]
    for registration in registrations:
        # A component that cannot be loaded here is an error only in a job that uses it.
        with contextlib.suppress(Exception):
            import_registrations([loads(registration)])
    try:
        job, classes = loads(data)
    except Exception as error:
        raise WorkerSerializationError(
            f"A worker cannot load this job ({error!r}). Make your modules importable there, "
            f"or use workers=1."
        ) from None
    vars(creator).update(classes)
    return job
