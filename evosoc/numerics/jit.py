"""Compiled loops that cost nothing until they are called."""

import contextlib
import functools
import hashlib
import threading
import types
from collections.abc import Callable, Iterator, Set
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
lazy import numba

from evosoc.numerics import interrupts
from evosoc.numerics.clock import pause_search_clock, register_compiler_listener

_INNER = {"_nrt": False, "no_cpython_wrapper": True}
"""Unpacking Python's arguments can take longer to compile than the function itself."""

_ACTIVATION_LOCK = threading.RLock()
_MODULE_DIGESTS: dict[str, bytes] = {}
"""By name, for each module whose kernels are active: a digest of all that they compile in."""


class _Pending:
    """Stands for a kernel until the first call of any kernel in its module."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.py_func = function
        self.options = options

    def __call__(self, *arguments: Any) -> Any:
        namespace, name = self.py_func.__globals__, self.py_func.__name__
        if namespace[name] is self:
            with pause_search_clock(), _ACTIVATION_LOCK:
                if namespace[name] is self:
                    _initialize_numba()
                    _activate_kernels(namespace)
        return namespace[name](*arguments)


@functools.cache
def _initialize_numba() -> None:
    interrupts.register_check_signals()
    register_compiler_listener()
    # numba does this on a first call, before it takes the lock that pauses the search clock.
    numba.core.entrypoints.init_all()
    numba.typeof(np.empty(0))


def _activate_kernels(namespace: dict[str, Any]) -> None:
    """Replace each `_Pending` in a module's globals, so that kernels can call each other and later
    calls skip the wrapper."""
    replacements: dict[str, Any] = {}
    local_kernels: dict[str, _Pending] = {}
    dependency_digests: set[bytes] = set()
    for name, value in list(namespace.items()):
        if not isinstance(value, _Pending | numba.core.dispatcher.Dispatcher):
            continue
        defining_namespace, kernel_name = value.py_func.__globals__, value.py_func.__name__
        if defining_namespace is namespace:
            if isinstance(value, _Pending):
                local_kernels[name] = value
            continue
        module_name = defining_namespace["__name__"]
        if module_name not in _MODULE_DIGESTS:
            _activate_kernels(defining_namespace)
        replacements[name] = defining_namespace[kernel_name]
        dependency_digests.add(_MODULE_DIGESTS[module_name])
    files = (namespace["__file__"], __file__, interrupts.__file__)
    digest = hashlib.blake2b(b"".join(sorted(dependency_digests)), digest_size=6)
    digest.update(b"".join(Path(file).read_bytes() for file in files))
    global_names = {
        name for pending in local_kernels.values() for name in _list_names(pending.py_func.__code__)
    }
    digest.update(repr(_describe_constants(namespace, global_names)).encode())
    for name, pending in local_kernels.items():
        replacements[name] = _create_callable(pending, digest.hexdigest())
    _MODULE_DIGESTS[namespace["__name__"]] = digest.digest()
    # One update, so that a thread that does not hold the lock never sees half of a module.
    namespace.update(replacements)


def _list_names(code: types.CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and its nested functions read."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _list_names(constant)


def _describe_constants(namespace: dict[str, Any], names: set[str]) -> dict[str, object]:
    """Describe what numba freezes into a module's kernels, wherever it was defined: the globals
    and module attributes in `names`, and the fields of named tuples."""
    descriptions: dict[str, object] = {}
    for name, value in sorted(namespace.items()):
        if isinstance(value, type) and issubclass(value, tuple):
            descriptions[name] = (
                getattr(value, "_fields", ()),
                getattr(value, "_field_defaults", ()),
            )
        elif name in names and isinstance(value, types.ModuleType):
            # numba's version already covers numpy, whose attributes load lazily.
            attributes = {} if value is np else vars(value)
            for attribute in sorted(names & attributes.keys()):
                descriptions[f"{name}.{attribute}"] = _describe_constant(attributes[attribute])
        elif name in names:
            descriptions[name] = _describe_constant(value)
    return descriptions


def _describe_constant(value: Any) -> object:
    if isinstance(value, tuple):
        return list(map(_describe_constant, value))
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, value.tobytes()
    if isinstance(value, int | float | complex | str | bytes | np.dtype):
        return repr(value)
    return None


def _create_callable(pending: _Pending, digest: str) -> Any:
    function = pending.py_func
    if numba.config.DISABLE_JIT:
        if pending.options.get("no_cpython_wrapper"):
            return function
        # Compiled code wraps integers, and gives inf and NaN, without a warning.
        return np.errstate(all="ignore")(function)
    # numba names its cache after the function, and watches only that function's file.
    function.__qualname__ = function.__name__ + digest
    dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **pending.options)(function)
    # With no writable cache directory, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


@overload
def jit_kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def jit_kernel[Function: Callable[..., Any]](
    *, fastmath: Set[str] = ..., inline: bool = ...
) -> Callable[[Function], Function]: ...
def jit_kernel(
    function: Any = None, /, *, fastmath: Set[str] = frozenset(), inline: bool = False
) -> Any:
    """Compile a module-level function with numba on its first call.

    A kernel checks no bounds, so its caller validates. It may call kernels that its module
    imports by name. A loop whose duration is not bounded by the size of its arrays calls
    `interrupts.check_signals`. With NUMBA_DISABLE_JIT=1 the function runs as Python, where
    arithmetic on narrow integers does not widen, so it converts them with `int` first.

    Parameters
    ----------
    function
        The function, if the decorator is used without arguments.
    fastmath
        LLVM's fast-math flags. A kernel with any must not use `**`: numba compiles that operator
        once for a process, with the flags of the first kernel that uses it, so the last digits
        would depend on the order of compilation.
    inline
        Whether LLVM must inline it in other kernels.
    """
    return _decorate(function, fastmath=set(fastmath), forceinline=inline)


@overload
def jit_helper[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def jit_helper[Function: Callable[..., Any]](
    *, fastmath: Set[str] = ..., inline: bool | Literal["source"] = ...
) -> Callable[[Function], Function]: ...
def jit_helper(
    function: Any = None,
    /,
    *,
    fastmath: Set[str] = frozenset(),
    inline: bool | Literal["source"] = False,
) -> Any:
    """Compile a function that only kernels call, and that allocates no arrays.

    It does not count references to its arguments, which could cost more than its work.

    Parameters
    ----------
    function, fastmath
        As in `jit_kernel`.
    inline
        True makes LLVM inline it. "source" makes numba inline it before type inference, which
        lets it return a slice to another helper.
    """
    if inline == "source":
        return _decorate(function, inline="always")
    return _decorate(function, fastmath=set(fastmath), forceinline=inline, **_INNER)


def _decorate(function: Any, **options: Any) -> Any:
    # A callee inherits these from its caller only if they are absent.
    for name in ("fastmath", "forceinline"):
        if not options.get(name):
            options.pop(name, None)
    decorator: Any = functools.partial(_Pending, **options)
    return decorator if function is None else decorator(function)
