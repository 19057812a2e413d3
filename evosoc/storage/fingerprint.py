"""Describes settings and user code, so that a resumed call can be told from a changed one.

A description maps keys to short texts, or to digests that start with "#". It follows user
functions into the helpers, globals and closures that they read. Libraries count by name only.
"""

import ast
import dis
import functools
import hashlib
import importlib.util
import inspect
import os
import random
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from deap import base, creator

from evosoc.core.deap_internals import get_creator_arguments
from evosoc.core.operators import Operator
from evosoc.core.overrides import FILE_SETTINGS
from evosoc.core.partials import unwrap_partial
from evosoc.core.settings import AddedSetting, Settings, is_validating_wrapper
from evosoc.core.user_code import is_library, read_closure, resolve_lazy_import
from evosoc.storage.stable_ids import OPERATOR_KEYS, get_stable_id, get_stable_keys

INPUT_KEY_PREFIX = "input"
"""The prefix of the keys that format 1 lacks, which describe the data of problems."""
INPUT_FILES_KEY = f"{INPUT_KEY_PREFIX} files"
_MAX_DEPTH = 60
_MAX_TEXT_LENGTH = 60
_ATOMIC_TYPES = (bool, int, float, complex, str, bytes, type(None))


class Fingerprint(dict[str, str]):
    """A description of a run or a study.

    Attributes
    ----------
    default_keys : set[str]
        The keys of settings that have their default values. A stored description that lacks such
        a key was written before the setting existed, and does not differ in it.
    obsolete_prefixes : set[str]
        The prefixes of keys that format 1 stored, and that say nothing about the work.
    """

    def __init__(self) -> None:
        self.default_keys: set[str] = set()
        self.obsolete_prefixes: set[str] = set()

    def is_obsolete(self, key: str) -> bool:
        """Return whether a key of a stored description is to be ignored."""
        return key not in self and key.startswith(tuple(self.obsolete_prefixes))


def compute_fingerprint(values: Mapping[str, object]) -> Fingerprint:
    """Describe each value under its name. Settings named "" give their fields without a prefix."""
    description = Fingerprint()
    for name, value in values.items():
        if name == "" and isinstance(value, Settings):
            _Describer(description).visit_fields("", value)
        else:
            _Describer(description).visit(name, value)
    return description


def digest_input_files(problem: Settings | None) -> list[str]:
    """Return a digest of the contents of each file that a problem's settings name."""
    paths: Iterable[Any] = (getattr(problem, name, None) for name in FILE_SETTINGS)
    digests = []
    for path in paths:
        if isinstance(path, str | os.PathLike) and os.path.isfile(os.path.expanduser(path)):
            with Path(path).expanduser().open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests


def _compute_digest(data: bytes) -> str:
    return "#" + hashlib.blake2b(data, digest_size=8).hexdigest()


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else _compute_digest(text.encode())


