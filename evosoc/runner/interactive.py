"""`play`: control one agent of a model that has evolved."""

from collections.abc import Callable
from typing import Any, Unpack

lazy import pandas as pd

from evosoc.core.game import Seat
from evosoc.core.problem import Problem
from evosoc.core.rng import create_rng
from evosoc.core.settings import PositiveInt, validate_arguments
from evosoc.errors import SettingError
from evosoc.runner.api import run
from evosoc.runner.config import resolve_run_config
from evosoc.runner.result import Result
from evosoc.runner.settings import RunSettings

_GAME_STREAM = 3
"""The first random stream that a run does not use."""


@validate_arguments("turns")
def play(
    problem: Problem | type[Problem] | str,
    /,
    player: Callable[[Seat], Any] | None = None,
    *,
    turns: PositiveInt = 10,
    seed: int | None = None,
    **settings: Unpack[RunSettings],
) -> pd.DataFrame:
    """Run a problem, and then play one agent against its last generation.

    Parameters
    ----------
    problem
        A problem that defines `seat`, such as `problems.Axelrod` or `problems.Cournot`.
    player
        A function that takes the `Seat`, with its `history`, and returns a move, or None to end
        the game. By default, moves are read from the terminal.
    turns
        The largest number of rounds.
    seed
        The seed of the run and of the game. By default a new one is drawn.
    **settings
        Any settings of `run`.

    Returns
    -------
    pandas.DataFrame
        A row for each round. `attrs["seed"]` holds the seed.

    Examples
    --------
    >>> game = evosoc.play("axelrod", lambda seat: "cooperate", turns=3, generations=1, seed=1)
    >>> game["round"].tolist()
    [1, 2, 3]
    """
    configured = resolve_run_config(problem, settings).problem
    if configured is None or not is_playable(configured):
        raise SettingError(
            f"{type(configured or problem).__name__} has no agent to play. Try axelrod or cournot."
        )
    result = run(problem, seed=seed, **settings)
    seat = create_seat(configured, result)
    if player is None:
        print(f"{seat.rules}\nThe seed is {result.seed}. Answer quit to leave.")
    while len(seat.history) < turns and (move := (player or _prompt_for_move)(seat)) is not None:
        row = seat.move(move)
        if player is None:
            cells = (f"{name}: {format_cell(row[name])}" for name in row if name != "round")
            print("  " + "; ".join(cells))
    table = pd.DataFrame(seat.history)
    table.attrs["seed"] = result.seed
    return table


def is_playable(problem: Problem | None) -> bool:
    """Return whether `problem` overrides `seat`."""
    return problem is not None and type(problem).seat is not Problem.seat


def create_seat(problem: Problem, result: Result) -> Seat:
    """Return a new game against `result`. The same run and moves give the same game."""
    return problem.seat(result, create_rng(result.seed, _GAME_STREAM))


def format_cell(value: object) -> str:
    """Return one value of a game's history as text."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _prompt_for_move(seat: Seat) -> str | float | None:
    while True:
        try:
            answer = input(f"Round {len(seat.history) + 1}, {seat.question}? ")
            return None if answer.strip().lower() == "quit" else seat.parse_move(answer)
        except EOFError:
            return None
        except SettingError as error:
            print(error)
