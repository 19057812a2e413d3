"""The clock behind `seconds`, which excludes the time that a thread spends in numba's compiler."""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any


class _ThreadClock(threading.local):
    """The time that one thread has spent paused. Pauses can nest."""

    paused_seconds = 0.0
    pause_started_at = 0.0
    pause_depth = 0

    def pause(self) -> None:
        if self.pause_depth == 0:
            self.pause_started_at = time.perf_counter()
        self.pause_depth += 1

    def resume(self) -> None:
        if self.pause_depth == 1:
            self.paused_seconds += time.perf_counter() - self.pause_started_at
        self.pause_depth = max(self.pause_depth - 1, 0)


_CLOCK = _ThreadClock()


def get_search_time() -> float:
    """Return `time.perf_counter()` minus the calling thread's compilation time.

    The clock stands still while the thread imports numba for a kernel, compiles any numba
    function, loads one from the cache, or waits for another thread that does.

    Returns
    -------
    float
        Seconds from an arbitrary origin. Compare only values that one thread has read.
    """
    register_compiler_listener()
    # The caller is not compiling. A pause is still open only if Ctrl-C made numba skip its end
    # event, and it would then hide the end of every later pause.
    _CLOCK.pause_depth = 0
    return time.perf_counter() - _CLOCK.paused_seconds


@contextlib.contextmanager
def pause_search_clock() -> Iterator[None]:
    """Exclude the duration of the block from the calling thread's `get_search_time`."""
    _CLOCK.pause()
    try:
        yield
    finally:
        _CLOCK.resume()


def register_compiler_listener() -> None:
    """Pause the clock for numba's compiler from now on. Does nothing until numba is imported."""
    event_module = sys.modules.get("numba.core.event")
    # The attribute is missing while another thread is still importing the module.
    if hasattr(event_module, "register"):
        _register_listener_once(event_module)


@functools.cache
def _register_listener_once(event_module: Any) -> None:
    # numba holds this lock to compile and to load from its cache, and sends the start event
    # before it waits for the lock. Two threads may both register, which only nests the pauses.
    methods = {
        "on_start": lambda self, event: _CLOCK.pause(),
        "on_end": lambda self, event: _CLOCK.resume(),
    }
    listener_class = type("CompilerLockListener", (event_module.Listener,), methods)
    event_module.register("numba:compiler_lock", listener_class())
