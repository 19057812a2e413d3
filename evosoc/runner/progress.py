"""A progress bar that appears only after a delay, so that short runs print nothing."""

import math
import sys
import time
from typing import Self

lazy from rich import console, progress
lazy from rich.progress import Progress

_DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.1


class ProgressBar:
    """A context manager that shows progress on standard error.

    Parameters
    ----------
    label
        The text before the bar.
    is_visible
        True shows the bar at once, and False never. None shows it after a delay, and only in a
        terminal or a notebook.
    """

    def __init__(self, label: str, is_visible: bool | None) -> None:
        self._label = label
        self._bar: Progress | None = None
        self._is_transient = is_visible is None
        self._due_at = time.perf_counter() if is_visible else math.inf
        if is_visible is None and _is_interactive():
            self._due_at = time.perf_counter() + _DELAY_SECONDS

    def is_due(self) -> bool:
        """Return whether it is time to call `update`."""
        return time.perf_counter() >= self._due_at

    def update(self, fraction: float, status: str) -> None:
        """Show the completed fraction, from 0 to 1, with `status` after the bar."""
        if self._bar is None:
            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeRemainingColumn(),
                progress.TextColumn("{task.fields[status]}", markup=False),
                console=console.Console(stderr=True),
                transient=self._is_transient,
                redirect_stdout=False,
            )
            self._bar.add_task(self._label, total=1, status=status)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=fraction, status=status)
        self._due_at = time.perf_counter() + _REFRESH_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._bar is not None:
            self._bar.stop()


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
