"""`open_lab`, which serves the lab on the loopback interface."""

import asyncio
import contextlib
import importlib.util
import os
import sys
import threading
import webbrowser
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Annotated, Any

from pydantic import Field
lazy import panel as pn
lazy from tornado.httpserver import HTTPServer
lazy from tornado.ioloop import IOLoop
lazy from tornado.netutil import bind_sockets

from evosoc.core.rng import resolve_seed
from evosoc.core.settings import NonNegativeInt, get_callable_name, validate_arguments
from evosoc.errors import EvosocError, SettingError, format_value, look_up
from evosoc.lab.request import RunRequest
from evosoc.parallel.pickling import pack_job
from evosoc.problems import PROBLEMS
from evosoc.runner.settings import Evolvable, is_evolvable
lazy from evosoc.lab.application import LOOPBACK, LabApplication
lazy from evosoc.lab.page import Page

Port = Annotated[int, Field(ge=0, le=65535)]


class Lab:
    """A server in a thread of this process, from `open_lab`. In a notebook, it shows as the page.

    Attributes
    ----------
    url : str
        The address of the page. Its path is a random token, without which every request is refused.
    """

    @validate_arguments("port", "seed")
    def __init__(
        self,
        subject: Evolvable,
        overrides: Mapping[str, str],
        port: Port,
        seed: NonNegativeInt | None,
    ) -> None:
        if importlib.util.find_spec("panel") is None:
            raise EvosocError('The lab needs Panel. In the clone, run: pip install ".[lab]"')
        self._port, self._seed, self._overrides = port, seed, overrides
        self._problem_name: str | None = None
        self._user_problem: Evolvable | None = None
        if isinstance(subject, str):
            self._problem_name = look_up("problem", subject, {name: name for name in PROBLEMS})
        elif is_evolvable(subject):
            self._user_problem = subject
        else:
            raise SettingError(
                f"problem must be a problem, its name or a toolbox, got {format_value(subject)}."
            )
        fields = RunRequest(self._problem_name, {}, 0).get_problem_fields(self._user_problem)
        if overrides and "data" not in fields:
            raise SettingError(
                f"data={overrides['data']!r} is not allowed: "
                f"{self._problem_name or get_callable_name(subject)} reads no data file."
            )
        self._job = pack_job((self._user_problem, tuple(overrides.values())))
        self._pages: set[Page] = set()
        url_future: Future[str] = Future()
        self._thread = threading.Thread(
            target=asyncio.run, args=[self._serve(url_future)], daemon=True
        )
        self._thread.start()
        self.url = url_future.result()

    async def _serve(self, url_future: Future[str]) -> None:
        self._loop, self._stop_event = asyncio.get_running_loop(), asyncio.Event()
        try:
            sockets = bind_sockets(self._port, LOOPBACK)
        except OSError as error:
            message = f"Cannot use port {self._port}: {error.strerror}. Choose another."
            url_future.set_exception(SettingError(message))
            return
        try:
            application = LabApplication(self._open_tab, sockets[0].getsockname()[1])
            application.initialize(IOLoop.current())
            application.start()
        except Exception as error:
            sockets[0].close()
            url_future.set_exception(error)
            return
        server = HTTPServer(application)
        server.add_sockets(sockets)
        url_future.set_result(application.url)
        await self._stop_event.wait()
        for page in list(self._pages):
            page.close()
        server.stop()

    def _open_tab(self) -> Any:
        request = RunRequest.create(
            self._problem_name, self._user_problem, resolve_seed(self._seed), self._overrides
        )
        page = Page(self._job, request, self._user_problem)
        self._pages.add(page)

        def on_session_destroyed(context: Any) -> None:
            page.close()
            self._pages.discard(page)

        # Only a browser that has connected gets a process.
        pn.state.onload(page.restart_run)
        pn.state.on_session_destroyed(on_session_destroyed)
        return page.create_layout()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        with contextlib.suppress(KeyboardInterrupt):
            self._thread.join()
        self.stop()

    def stop(self) -> None:
        """Stop the server and the worker processes of all its tabs."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop_event.set)
            self._thread.join()

    def _repr_html_(self) -> str:
        return f'<iframe src="{self.url}" width="100%" height="800" style="border: 0"></iframe>'


def open_lab(
    problem: Evolvable = "axelrod",
    *,
    data: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    port: int = 0,
    browser: bool | None = None,
    wait: bool | None = None,
) -> Lab:
    """Open the lab, a web page for watching a model and changing its settings.

    Its menus include the problems, algorithms and operators that were passed to `register` before
    this call.

    Parameters
    ----------
    problem
        The name of a registered problem, a problem or its class, or a DEAP toolbox.
    data
        A file for the problem to read. The page also offers those in the current directory.
    seed
        Each tab's first seed. By default each draws its own.
    port
        The loopback port. By default, any that is free.
    browser, wait
        Whether to open a browser, and whether to print the address and serve until Ctrl-C. Both
        are true by default, except in a notebook, which shows the page in the cell and continues.

    Returns
    -------
    Lab
        The server. Its `url` includes the access token, and `stop()` ends it.

    Examples
    --------
    >>> lab = evosoc.open_lab("onemax", browser=False, wait=False)  # doctest: +SKIP
    >>> lab.stop()  # doctest: +SKIP
    """
    is_notebook = "ipykernel" in sys.modules
    lab = Lab(problem, {} if data is None else {"data": str(data)}, port, seed)
    if not is_notebook if browser is None else browser:
        webbrowser.open(lab.url)
    if not is_notebook if wait is None else wait:
        print(f"The lab is at {lab.url}\nPress Ctrl-C to stop it.", flush=True)
        lab.wait()
    return lab
