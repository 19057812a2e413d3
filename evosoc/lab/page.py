"""The page of one browser tab: its widgets and their event handlers."""

import asyncio
import io
import time
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

import panel as pn

from evosoc.core.rng import resolve_seed
from evosoc.core.settings import get_callable_name
from evosoc.errors import EvosocError
from evosoc.lab.panes import GamePane, ImagePane
from evosoc.lab.request import RunRequest
from evosoc.lab.session import GameView, ViewUpdate
from evosoc.lab.widgets import FULL_WIDTH, ControlPanel, TextPane
from evosoc.lab.worker import LabWorker
from evosoc.problems import PROBLEMS
from evosoc.runner.settings import Evolvable

_GENERATIONS_PER_SECOND = {"2 a second": 2, "25 a second": 25, "full speed": 10**6}
_MIN_FRAME_SECONDS = 0.035
"""The minimum interval between frames, so that none queue up in the browser."""
_WORKER_TIMEOUT_SECONDS = 3
"""A new setup replaces a worker that stays busy for longer than this."""
_MAX_PINNED_HISTORIES = 4
_DOWNLOAD_FILE_NAMES = ("history.csv", "history.png", "picture.png", "run.py", "run.sh")


class Page:
    """The widgets of one tab, and its worker process.

    One task at a time drives the run. A click cancels it and starts another, so the page responds
    immediately, however long the worker takes for a generation. Every handler is a coroutine,
    because Bokeh would call a plain function on another thread.

    Parameters
    ----------
    job
        The arguments of `LabSession`, from `pack_job`.
    request
        The initial request.
    user_problem
        The problem or toolbox that `open_lab` received, or None if it received a name.
    """

    def __init__(self, job: bytes, request: RunRequest, user_problem: Evolvable | None) -> None:
        self._job, self._request = job, request
        self._worker: LabWorker | None = None
        self._task: asyncio.Task[None] | None = None
        self._displayed_generation = self._target_generation = 0
        self._pinned_histories: dict[str, Any] = {}
        self._last_changed_name: str | None = None

        self._user_problem = user_problem
        names: dict[str, Any] = {}
        if user_problem is not None:
            names[f"your {get_callable_name(user_problem)}"] = None
        self._problem_menu = pn.widgets.Select(
            label="problem",
            options=names | {name: name for name in PROBLEMS},
            value=request.problem_name,
            width=150,
        )
        self._problem_menu.param.watch(self._on_problem_change, "value")
        self._seed_input = pn.widgets.TextInput(
            label="seed", value=str(request.seed), width=100, placeholder="a new one"
        )
        self._seed_input.param.watch(self._on_seed_change, "value")
        self._speed_menu = pn.widgets.Select(
            label="speed", options=_GENERATIONS_PER_SECOND, value=25, width=110
        )
        actions = {
            "Setup": self.restart_run,
            "Step": self._on_step,
            "Run": self._on_run,
            "Pause": self._on_pause,
            "Pin": self._on_pin,
            "Unpin": self._on_unpin,
        }
        self._buttons = {
            name: pn.widgets.Button(
                label=name,
                on_click=action,
                margin=(5, 3),
                color="primary" if name == "Run" else "default",
            )
            for name, action in actions.items()
        }
        self._downloads = {
            name: self._create_download_button(name) for name in _DOWNLOAD_FILE_NAMES
        }
        self._controls = ControlPanel(self._on_setting_change)
        self._game_pane = GamePane(self._start_game, self._play_move)
        self._image_panes = {"picture": ImagePane("The model"), "history": ImagePane("The history")}
        css_classes = ("about", "state", "status", "error", "caption", "command", "snippet")
        self._text_panes = {css_class: TextPane(css_class) for css_class in css_classes}
        self._seed_error = TextPane("error")
        self._set_state("Starting")

    def create_layout(self) -> Any:
        """Arrange the widgets."""
        text_panes = {name: pane.pane for name, pane in self._text_panes.items()}
        for name in ("state", "status"):
            text_panes[name].param.update(sizing_mode=None, margin=(0, 0, 0, 10))
        buttons = pn.Row(*self._buttons.values(), margin=(0, 7))
        toolbar = pn.FlexBox(
            self._problem_menu, self._seed_input, self._speed_menu, buttons, align_items="end"
        )
        progress = pn.Row(text_panes["state"], text_panes["status"])
        header = pn.Column(
            toolbar,
            self._seed_error.pane,
            progress,
            text_panes["error"],
            css_classes=["top"],
            **FULL_WIDTH,
        )
        self._results = pn.Column(
            pn.FlexBox(*(pane.layout for pane in self._image_panes.values())),
            text_panes["caption"],
            self._game_pane.layout,
            TextPane("heading", "Repeat this run").pane,
            text_panes["command"],
            text_panes["snippet"],
            pn.FlexBox(*self._downloads.values(), margin=(0, 7)),
            **FULL_WIDTH,
        )
        results = pn.Column(
            text_panes["about"],
            self._results,
            styles={"flex": "100 1 360px", "min-width": "0"},
            **FULL_WIDTH,
        )
        settings = pn.Column(
            self._controls.layout,
            css_classes=["settings"],
            styles={"flex": "1 1 270px", "min-width": "0"},
            **FULL_WIDTH,
        )
        # On a narrow screen the pictures come first.
        body = pn.FlexBox(settings, results, flex_wrap="wrap-reverse", align_items="flex-end")
        return pn.Column(header, body, **FULL_WIDTH)

    def close(self) -> None:
        """Cancel the current task and stop the worker."""
        if self._task:
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        if self._worker:
            self._worker.stop()

    def _replace_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        if self._task:
            self._task.cancel()
        self._task = asyncio.ensure_future(coroutine)
        # Otherwise an exception would be logged only when the task is garbage-collected.
        self._task.add_done_callback(lambda task: task.cancelled() or task.result())

    async def _call_worker(self, method: str, *arguments: Any) -> Any:
        assert self._worker
        return await self._worker.call(method, *arguments)

    def _set_state(self, state: str, error: str = "") -> None:
        self._text_panes["state"].set_text(state)
        self._text_panes["error"].set_text(error)
        is_ready = state not in ("Starting", "Setting up", "Not set up")
        is_idle = is_ready and state != "Running"
        enabled = {
            "Step": is_idle,
            "Run": is_idle,
            "Pause": state == "Running",
            "Pin": is_idle,
            "Unpin": is_idle and bool(self._pinned_histories),
        }
        for name, is_enabled in enabled.items():
            self._buttons[name].disabled = not is_enabled
        for download in self._downloads.values():
            download.disabled = not is_idle

    async def _on_problem_change(self, event: Any) -> None:
        self._request = RunRequest.create(event.new, self._user_problem, self._request.seed, {})
        self._pinned_histories = {}
        self._last_changed_name = None
        await self.restart_run()

    async def _on_seed_change(self, event: Any) -> None:
        text = event.new.strip()
        is_valid = text.isdecimal() and len(text) <= 18
        self._seed_error.set_text(
            ""
            if is_valid or not text
            else f"seed must be an integer of 1 to 18 digits. It is still {self._request.seed}."
        )
        if not text:
            self._seed_input.value = str(resolve_seed(None))
        elif is_valid:
            self._request = replace(self._request, seed=int(text))
            await self.restart_run()

    async def _on_setting_change(self, name: str, text: str) -> None:
        overrides = {**self._request.overrides, name: text}
        # A new operator or algorithm may give a setting's name another meaning.
        valid_overrides = {
            key: overrides[key]
            for key in overrides
            if overrides[key] and not key.startswith(f"{name}.")
        }
        self._request = replace(self._request, overrides=valid_overrides)
        self._last_changed_name = name
        await self.restart_run()

    async def restart_run(self, event: Any = None) -> None:
        """Start the requested run from generation 0."""
        self._set_state("Setting up")
        self._text_panes["status"].set_text(
            "The first use of a model compiles it, which can take a while."
        )
        self._replace_task(self._set_up_session())

    async def _set_up_session(self) -> None:
        if self._worker is None or not await self._worker.responds_within(_WORKER_TIMEOUT_SECONDS):
            if self._worker:
                self._worker.stop()
            self._worker = LabWorker(self._job)
        try:
            setup = await self._call_worker("set_up", self._request, self._pinned_histories)
        except EvosocError as error:
            self._set_state("Not set up", str(error))
            return
        self._request = setup.request
        self._displayed_generation = self._target_generation = 0
        controls = dict(setup.controls)
        if setup.error and self._last_changed_name:
            # The form may be incomplete after an error.
            controls = {name: row.control for name, row in self._controls.rows.items()} | controls
        with pn.io.hold():
            self._controls.update(controls, self._request.overrides)
            self._controls.show_error(setup.error, self._last_changed_name)
            self._game_pane.reset(setup.is_playable)
            self._text_panes["about"].set_text(setup.description)
            self._downloads["run.sh"].visible = self._request.has_command
            self._results.visible = not setup.error
        if setup.error:
            self._text_panes["status"].set_text("")
            self._set_state("Not set up", setup.error)
        else:
            await self._advance_to_target("Ready")

    def _apply_update(self, update: ViewUpdate) -> None:
        self._displayed_generation = update.generation
        with pn.io.hold():
            self._text_panes["status"].set_text(update.status)
            for name, view in update.views.items():
                if name in self._image_panes:
                    self._image_panes[name].set_view(view)
                else:
                    self._text_panes[name].set_text(view)

    async def _advance_to_target(self, state: str, error: str = "") -> None:
        """Advance to the target generation, and update every view."""
        try:
            while True:
                self._apply_update(
                    await self._call_worker(
                        "advance", self._displayed_generation, self._target_generation, True
                    )
                )
                if self._displayed_generation >= self._target_generation:
                    break
        except EvosocError as failure:
            self._target_generation = self._displayed_generation
            state, error = "Stopped", str(failure)
        self._set_state(state, error)

    async def _on_step(self, event: Any) -> None:
        self._target_generation += 1
        self._set_state("Stepping")
        self._replace_task(self._advance_to_target("Paused"))

    async def _on_pause(self, event: Any) -> None:
        self._target_generation = self._displayed_generation
        self._set_state("Paused")
        self._replace_task(self._advance_to_target("Paused"))

    async def _on_run(self, event: Any) -> None:
        self._set_state("Running")
        for name in ("command", "snippet"):
            self._text_panes[name].set_text("")
        self._replace_task(self._run_continuously())

    async def _run_continuously(self) -> None:
        previous_time = time.perf_counter()
        while True:
            rate, start_time = self._speed_menu.value, time.perf_counter()
            step_count, previous_time = max(int((start_time - previous_time) * rate), 1), start_time
            try:
                update = await self._call_worker(
                    "advance",
                    self._displayed_generation,
                    self._displayed_generation + step_count,
                    False,
                )
            except EvosocError as error:
                self._target_generation = self._displayed_generation
                return await self._advance_to_target("Stopped", str(error))
            self._apply_update(update)
            if update.is_finished:
                self._target_generation = self._displayed_generation
                return self._set_state("Finished")
            await asyncio.sleep(
                start_time + max(1 / rate, _MIN_FRAME_SECONDS) - time.perf_counter()
            )

    async def _on_pin(self, event: Any) -> None:
        self._replace_task(self._update_pins(pin=True))

    async def _on_unpin(self, event: Any) -> None:
        self._replace_task(self._update_pins(pin=False))

    async def _update_pins(self, pin: bool) -> None:
        label = ", ".join([*self._request.assignments, f"seed {self._request.seed}"])
        try:
            histories = {}
            if pin:
                history = await self._call_worker("get_history", self._displayed_generation)
                histories = self._pinned_histories | {label: history}
            self._pinned_histories = dict(list(histories.items())[-_MAX_PINNED_HISTORIES:])
            await self._call_worker("set_pinned_histories", self._pinned_histories)
        except EvosocError as error:
            self._set_state("Stopped", str(error))
            return
        await self._advance_to_target("Paused")

    def _create_download_button(self, file_name: str) -> Any:
        async def get_content() -> io.BytesIO | None:
            try:
                return io.BytesIO(
                    await self._call_worker("export_file", self._displayed_generation, file_name)
                )
            except EvosocError as error:
                self._text_panes["error"].set_text(str(error))
                return None

        return pn.widgets.FileDownload(
            callback=get_content, filename=file_name, label=file_name, margin=(5, 3)
        )

    async def _start_game(self) -> GameView:
        game: GameView = await self._call_worker("start_game", self._displayed_generation)
        return game

    async def _play_move(self, move: str) -> GameView:
        game: GameView = await self._call_worker("play_move", move)
        return game
