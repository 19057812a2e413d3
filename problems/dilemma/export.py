"""An evosoc strategy as a player of the `axelrod` library, which is slow to import."""

import hashlib
from typing import Any

import numpy as np

from evosoc.errors import EvosocError

try:
    import axelrod
except ImportError:
    raise EvosocError("to_axelrod requires the axelrod library: pip install axelrod") from None


class Evolved(axelrod.Player):  # type: ignore[misc]
    """A state machine that plays in the `axelrod` library.

    Parameters
    ----------
    start
        The initial position, as in `Players.initial_positions`.
    transitions
        The transition table, as in a row of `Players.transitions`.
    label
        The first part of `name`.

    Attributes
    ----------
    name : str
        `label`, the name of the class and a digest of the state machine. The library caches
        matches by `name`, and its Moran process identifies types by `repr`, which is the same
        string. Players that behave differently therefore never share one, in any process.
    """

    name = "Evolved"
    classifier = axelrod.FSMPlayer.classifier | {"memory_depth": float("inf")}

    def __init__(
        self, start: int = 3, transitions: tuple[int, ...] = (3,) * 4, label: str = ""
    ) -> None:
        super().__init__()
        self.position, self.transitions, self.label = start, transitions, label
        # `reset` calls `__init__` before every match, and a table can have 262,144 entries.
        if "name" not in vars(self):
            digest = hashlib.blake2b(
                np.array([start, *transitions], "<u4").tobytes(), digest_size=8
            )
            # The library's strategy transformers rename the class.
            self.name = f"{label} ({type(self).name} {digest.hexdigest()})".lstrip()

    def __repr__(self) -> str:
        return self.name

    def strategy(self, opponent: Any) -> Any:
        """Return the next action against `opponent`."""
        if self.history:
            # Noise may have flipped this player's last action, so it is read from the history.
            own_move, opponent_move = (
                player.history[-1] == axelrod.Action.C for player in (self, opponent)
            )
            self.position = self.transitions[(self.position & ~3) + 2 * own_move + opponent_move]
        return axelrod.Action.C if self.position & 1 else axelrod.Action.D
