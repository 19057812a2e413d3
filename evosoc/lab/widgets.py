"""The widgets of the lab's settings form."""

import functools
import html
import itertools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import panel as pn

from evosoc.lab.form import Control

type ChangeHandler = Callable[[str, str], Awaitable[None]]
FULL_WIDTH: dict[str, Any] = {"sizing_mode": "stretch_width"}


class TextPane:
    """A pane of HTML-escaped text, which is hidden while it is empty."""

    def __init__(self, css_class: str, text: str = "") -> None:
        self.css_class = css_class
        self.pane = pn.pane.HTML(margin=(0, 10), disable_math=True, **FULL_WIDTH)
        self.set_text(text)

    def set_text(self, text: str) -> None:
        """Replace the text."""
        role = ' role="alert"' if self.css_class.endswith("error") else ""
        markup = f'<div class="{self.css_class}"{role}>{html.escape(text)}</div>'
        self.pane.param.update(object=markup, visible=bool(text))


class ControlRow:
    """The widgets of one setting: a menu, or a text input with an optional slider."""

    def __init__(self, control: Control, on_change: ChangeHandler) -> None:
        self.control, self._on_change, self._is_updating = control, on_change, False
        options = {"label": control.name, "margin": (8, 10, 0, 10), **FULL_WIDTH}
        self.input: Any = (
            pn.widgets.Select(options=list(control.choices), **options)
            if control.choices
            else pn.widgets.TextInput(placeholder=control.default or "automatic", **options)
        )
        self.input.param.watch(lambda event: self._on_input_change(event.new), "value")
        self.slider: Any = None
        if control.slider:
            start, end, step = control.slider
            self.slider = pn.widgets.FloatSlider(
                start=start,
                end=end,
                step=step,
                show_value=False,
                tooltips=True,
                margin=(4, 16, 0, 16),
                **FULL_WIDTH,
            )
            self.slider.param.watch(self._on_slider_change, "value_throttled")
        self.error, self.help = TextPane("error"), TextPane("help")
        parts = [self.input, self.slider, self.error.pane, self.help.pane]
        self.layout = pn.Column(
            *(part for part in parts if part is not None),
            css_classes=[f"setting-{control.name.replace('.', '-')}"],
            **FULL_WIDTH,
        )

    def update(self, control: Control, text: str | None) -> None:
        """Display the override `text`, or the default if it is None, without a change event."""
        self._is_updating = True
        self.input.value = control.default if text is None else text
        if self.slider is not None:
            try:
                value = float(self.input.value)
            except ValueError:
                value = self.slider.start
            self.slider.value = max(self.slider.start, min(value, self.slider.end))
        self._is_updating = False
        limits = f"{control.limits.capitalize()}." if control.limits else ""
        self.help.set_text(f"{control.help} {limits}".strip().replace("`", ""))

    def _on_slider_change(self, event: Any) -> None:
        if not self._is_updating:
            self.input.value = f"{event.new:.10g}"

    def _on_input_change(self, text: str) -> None:
        if not self._is_updating:
            is_default = text.strip() == self.control.default
            override = "" if is_default else text.strip()
            pn.state.execute(functools.partial(self._on_change, self.control.name, override))


class ControlPanel:
    """All rows of the form. Unchanged rows are reused, so that a slider keeps its focus."""

    def __init__(self, on_change: ChangeHandler) -> None:
        self._on_change = on_change
        self._headings: dict[str, Any] = {}
        self.rows: dict[str, ControlRow] = {}
        # Bokeh logs a warning for a layout that is empty when the page is created.
        self.layout = pn.Column(pn.Spacer(), **FULL_WIDTH)

    def update(self, controls: Mapping[str, Control], overrides: Mapping[str, str]) -> None:
        """Display `controls` with the values in `overrides`."""
        previous_rows, self.rows = self.rows, {}
        for name, control in controls.items():
            is_unchanged = name in previous_rows and _get_widget_signature(
                previous_rows[name].control
            ) == _get_widget_signature(control)
            self.rows[name] = (
                previous_rows[name] if is_unchanged else ControlRow(control, self._on_change)
            )
            self.rows[name].update(control, overrides.get(name))
        sections = list(dict.fromkeys(control.section for control in controls.values()))
        rows = sorted(self.rows.values(), key=lambda row: sections.index(row.control.section))
        parts = []
        for section, section_rows in itertools.groupby(rows, lambda row: row.control.section):
            heading = self._headings.setdefault(section, TextPane("heading", section).pane)
            parts += [heading, *(row.layout for row in section_rows)]
        if list(map(id, parts)) != list(map(id, self.layout.objects)):
            self.layout.objects = parts

    def show_error(self, message: str, last_changed_name: str | None) -> None:
        """Display `message` beside the setting that it names, or else the last changed one."""
        mentioned_names = [
            name for name in self.rows if f" {name.split('.')[-1]}=" in f" {message}"
        ]
        responsible_name = (
            last_changed_name
            if last_changed_name in mentioned_names or not mentioned_names
            else mentioned_names[0]
        )
        for name, row in self.rows.items():
            row.error.set_text(message if name == responsible_name else "")


def _get_widget_signature(control: Control) -> tuple[Any, ...]:
    return control.section, control.default, control.choices, control.slider
