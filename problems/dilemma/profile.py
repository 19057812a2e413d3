"""The behavioural profile of a strategy, measured in noise-free games."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from evosoc.errors import SettingError
from evosoc.numerics.types import Genomes
from evosoc.problems.dilemma.classics import CLASSICS, classics
from evosoc.problems.dilemma.players import Players

_RETALIATION_ROUNDS = 3
_OPENING_ROUNDS = 20


@dataclass(frozen=True)
class StrategyProfile:
    """Axelrod's properties of a strategy, and the classic strategy that it most resembles."""

    nice: bool
    """True if it is never the first to defect."""
    provocable: bool
    """True if one defection, after long cooperation, makes it defect more in the next three
    rounds."""
    forgiving: bool
    """True if it returns to permanent cooperation when the opponent then keeps cooperating."""
    nearest: str
    """The name of the most similar classic strategy."""
    agreement: float
    """The fraction of moves that it has in common with `nearest`, in games against each classic."""

    def __str__(self) -> str:
        nice = "Nice (never defects first)" if self.nice else "Not nice (may defect first)"
        provocable = "provocable" if self.provocable else "not provocable"
        forgiving = "forgiving" if self.forgiving else "not forgiving"
        return (
            f"{nice}, {provocable} and {forgiving}. The nearest classic is {self.nearest}, "
            f"with {self.agreement:.0%} of moves in common."
        )


def _compute_responses(player: Players, moves: Iterable[int]) -> list[int]:
    position, responses = int(player.initial_positions[0]), []
    for move in moves:
        responses.append(position & 1)
        position = player.get_next_position(0, position, move)
    return responses


def play_against_classics(player: Players) -> Genomes:
    """Return the first moves of `player` and each classic, with shape (classics, rounds, 2)."""
    panel, moves = classics(), []
    for opponent in range(len(panel)):
        position, opponent_position = (
            int(player.initial_positions[0]),
            int(panel.initial_positions[opponent]),
        )
        for _ in range(_OPENING_ROUNDS):
            moves.append((position & 1, opponent_position & 1))
            position, opponent_position = (
                player.get_next_position(0, position, opponent_position & 1),
                panel.get_next_position(opponent, opponent_position, position & 1),
            )
    return np.reshape(moves, (len(panel), _OPENING_ROUNDS, 2))


def create_profile(player: Players) -> StrategyProfile:
    """Measure the profile of a single player.

    Examples
    --------
    >>> from evosoc.problems.dilemma import classics, create_profile
    >>> create_profile(classics("grudger")).forgiving
    False
    """
    if len(player) != 1:
        raise SettingError(f"player must hold one strategy, got {len(player)}.")
    # Against a constant opponent, a machine enters its cycle within this many rounds.
    transient_length = player.transitions.shape[1] // 4 + _RETALIATION_ROUNDS
    unprovoked = _compute_responses(player, [1] * (2 * transient_length))
    provoked = _compute_responses(
        player, [1] * transient_length + [0] + [1] * (2 * transient_length)
    )
    retaliation_window = slice(transient_length + 1, transient_length + 1 + _RETALIATION_ROUNDS)
    moves = play_against_classics(player)[..., 0]
    agreements = {
        name: float(np.mean(moves == play_against_classics(classics(name))[..., 0]))
        for name in CLASSICS
    }
    nearest = max(agreements, key=agreements.__getitem__)
    return StrategyProfile(
        nice=all(unprovoked),
        provocable=sum(provoked[retaliation_window]) < sum(unprovoked[retaliation_window]),
        forgiving=all(provoked[-transient_length:]),
        nearest=nearest,
        agreement=agreements[nearest],
    )
