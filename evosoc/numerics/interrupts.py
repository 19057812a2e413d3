"""Lets Ctrl-C, or any signal with a Python handler, stop a compiled kernel."""

import functools
from typing import Any

lazy from llvmlite import ir  # type: ignore[import-untyped]
lazy from numba import extending, types
lazy from numba.core import cgutils

MAX_UNCHECKED_WORK = 1 << 14
"""Inner-loop iterations between two checks. One check costs about as much as five iterations."""


def check_signals(unchecked_work: int = MAX_UNCHECKED_WORK) -> int:
    """Run Python's pending signal handlers from inside a kernel.

    An exception from a handler ends the kernel and reaches its Python caller unchanged. Arrays
    that the kernel writes are then incomplete, so the caller must pass copies of lasting state.
    Outside a kernel this only counts, since the interpreter runs the handlers itself.

    Parameters
    ----------
    unchecked_work
        The approximate number of inner-loop iterations since the last check. Below
        `MAX_UNCHECKED_WORK` the check is skipped, so a loop with a short body calls
        ``work = check_signals(work + cost)``. By default the check always runs.

    Returns
    -------
    int
        `unchecked_work` if the check was skipped, and otherwise 0.
    """
    return unchecked_work if unchecked_work < MAX_UNCHECKED_WORK else 0


@functools.cache
def register_check_signals() -> None:
    """Give numba the type and the implementation of `check_signals`. Imports numba."""
    extending.type_callable(check_signals)(lambda context: _infer_return_type)
    extending.lower_builtin(check_signals, types.VarArg(types.Integer))(_emit_check)


def _infer_return_type(unchecked_work: Any = None) -> Any:
    return types.int64


def _emit_check(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    zero, max_work = (context.get_constant(types.int64, n) for n in (0, MAX_UNCHECKED_WORK))
    work = max_work
    if arguments:
        work = context.cast(builder, arguments[0], signature.args[0], types.int64)
    is_due = builder.icmp_signed(">=", work, max_work)
    with cgutils.if_unlikely(builder, is_due):
        # Linked by name, so the kernel can be cached, unlike one that holds a ctypes pointer.
        function_type = ir.FunctionType(ir.IntType(32), [])
        function = cgutils.get_or_insert_function(
            builder.module, function_type, "PyErr_CheckSignals"
        )
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.call(function, []))):
            # This marks the exit as a raise, so that numba can still prune reference counting from
            # the loop. It is never raised: `return_exc` says that Python holds the exception.
            context.call_conv.set_static_user_exc(builder, KeyboardInterrupt)
            context.call_conv.return_exc(builder)
    return builder.select(is_due, zero, work)
