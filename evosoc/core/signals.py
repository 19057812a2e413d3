"""Makes SIGTERM save work as Ctrl-C does, and tells nested work from the outermost."""

import contextlib
import contextvars
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

_IS_INSIDE_WORK = contextvars.ContextVar("is_inside_work", default=False)


class Terminated(KeyboardInterrupt):
    """SIGTERM was received. The process exits once the work is saved."""


@contextlib.contextmanager
def handle_interrupts(has_output_directory: bool) -> Iterator[bool]:
    """Enclose a run or a study.

    Parameters
    ----------
    has_output_directory
        If so, SIGTERM raises `Terminated` in the block, and `SystemExit` once that leaves it. A
        handler that the program has installed stays in charge.

    Yields
    ------
    bool
        Whether this is the outermost work. Only that may turn Ctrl-C into a partial result, which
        an enclosing run or study would take for a finished one.
    """
    is_outermost = not _IS_INSIDE_WORK.get()
    handles_sigterm = (
        has_output_directory
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    )
    token = _IS_INSIDE_WORK.set(True)
    try:
        if handles_sigterm:
            signal.signal(signal.SIGTERM, _create_handler())
        yield is_outermost
    except Terminated:
        if not handles_sigterm:
            raise
        raise SystemExit(128 + signal.SIGTERM) from None
    finally:
        if handles_sigterm:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _IS_INSIDE_WORK.reset(token)


def _create_handler() -> Any:
    process_id = os.getpid()

    def raise_terminated(number: int, frame: Any) -> None:
        if os.getpid() != process_id:
            # A forked child, such as a worker of the user's pool, has nothing to save.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # Schedulers repeat the signal, which must not interrupt the saving.
        signal.signal(number, lambda *arguments: None)
        raise Terminated

    return raise_terminated