def _rename_members(owner: Any, members: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the members of a class or a function under their stored names."""
    keys = get_stable_keys(owner)
    renamed = ((keys.get(name, name), value) for name, value in members.items())
    return {name: value for name, value in renamed if name is not None}


def _describe_module(name: str) -> str:
    """Return a library's name, or a digest of a user package's source without its comments."""
    package_name = name.partition(".")[0]
    spec = (
        None
        if package_name in ("", "__main__")
        else getattr(sys.modules.get(package_name), "__spec__", None)
        or importlib.util.find_spec(package_name)
    )
    if spec is None or is_library(package_name, spec.origin):
        return name
    directories = spec.submodule_search_locations
    files = (
        sorted(file for directory in directories for file in Path(directory).rglob("*.py"))
        if directories
        else [Path(spec.origin or "")]
    )
    try:
        return _compute_digest(
            "".join(ast.dump(ast.parse(file.read_bytes())) for file in files).encode()
        )
    except OSError, SyntaxError, ValueError:
        return name


def _iterate_instructions(code: types.CodeType) -> Iterator[tuple[str, Any]]:
    """Yield the name and operand of each instruction. Layout and docstrings leave no trace."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, types.CodeType):
            yield from _iterate_instructions(instruction.argval)
        elif instruction.opname != "NOP":
            value = instruction.argval
            yield (
                instruction.opname,
                sorted(map(repr, value)) if isinstance(value, frozenset) else value,
            )


class _Describer:
    """Walks an object graph, and adds an entry to `fingerprint` for each node."""

    def __init__(
        self, fingerprint: Fingerprint, seen: dict[int, object] | None = None, depth: int = 0
    ) -> None:
        self.fingerprint = fingerprint
        # Holds the values too, so that no id is reused during the walk.
        self.seen = {} if seen is None else seen
        self.depth = depth

    def visit(self, key: str, value: Any) -> None:
        """Describe `value` under `key`, and what it refers to under longer keys."""
        value = resolve_lazy_import(value)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, _ATOMIC_TYPES):
            text = repr(int(value) if isinstance(value, float) and value.is_integer() else value)
            self.fingerprint[key] = _shorten(text)
            return
        if id(value) in self.seen or self.depth > _MAX_DEPTH:
            self.fingerprint[key] = get_stable_id(value)
            return
        # Only ancestors are skipped for data, since sharing an object is no difference.
        self.seen[id(value)] = value
        self.depth += 1
        try:
            self._visit_by_type(key, value)
        finally:
            self.depth -= 1
            if not isinstance(value, types.FunctionType | type):
                del self.seen[id(value)]

    def _visit_by_type(self, key: str, value: Any) -> None:
        if isinstance(value, functools.partial):
            self.visit(key, value.func)
            keywords = _rename_members(unwrap_partial(value)[0], value.keywords)
            self._visit_all(key + ".", {**dict(enumerate(value.args)), **keywords})
        elif isinstance(value, Operator):
            self.visit(key, value.function)
            for name, stored_name in OPERATOR_KEYS.items():
                if hasattr(value, name):
                    self.visit(f"{key} {stored_name}", getattr(value, name))
        elif isinstance(value, types.FunctionType) and is_validating_wrapper(value):
            self.visit(key, vars(value)["__wrapped__"])
        elif isinstance(value, types.FunctionType):
            self._visit_function(key, value)
        elif isinstance(value, types.MethodType):
            self.visit(key, value.__func__)
            self.visit(f"{key}: self", value.__self__)
        elif isinstance(value, type):
            self._visit_class(key, value)
        elif isinstance(value, base.Toolbox):
            self.fingerprint[key] = "toolbox"
            slots = {name: entry for name, entry in vars(value).items() if name != "map"}
            self._visit_all(key + ".", slots)
        elif isinstance(value, Settings):
            self.visit(key, type(value))
            self.visit_fields(key + ".", value)
        elif isinstance(value, types.ModuleType):
            self.fingerprint[key] = _describe_module(value.__name__)
        elif isinstance(value, types.BuiltinFunctionType | np.ufunc):
            self.fingerprint[key] = get_stable_id(value)
        elif isinstance(value, random.Random | np.random.Generator | np.random.RandomState):
            self.fingerprint[key] = type(value).__name__
        elif callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            # Caches and compilers, which hold ids of their own.
            self.visit(key, value.__wrapped__)
        else:
            self.fingerprint[key] = self._describe_data(value)

    def visit_fields(self, prefix: str, settings: Settings) -> None:
        """Describe the fields and the public cached properties of `settings`."""
        fields, stable_keys = type(settings).model_fields, get_stable_keys(type(settings))
        for name, value in settings:
            field, stored_name = fields.get(name), stable_keys.get(name, name)
            if stored_name is None or (field is not None and field.exclude):
                continue
            added = [tag for tag in getattr(field, "metadata", ()) if isinstance(tag, AddedSetting)]
            if added and _is_equal_atom(value, added[0].format_1_value):
                continue
            if field is not None and not added and _is_equal_atom(value, field.default):
                self.fingerprint.default_keys.add(prefix + stored_name)
            self.visit(prefix + stored_name, value)

    def _visit_all(self, prefix: str, values: Mapping[Any, object]) -> None:
        for name, value in values.items():
            self.visit(f"{prefix}{name}", value)

    def _visit_function(self, key: str, function: types.FunctionType) -> None:
        self.fingerprint[key] = get_stable_id(function)
        references = _rename_members(function, read_closure(function))
        if not is_library(function.__globals__.get("__name__")):
            references = self._visit_user_code(key, function, references)
        self._visit_all(key + ": ", references)

    def _visit_user_code(
        self, key: str, function: types.FunctionType, closure: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Describe a user function's code and imports, and return the values that it refers to."""
        namespace, instructions = (
            function.__globals__,
            list(_iterate_instructions(function.__code__)),
        )

        def list_operands(*opnames: str) -> list[str]:
            return sorted({operand for opname, operand in instructions if opname in opnames})

        self.fingerprint[f"{key}: code"] = _compute_digest(repr(instructions).encode())
        references = dict(closure) | {
            name: resolve_lazy_import(namespace[name])
            for name in list_operands("LOAD_GLOBAL", "LOAD_NAME")
            if name in namespace
        }
        for name, module in list(references.items()):
            if isinstance(module, types.ModuleType) and not is_library(module.__name__):
                references |= {
                    f"{name}.{attribute}": vars(module)[attribute]
                    for attribute in list_operands("LOAD_ATTR")
                    if attribute in vars(module)
                }
        for name in list_operands("IMPORT_NAME"):
            module_name = name or namespace.get("__package__") or ""
            self.fingerprint[f"{key}: import {name}"] = _describe_module(module_name)
        ignored_names = {"__wrapped__"}
        if isinstance(unwrap_partial(inspect.unwrap(function))[0], Operator):
            # `functools.wraps` copies the operator's `__dict__`, which is not the user's work.
            ignored_names |= {"__name__", "__qualname__", "__module__", "__doc__"}
            self.fingerprint.obsolete_prefixes.add(f"{key}: attribute ")
        references |= {
            f"attribute {name}": value
            for name, value in vars(function).items()
            if name not in ignored_names
        }
        if function.__defaults__ or function.__kwdefaults__:
            references["defaults"] = function.__defaults__, function.__kwdefaults__
        return references

    def _visit_class(self, key: str, cls: Any) -> None:
        self.fingerprint[key] = get_stable_id(cls)
        if isinstance(cls, creator.MetaCreator):
            _, parent, members = get_creator_arguments(cls)
            self._visit_all(key + ".", {"base": parent, **members})
        elif "func" in vars(cls) and cls.__module__.startswith("deap"):
            self.visit(f"{key}.func", cls.func)
        elif not is_library(cls.__module__):
            for name, member in vars(cls).items():
                inner = getattr(member, "fget", None) or getattr(member, "__func__", member)
                is_method = isinstance(inner, types.FunctionType) and name != "__annotate_func__"
                if is_method or not name.startswith(("__", "_abc_", "model_config")):
                    self.visit(f"{key}.{name}", inner)
            self._visit_all(key + ".base ", dict(enumerate(cls.__bases__)))

    def _describe_data(self, value: Any) -> str:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return _compute_digest(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        if type(value) in (list, tuple) and set(map(type, value)).issubset(_ATOMIC_TYPES):
            text = repr(list(value))
            return _shorten(text)
        if type(value) in (list, tuple):
            parts = [self._summarize(item) for item in value]
        elif isinstance(value, set | frozenset):
            parts = sorted(self._summarize(item) for item in value)
        elif type(value) is dict:
            parts = [self._summarize(pair) for pair in value.items()]
        else:
            parts = [self._summarize(type(value)), *map(self._summarize, _get_pickled_state(value))]
        return _compute_digest(repr(parts).encode())

    def _summarize(self, value: object) -> str:
        fingerprint = Fingerprint()
        _Describer(
            fingerprint, dict(self.seen) if callable(value) else self.seen, self.depth
        ).visit("", value)
        return repr(fingerprint)


def _is_equal_atom(value: Any, other: Any) -> bool:
    return (
        isinstance(value, (*_ATOMIC_TYPES, tuple))
        and isinstance(other, (*_ATOMIC_TYPES, tuple))
        and value == other
    )


def _get_pickled_state(value: Any) -> list[Any]:
    """Return what pickle would store. Files, locks and the like count by their type alone."""
    try:
        if type(value).__module__.startswith("networkx") and hasattr(value, "edges"):
            return [value.graph, list(value.nodes(data=True)), list(value.edges(data=True))]
        reduced = value.__reduce_ex__(4)
    except Exception:
        return []
    if isinstance(reduced, str):
        return [reduced]
    parts = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
    if len(parts) > 1 and type(parts[1]) is dict and get_stable_keys(type(value)):
        parts[1] = _rename_members(type(value), parts[1])
    return parts
