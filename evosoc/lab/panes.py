"""The panes that display an image or an interactive game."""

import base64
import html
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar

import panel as pn
import param
from panel.reactive import ReactiveHTML

from evosoc.errors import EvosocError
from evosoc.lab.session import GameView
from evosoc.lab.widgets import FULL_WIDTH, TextPane

_MAX_DISPLAYED_ROUNDS = 12


class LiveImage(ReactiveHTML):  # type: ignore[misc]
    """An image that updates in place. Panel's own is rebuilt for each frame, which flickers."""

    source = param.String("")
    label = param.String("")
    image_class = param.String("")
    _template = '<img id="image"></img>'
    # Attributes that are bound in a template would be sent back to the server with each frame.
    _scripts: ClassVar[dict[str, str]] = {
        "render": "image.alt = data.label; self.source(); self.image_class()",
        "source": "if (data.source) image.src = data.source",
        "image_class": "image.className = data.image_class",
    }


class ImagePane:
    """A figure or a frame, with its legend or an error message."""

    def __init__(self, label: str) -> None:
        self._image = LiveImage(label=label, visible=False, margin=(0, 10), **FULL_WIDTH)
        self._legend, self._error = pn.pane.HTML(margin=(0, 10), **FULL_WIDTH), TextPane("error")
        self.layout = pn.Column(
            self._image,
            self._legend,
            self._error.pane,
            css_classes=["screen"],
            styles={"flex": "1 1 340px", "min-width": "0", "max-width": "760px"},
            **FULL_WIDTH,
        )

    def set_view(self, view: bytes | tuple[bytes, Mapping[str, str]] | str) -> None:
        """Display a PNG figure, a PNG frame with the colours of its legend, or an error message."""
        self._error.set_text(view if isinstance(view, str) else "")
        data, legend = view if isinstance(view, tuple) else (view, {})
        self._image.visible = isinstance(data, bytes)
        if isinstance(data, bytes):
            source = f"data:image/png;base64,{base64.b64encode(data).decode()}"
            self._image.param.update(source=source, image_class="cells" if legend else "figure")
        self._legend.object = " ".join(
            f'<span class="key"><i style="background: {html.escape(colour)}"></i>'
            f"{html.escape(name)}</span>"
            for name, colour in legend.items()
        )


class GamePane:
    """The controls with which a person plays one agent."""

    def __init__(
        self,
        start_game: Callable[[], Awaitable[GameView]],
        play_move: Callable[[str], Awaitable[GameView]],
    ):
        self._start_game, self._play_move = start_game, play_move
        start_button = pn.widgets.Button(label="New game", on_click=self._on_new_game)
        self._rules, self._error = TextPane("rules"), TextPane("error")
        # Bokeh logs a warning for a layout that is empty when the page is created.
        self._moves, self._rounds = pn.Row(pn.Spacer()), pn.pane.HTML(**FULL_WIDTH)
        self.layout = pn.Column(
            TextPane("heading", "Take part").pane,
            TextPane(
                "help", "Play against the generation on screen. The run is left as it is."
            ).pane,
            start_button,
            self._rules.pane,
            self._moves,
            self._error.pane,
            self._rounds,
            visible=False,
            **FULL_WIDTH,
        )

    def reset(self, is_playable: bool) -> None:
        """Clear the game, and hide the pane unless `is_playable`."""
        self.layout.visible, self._moves.objects, self._rounds.object = is_playable, [], ""
        self._rules.set_text("")
        self._error.set_text("")

    async def _on_new_game(self, event: Any) -> None:
        self.reset(True)
        if game := await self._display_reply(self._start_game()):
            self._rules.set_text(game.rules)
            move_input = pn.widgets.TextInput(label=f"Your move: {game.question}", width=250)
            buttons = [
                self._create_move_button(choice.capitalize(), choice) for choice in game.choices
            ]
            self._moves.objects = buttons or [
                move_input,
                self._create_move_button("Play", move_input),
            ]

    def _create_move_button(self, name: str, answer: Any) -> Any:
        async def on_click(event: Any) -> None:
            await self._display_reply(self._play_move(getattr(answer, "value", answer)))

        return pn.widgets.Button(label=name, color="primary", on_click=on_click, align="end")

    async def _display_reply(self, reply: Awaitable[GameView]) -> GameView | None:
        try:
            game = await reply
        except EvosocError as error:
            self._error.set_text(str(error))
            return None
        self._error.set_text("")
        if game.rows:
            latest_rows = [
                _format_table_row("td", row.values())
                for row in game.rows[: -_MAX_DISPLAYED_ROUNDS - 1 : -1]
            ]
            rows = "".join([_format_table_row("th", game.rows[0]), *latest_rows])
            self._rounds.object = f'<div class="rounds"><table>{rows}</table></div>'
        return game


def _format_table_row(tag: str, cells: Any) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
