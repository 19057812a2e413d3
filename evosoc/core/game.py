"""A game session in which a person or a program controls one agent of a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from evosoc.errors import SettingError, format_value


@dataclass(frozen=True)
class Seat:
    """A game session. A move is one of `choices`, or else a number within `bounds`.

    Examples
    --------
    >>> choices = ("heads", "tails")
    >>> seat = evosoc.Seat("Call the coin.", lambda move: {"won": move == "heads"}, choices)
    >>> seat.move("h")
    {'round': 1, 'won': True}
    """

    rules: str
    """The instructions for a new player."""
    respond: Callable[[Any], dict[str, Any]] = field(repr=False)
    """A function that plays one round with a valid move, and returns the outcome by name."""
    choices: tuple[str, ...] = ()
    """The names of the valid moves."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The lowest and highest valid move, if there are no `choices`."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """A row for each round so far."""

    @property
    def question(self) -> str:
        """The valid moves as text, for a prompt."""
        if self.choices:
            return " or ".join(self.choices)
        return "a number from {:.6g} to {:.6g}".format(*self.bounds)

    def move(self, answer: object) -> dict[str, Any]:
        """Play a round and return its row. A choice may be a prefix, as "c" for "cooperate"."""
        outcome = self.respond(self.parse_move(answer))
        self.history.append({"round": len(self.history) + 1, **outcome})
        return self.history[-1]

    def parse_move(self, answer: object) -> str | float:
        """Return the choice or the number that `answer` denotes, or raise `SettingError`."""
        text = str(answer).strip().lower()
        move = self._match_choice(text) if self.choices else self._parse_number(text)
        if move is None:
            raise SettingError(f"{format_value(answer)} is not a move. Give {self.question}.")
        return move

    def _match_choice(self, text: str) -> str | None:
        exact_matches = [choice for choice in self.choices if choice.lower() == text]
        matches = exact_matches or [
            choice for choice in self.choices if choice.lower().startswith(text)
        ]
        return matches[0] if text and len(matches) == 1 else None

    def _parse_number(self, text: str) -> float | None:
        try:
            number = float(text)
        except ValueError:
            return None
        low, high = self.bounds
        return number if math.isfinite(number) and low <= number <= high else None
