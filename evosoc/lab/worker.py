"""The process of a lab session, so that no model can block the page or share a tab's state."""

import asyncio
import functools
import pickle
import sys
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from typing import Any

from evosoc.errors import EvosocError
from evosoc.lab.session import LabSession
from evosoc.lab.views import format_error
from evosoc.parallel.pickling import unpack_job
from evosoc.parallel.subprocess_rpc import RpcProcess

# With the default of 5 ms, a run would wait that long for the drawing thread at every switch.
_SWITCH_INTERVAL_SECONDS = 0.0005


class LabWorker:
    """A proxy for a `LabSession` in a child process.

    Parameters
    ----------
    packed_job
        The arguments of the `LabSession`, as `pack_job` serializes them.
    """

    def __init__(self, packed_job: bytes) -> None:
        # Ctrl-C is for the server, which then stops its workers.
        self._process = RpcProcess(__name__, start_new_session=True)
        # One thread keeps requests and replies in order, even after a caller has stopped waiting.
        self._request_thread = ThreadPoolExecutor(1)
        self._request_thread.submit(self._process.call, _initialize_server, packed_job)

    async def call(self, method: str, *arguments: object) -> Any:
        """Return the result of the session's `method` on `arguments`.

        Raises
        ------
        EvosocError
            If the method raises an exception, or the process has exited.
        """
        future = self._request_thread.submit(self._process.call, _call_session, method, arguments)
        try:
            error_message, reply = pickle.loads(await asyncio.wrap_future(future))
        except BrokenExecutor:
            raise EvosocError(
                "The model's process has ended, perhaps for lack of memory. Press Setup."
            ) from None
        if error_message:
            raise EvosocError(error_message)
        return reply

    async def responds_within(self, timeout: float) -> bool:
        """Return whether the process is running and finishes its calls within `timeout` seconds."""
        try:
            await asyncio.wait_for(asyncio.wrap_future(self._request_thread.submit(int)), timeout)
        except TimeoutError:
            return False
        return self._process.is_running

    def stop(self) -> None:
        """Kill the process."""
        self._process.close()
        self._request_thread.shutdown(wait=False)


_packed_job = b""
"""In the child process, the arguments of its session."""


def _initialize_server(packed_job: bytes) -> None:
    global _packed_job
    _packed_job = packed_job
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)


@functools.cache
def _get_session() -> LabSession:
    return LabSession(*unpack_job(_packed_job))


def _call_session(method: str, arguments: tuple[object, ...]) -> bytes:
    """Return a pickled (error message, result), so that a pickling error is reported too."""
    try:
        return pickle.dumps(("", getattr(_get_session(), method)(*arguments)))
    except Exception as error:
        return pickle.dumps((format_error(error), None))
