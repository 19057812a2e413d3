"""The figures and the caption of a run, rendered as often as their cost allows."""

import io
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from PIL import Image

from evosoc.core.problem import Problem
from evosoc.errors import EvosocError
from evosoc.numerics.types import Floats
from evosoc.plots.curves import draw_run_history
from evosoc.plots.fronts import draw_front
from evosoc.plots.populations import draw_population
from evosoc.plots.protocols import SupportsFrame, get_draw_function
from evosoc.plots.style import PRINT_DPI, DrawFunction, encode_figure
from evosoc.runner.generation import Generation
from evosoc.runner.report import format_result
from evosoc.runner.result import Result

type HistoryTable = Mapping[str, Floats]

_SCREEN_DPI = 110
_MIN_INTERVAL_SECONDS = {"caption": 0.2, "picture": 0.0, "history": 0.2}
# matplotlib's style is global.
_DRAWING_LOCK = threading.Lock()
_BACKGROUND_EXECUTOR = ThreadPoolExecutor(1)


def format_error(error: Exception) -> str:
    """Return the message of an `EvosocError`, or any other error with its type and location."""
    if isinstance(error, EvosocError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    location = f"{frame.name}, {Path(frame.filename).name} line {frame.lineno}"
    return " ".join(
        [f"{type(error).__name__}: {error} (in {location}).", *getattr(error, "__notes__", ())]
    )


def _encode_png(draw: DrawFunction, dpi: int) -> bytes:
    with _DRAWING_LOCK:
        return encode_figure(draw, ["png"], dpi)["png"]


class ViewRenderer:
    """Renders the views "caption", "picture" and "history" of one run."""

    def __init__(
        self, problem: Problem | None, pinned_histories: Mapping[str, HistoryTable]
    ) -> None:
        self.problem, self.pinned_histories = problem, pinned_histories
        self._pending_history: Future[bytes] | None = None
        self._due_times = dict.fromkeys(_MIN_INTERVAL_SECONDS, 0.0)

    def render_views(
        self, generation: Generation, get_result: Callable[[], Result], force: bool
    ) -> dict[str, Any]:
        """Render the views that are due, or all of them if `force` is true.

        A view that raises is replaced by its error message, and the run continues.
        """
        views: dict[str, Any] = {}
        renderers: dict[str, Callable[[], Any]] = {
            "caption": lambda: "\n".join(format_result(get_result(), self.problem)),
            "picture": lambda: self._render_picture(generation, get_result),
            "history": lambda: self._render_history(get_result, force),
        }
        for name, render in renderers.items():
            start_time = time.perf_counter()
            if force or start_time >= self._due_times[name]:
                try:
                    views[name] = render()
                except Exception as error:
                    views[name] = format_error(error)
                end_time = time.perf_counter()
                # The run gets at least as much time as the view took.
                delay = end_time - start_time + _MIN_INTERVAL_SECONDS[name]
                self._due_times[name] = end_time + delay
        return {name: view for name, view in views.items() if view is not None}

    def render_for_print(self, name: str, result: Result) -> bytes:
        """Return the view "history" or "picture" as a PNG file at print resolution."""
        get_drawer = self._get_history_drawer if name == "history" else self._get_picture_drawer
        return _encode_png(get_drawer(result), PRINT_DPI)

    def _get_picture_drawer(self, result: Result) -> DrawFunction:
        if draw := get_draw_function(self.problem, result):
            return draw
        if result.scores.ndim > 1:
            return lambda figure: draw_front(figure.subplots(), result.scores, result.front_scores)
        return lambda figure: draw_population(figure, result.genomes, result.scores, result.measure)

    def _render_picture(
        self, generation: Generation, get_result: Callable[[], Result]
    ) -> bytes | tuple[bytes, Mapping[str, str]]:
        problem = self.problem
        frame = problem.render_frame(generation) if isinstance(problem, SupportsFrame) else None
        if frame is None:
            return _encode_png(self._get_picture_drawer(get_result()), _SCREEN_DPI)
        pixels, legend = frame
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "png", compress_level=1)
        return buffer.getvalue(), legend

    def _get_history_drawer(self, result: Result) -> DrawFunction:
        table, measure, pinned_histories = result.table, result.measure, self.pinned_histories
        return lambda figure: draw_run_history(
            figure, table, others=pinned_histories, measure=measure
        )

    def _render_history(self, get_result: Callable[[], Result], force: bool) -> bytes | None:
        """Unless forced, render in a thread, which is safe since it runs no code of the model."""
        if force:
            self._pending_history = None
            return _encode_png(self._get_history_drawer(get_result()), _SCREEN_DPI)
        previous = self._pending_history
        if previous is not None and not previous.done():
            return None
        self._pending_history = _BACKGROUND_EXECUTOR.submit(
            _encode_png, self._get_history_drawer(get_result()), _SCREEN_DPI
        )
        return previous.result() if previous else None
