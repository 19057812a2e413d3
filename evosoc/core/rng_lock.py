"""The lock that gives one thread at a time Python's and numpy's global generators."""

import contextlib
import os
import sys
import threading
import types
from collections.abc import Collection, Iterator


class RngLock:
    """A re-entrant lock that is handed to a waiting thread before its holder can retake it.

    Attributes
    ----------
    user_code : Collection[types.CodeType]
        The user code of the run that holds the lock. Another thread that is inside this code
        works for that run, for instance in a thread pool registered as `map`, and would deadlock
        if it waited. Such threads share a nested lock.
    """

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._turnstile, self._lock = threading.Lock(), threading.Lock()
        self._owner: int | None = None
        self._nested: dict[None, RngLock] = {}
        self.user_code: Collection[types.CodeType] = ()

    @property
    def has_waiter(self) -> bool:
        """Whether another thread is waiting for the lock."""
        return self._turnstile.locked()

    @contextlib.contextmanager
    def hold(self) -> Iterator[RngLock]:
        """Hold this lock, or the nested lock that the calling thread must use, and yield it."""
        if self._owner == threading.get_ident():
            yield self
        elif self._is_inside_user_code():
            with self._nested.setdefault(None, RngLock()).hold() as nested:
                yield nested
        else:
            try:
                self._acquire()
                yield self
            finally:
                self._release()

    def hand_over(self) -> None:
        """Release the lock to the waiting thread, and then acquire it again."""
        user_code = self.user_code
        self._release()
        self._acquire()
        self.user_code = user_code

    def _acquire(self) -> None:
        with self._turnstile:
            self._lock.acquire()
            self._owner = threading.get_ident()

    def _release(self) -> None:
        # After Ctrl-C during a wait, this thread is not the owner.
        if self._owner == threading.get_ident():
            self._owner, self.user_code = None, ()
            self._lock.release()

    def _is_inside_user_code(self) -> bool:
        user_code = self.user_code
        frame: types.FrameType | None = sys._getframe() if user_code else None
        while frame is not None and frame.f_code not in user_code:
            frame = frame.f_back
        return frame is not None

    def _reset_after_fork(self) -> None:
        """Only the forking thread exists in the child, so no other can hold or await the lock."""
        is_owner = self._owner == threading.get_ident()
        self._reset()
        if is_owner:
            self._acquire()


RNG_LOCK = RngLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=RNG_LOCK._reset_after_fork)
