"""An interactive game against one strategy, a round at a time."""

from typing import Any

from numpy.random import Generator

from evosoc.core.game import Seat
from evosoc.problems.dilemma.games import Game
from evosoc.problems.dilemma.players import Players

_MOVES = ("defect", "cooperate")


def create_seat(game: Game, opponent: Players, rng: Generator) -> Seat:
    """Create a game in which a person or a program plays the first strategy of `opponent`."""
    payoffs = ((game.punishment, game.temptation), (game.sucker, game.reward))
    position, player_total, opponent_total = int(opponent.initial_positions[0]), 0.0, 0.0

    def play_round(choice: str) -> dict[str, Any]:
        nonlocal position, player_total, opponent_total
        errors = (rng.random(4) < [game.noise] * 2 + [game.misperception] * 2).tolist()
        player_move, opponent_move = _MOVES.index(choice) ^ errors[0], (position & 1) ^ errors[1]
        player_total, opponent_total = (
            player_total + payoffs[player_move][opponent_move],
            opponent_total + payoffs[opponent_move][player_move],
        )
        position = opponent.get_next_position(
            0, position & ~3 | 3 * opponent_move, player_move ^ errors[2]
        )
        return {
            "you": _MOVES[player_move],
            "rival": _MOVES[opponent_move ^ errors[3]],
            "your total": player_total,
            "its total": opponent_total,
        }

    rules = (
        f"Your rival is this generation's best strategy. You each get {game.reward:g} if both "
        f"cooperate and {game.punishment:g} if both defect. A lone defector gets "
        f"{game.temptation:g}, and the other gets {game.sucker:g}."
    )
    if game.is_stochastic:
        rules += " Moves may be flipped by noise, or misperceived."
    return Seat(rules, play_round, _MOVES[::-1])
