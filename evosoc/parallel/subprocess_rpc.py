"""Remote procedure calls to a child process, as pickles over its standard input and output."""

import concurrent.futures
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable

lazy import psutil

_PARENT_POLL_SECONDS = 0.5


class RpcProcess:
    """A child process that executes one call at a time.

    The process is killed when this object is closed or garbage collected, and exits if its parent
    dies. Unlike a process of `multiprocessing`, it can be started by a daemon process.

    Parameters
    ----------
    name
        Identifies the process in its command line.
    start_new_session
        Whether to detach the process from the terminal, so that it receives no SIGINT even
        while it starts.
    """

    def __init__(self, name: str, *, start_new_session: bool = False) -> None:
        # With -P the working directory comes last, so that its files shadow no library.
        search_path = os.pathsep.join([*sys.path, os.curdir])
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(os.getpid()), name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": search_path},
            start_new_session=start_new_session,
        )
        self._finalizer = weakref.finalize(self, _close_process, self._process)

    @property
    def is_running(self) -> bool:
        """Whether the process has not exited."""
        return self._process.poll() is None

    def call[Value](self, function: Callable[..., Value], *arguments: object) -> Value:
        """Return `function(*arguments)`, computed in the process. Calls must not overlap.

        Parameters
        ----------
        function
            A module-level function. An exception that it does not handle ends the process.
        *arguments
            Picklable values.

        Raises
        ------
        concurrent.futures.BrokenExecutor
            If the process has exited or been killed.
        """
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        request = pickle.dumps((function, arguments))
        try:
            requests.write(request)
            requests.flush()
            reply: Value = pickle.load(replies)
        # A pipe that another thread has closed raises ValueError.
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            self.close()
            raise concurrent.futures.BrokenExecutor from error
        return reply

    def close(self) -> None:
        """Kill the process and its descendants. A call in another thread then raises."""
        self._finalizer()


def _close_process(process: subprocess.Popen[bytes]) -> None:
    # Leaving the context closes both pipes, which flushes any unsent request, and reaps.
    with contextlib.suppress(OSError), process:
        if process.poll() is not None:
            return
        # A model may be waiting for a simulator that it started.
        descendants = []
        with contextlib.suppress(psutil.Error):
            descendants = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        for descendant in descendants:
            with contextlib.suppress(psutil.Error):
                descendant.kill()


def initialize_child_process(parent_pid: int) -> None:
    """Leave SIGINT to the process `parent_pid`, and exit if that process is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=exit_when_orphaned, daemon=True).start()


def _serve_requests(parent_pid: int) -> None:
    """Execute calls until the parent closes the pipe or dies."""
    initialize_child_process(parent_pid)
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A model's output goes to standard error, and its input must not consume requests.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while requests.peek(1):
        function, arguments = pickle.load(requests)
        replies.write(pickle.dumps(function(*arguments)))
        replies.flush()


if __name__ == "__main__":
    _serve_requests(int(sys.argv[1]))
