"""The run of one tab. It is in a worker process, and replies with plain data.

Each request names the displayed generation. After a pause in the middle of a step the run is ahead
of that, and the generations in between are served from a cache.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evosoc.algorithms.state import State
from evosoc.errors import EvosocError
from evosoc.io.files import encode_csv
from evosoc.lab.form import Control, Form, get_docstring_summary
from evosoc.lab.request import RunRequest
from evosoc.lab.views import HistoryTable, ViewRenderer, format_error
from evosoc.runner.interactive import create_seat, format_cell, is_playable
from evosoc.runner.result import Result
from evosoc.runner.run import Run
from evosoc.runner.settings import Evolvable

MAX_GENERATIONS = 100_000
_TIME_SLICE_SECONDS = 0.03
"""How long `advance` runs before it reports its progress to the page."""


@dataclass(frozen=True)
class SetupResult:
    """The reply to `LabSession.set_up`."""

    controls: Mapping[str, Control]
    request: RunRequest
    """The request without the overrides that no longer apply."""
    error: str = ""
    description: str = ""
    is_playable: bool = False


@dataclass(frozen=True)
class ViewUpdate:
    """The reply to `LabSession.advance`."""

    generation: int
    status: str
    is_finished: bool
    """Whether a default termination criterion is first met in this generation."""
    views: Mapping[str, Any]
    """The views that have changed, by name."""


@dataclass(frozen=True)
class GameView:
    """The state of an interactive game, as text."""

    rules: str
    question: str
    choices: tuple[str, ...]
    rows: list[dict[str, str]]


class LabSession:
    """Advances one run on request, and renders its views.

    Parameters
    ----------
    user_problem
        The problem or toolbox that `open_lab` received, or None if it received a name.
    data_paths
        The data files that `open_lab` received.
    """

    def __init__(self, user_problem: Evolvable | None, data_paths: tuple[str, ...]) -> None:
        self._user_problem, self._form = user_problem, Form(user_problem, data_paths)

    def set_up(
        self, request: RunRequest, pinned_histories: Mapping[str, HistoryTable]
    ) -> SetupResult:
        """Start the run of `request`, and evaluate generation 0."""
        try:
            self._request, config = self._form.resolve(request)
            self._run = Run(config, request.seed)
            self._run.advance()
        except Exception as error:
            return SetupResult(self._form.controls, request, format_error(error))
        problem = config.problem
        self._states: dict[int, State] = {0: self._run.state}
        self._final_generation: int | None = None
        self._failure: Exception | None = None
        self._renderer = ViewRenderer(problem, pinned_histories)
        description = get_docstring_summary(type(problem)) if problem else "Your toolbox."
        return SetupResult(
            self._form.controls, self._request, "", description, is_playable(problem)
        )

    def advance(self, displayed_generation: int, target_generation: int, force: bool) -> ViewUpdate:
        """Advance towards `target_generation` for one time slice.

        If `force` is true and the target is reached, all views are rendered, whatever they cost.
        """
        self._states = {
            number: state
            for number, state in self._states.items()
            if number >= displayed_generation
        }
        number, deadline = displayed_generation, time.perf_counter() + _TIME_SLICE_SECONDS
        with self._run:
            while number < target_generation and (number + 1 in self._states or self._try_step()):
                number += 1
                if number == self._final_generation or time.perf_counter() > deadline:
                    break
        if number == displayed_generation < target_generation and self._failure:
            raise self._failure
        is_finished = displayed_generation < number == self._final_generation
        generation = self._run.get_generation(number, self._states[number])
        force = is_finished or (force and number == target_generation)
        views = self._renderer.render_views(generation, lambda: self._get_result(number), force)
        if force:
            views["command"] = self._request.format_command(number)
            views["snippet"] = self._request.format_script(self._user_problem, number)
        status = f"Generation {number:,}, after {generation.evaluations:,} evaluations"
        return ViewUpdate(number, status, is_finished, views)

    def _try_step(self) -> bool:
        """Compute and cache the next generation, and return whether that succeeded."""
        run = self._run
        if run.generation >= MAX_GENERATIONS:
            self._failure = EvosocError(
                f"The lab stops at {MAX_GENERATIONS:,} generations. For more, use the code below."
            )
        # A failed generation has consumed random numbers, so a retry would be a different run.
        if self._failure is None:
            try:
                run.advance()
            except Exception as error:
                self._failure = error
            else:
                self._states[run.generation] = run.state
                if self._final_generation is None and run.get_stop_reason():
                    self._final_generation = run.generation
        return self._failure is None

    def _get_result(self, number: int) -> Result:
        return self._run.get_result("pause", number=number, state=self._states[number])

    def get_history(self, generation: int) -> HistoryTable:
        """Return the history up to `generation`."""
        return self._get_result(generation).table

    def set_pinned_histories(self, histories: Mapping[str, HistoryTable]) -> None:
        """Set the histories that are drawn behind this run's, by label."""
        self._renderer.pinned_histories = histories

    def export_file(self, generation: int, file_name: str) -> bytes:
        """Return the contents of a download, for the run up to `generation`."""
        if file_name == "run.sh":
            return f"{self._request.format_command(generation)}\n".encode()
        if file_name == "run.py":
            return self._request.format_script(self._user_problem, generation).encode()
        result = self._get_result(generation)
        if file_name == "history.csv":
            return encode_csv(result.history)
        return self._renderer.render_for_print(file_name.removesuffix(".png"), result)

    def start_game(self, generation: int) -> GameView:
        """Start a game against the agents of `generation`."""
        problem = self._run.config.problem
        assert problem is not None
        self._seat = create_seat(problem, self._get_result(generation))
        return self._get_game_view()

    def play_move(self, move: str) -> GameView:
        """Play one round of the current game."""
        self._seat.move(move)
        return self._get_game_view()

    def _get_game_view(self) -> GameView:
        seat = self._seat
        rows = [{name: format_cell(value) for name, value in row.items()} for row in seat.history]
        return GameView(seat.rules, seat.question, seat.choices, rows)
