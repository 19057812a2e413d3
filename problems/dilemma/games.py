"""The iterated prisoner's dilemma, with kernels that play many games at once."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import Field
lazy import pandas as pd

from evosoc.core.rng import create_rng
from evosoc.core.settings import Probability, Settings
from evosoc.errors import SettingError
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes
from evosoc.problems.dilemma.players import Players

# Several games are interleaved, to hide the latency of each move's table lookup.
_LANES = 4
# Player i meets the opponents from index i + offset on. These two offsets are sentinels.
_ALL_OPPONENTS = -(2**62)
_PAIRED = 2**61


class Payoffs(Settings):
    """The payoff matrix of a symmetric game with two players and two moves."""

    reward: float = 3
    """The payoff of each player when both cooperate."""
    sucker: float = 0
    """The payoff of a player who cooperates while the other defects."""
    temptation: float = 5
    """The payoff of a player who defects while the other cooperates."""
    punishment: float = 1
    """The payoff of each player when both defect."""


class Game(Payoffs):
    """An iterated prisoner's dilemma, or any other symmetric game with two moves.

    Examples
    --------
    >>> from evosoc.problems.dilemma import Game, classics
    >>> Game(rounds=10).against(classics("tit-for-tat"), classics("defector")).tolist()
    [9.0]
    """

    rounds: Annotated[int, Field(ge=1, le=10**9)] = 151
    """The number of rounds in a game."""
    noise: Probability = 0
    """The probability that a move is flipped. Both players observe the flipped move."""
    misperception: Probability = 0
    """The probability that a player observes the opposite of the opponent's move. The payoffs are
    not affected."""

    def play_round_robin(
        self, players: Players, rng: Generator | None = None, self_play: bool = False
    ) -> Floats:
        """Return each player's mean score per game against all the others, with shape (players,).

        Parameters
        ----------
        players
            The strategies.
        rng
            Required if the game has noise or misperception.
        self_play
            Whether each player also meets a copy of itself.
        """
        opponent_count = len(players) - 1 + self_play
        if opponent_count < 1:
            raise SettingError(
                f"A round robin needs at least two players or self_play=True, got {len(players)}."
            )
        left_totals, right_totals = self._compute_total_scores(
            players, players, 0 if self_play else 1, rng
        )
        return (left_totals + right_totals) / opponent_count

    def against(self, players: Players, opponents: Players, rng: Generator | None = None) -> Floats:
        """Return each player's mean score per game against `opponents`, with shape (players,).

        `rng` is required if the game has noise or misperception.
        """
        return self._compute_total_scores(players, opponents, _ALL_OPPONENTS, rng)[0] / len(
            opponents
        )

    def play_pairs(
        self, players: Players, partners: Players, rng: Generator
    ) -> tuple[Floats, Floats]:
        """Return the scores of both sides, when each player meets the partner of the same index."""
        if len(players) != len(partners):
            raise SettingError(f"{len(players)} players cannot pair with {len(partners)} partners.")
        return self._compute_total_scores(players, partners, _PAIRED, rng)

    @property
    def is_stochastic(self) -> bool:
        """Whether the game has noise or misperception."""
        return bool(self.noise or self.misperception)

    def create_cooperation_game(self) -> Game:
        """Return a copy in which a player's score is the fraction of its moves that cooperate."""
        settings = {name: getattr(self, name) for name in ("rounds", "noise", "misperception")}
        payoff = 1 / self.rounds
        return Game(reward=payoff, sucker=payoff, temptation=0, punishment=0, **settings)

    def tournament(self, entrants: Mapping[str, Players], seed: int = 0) -> pd.DataFrame:
        """Play all groups of players against each other.

        Parameters
        ----------
        entrants
            The players of each group, by name.
        seed
            The seed of the noise and the misperception.

        Returns
        -------
        DataFrame
            The mean score per game of each row's players against each column's, best row first.
        """
        rng = create_rng(seed)
        table = pd.DataFrame(
            {
                name: [
                    self.against(players, opponents, rng).mean() for players in entrants.values()
                ]
                for name, opponents in entrants.items()
            },
            list(entrants),
        )
        order = table.mean(axis=1).sort_values(ascending=False).index
        return table.loc[order, order]

    def _compute_total_scores(
        self, left: Players, right: Players, offset: int, rng: Generator | None
    ) -> tuple[Floats, Floats]:
        """Return both sides' totals, when left player i meets the right ones from i + offset on."""
        payoffs = _pack_payoffs(self.punishment, self.temptation, self.sucker, self.reward)
        tables = (
            left.initial_positions,
            left.transitions,
            right.initial_positions,
            right.transitions,
        )
        if not self.is_stochastic and offset != _PAIRED:
            return _play_deterministic_games(*tables, offset, payoffs, self.rounds)
        if rng is None:
            raise SettingError("rng must be a numpy Generator for this game, got None.")
        error_cdf = _compute_error_cdf(self.noise, self.misperception)
        return _play_stochastic_games(*tables, offset, payoffs, self.rounds, error_cdf, rng)


@functools.lru_cache(maxsize=64)
def _pack_payoffs(*payoff_by_outcome: float) -> Genomes:
    """Return each outcome's payoffs as a complex number: own + 1j * the opponent's."""
    own_payoffs = np.array(payoff_by_outcome, float)
    packed_payoffs: Genomes = own_payoffs + 1j * own_payoffs[[0, 2, 1, 3]]
    return packed_payoffs


@jit_kernel
def _get_transition_index(position: Any, opponent_position: Any) -> Any:
    """Return 4 x state + outcome. It is unsigned, so a lookup needs no negative-index check."""
    return (np.uint64(position) & ~np.uint64(1)) | (np.uint64(opponent_position) & np.uint64(1))


@jit_kernel
def _add_scores(
    totals: tuple[Floats, Floats], player: int, opponent: int, offset: int, scores: complex
) -> None:
    # A game against oneself counts once.
    weight = 0.5 if offset == 0 and player == opponent else 1.0
    totals[0][player] += weight * scores.real
    totals[1][opponent] += weight * scores.imag


@jit_kernel
def _play_deterministic_games(
    initial_positions: Genomes,
    transitions: Genomes,
    opponent_initial_positions: Genomes,
    opponent_transitions: Genomes,
    offset: int,
    payoffs: Genomes,
    rounds: int,
) -> tuple[Floats, Floats]:
    """Return both sides' total scores, with cycle detection.

    Once a pair of positions recurs, the game is periodic and the remaining score is a sum. Only the
    latest visit to each left position is stored. That detects every cycle of two lookup tables, and
    an undetected cycle is played to the end.
    """
    totals = np.zeros(len(initial_positions)), np.zeros(len(opponent_initial_positions))
    # Long enough for any cycle of two lookup tables. A longer game takes several segments.
    segment_length = min(rounds, max(256, transitions.shape[1]))
    cumulative_scores = np.zeros((segment_length + 1, _LANES), np.complex128)
    # A visit packs the time and the opponent's position. `clock` increases across all games, so
    # `visits` need not be cleared between them.
    visits = np.zeros((transitions.shape[1], _LANES), np.uint64)
    clock = np.uint64(0)
    positions, opponent_positions, row_offsets, cycle_lengths = np.empty((4, _LANES), np.uint64)
    opponent_table, work = opponent_transitions.reshape(-1), 0
    for player in range(len(initial_positions)):
        table = transitions[player]
        for first in range(max(0, player + offset), len(opponent_initial_positions), _LANES):
            for lane in range(_LANES):
                opponent = min(first + lane, len(opponent_initial_positions) - 1)
                positions[lane], opponent_positions[lane] = (
                    initial_positions[player],
                    opponent_initial_positions[opponent],
                )
                row_offsets[lane] = opponent * opponent_transitions.shape[1]
            remaining_rounds = rounds
            while remaining_rounds:
                clock += np.uint64(segment_length << 21)
                round_index, max_cycle_length = np.uint64(0), np.uint64(segment_length)
                while round_index < np.uint64(
                    min(remaining_rounds, segment_length)
                ) and max_cycle_length >= np.uint64(segment_length):
                    max_cycle_length = np.uint64(0)
                    for lane in range(_LANES):
                        position, opponent_position = positions[lane], opponent_positions[lane]
                        visit = clock + (round_index << np.uint64(20)) + opponent_position
                        visit_difference = visit - visits[position, lane]
                        visits[position, lane] = visit
                        # The rotation turns a different opponent position into a huge length.
                        cycle_lengths[lane] = cycle_length = (visit_difference >> np.uint64(20)) | (
                            visit_difference << np.uint64(44)
                        )
                        max_cycle_length = max(max_cycle_length, cycle_length)
                        entry = _get_transition_index(position, opponent_position)
                        cumulative_scores[round_index + np.uint64(1), lane] = (
                            cumulative_scores[round_index, lane] + payoffs[entry & np.uint64(3)]
                        )
                        positions[lane], opponent_positions[lane] = (
                            table[entry],
                            opponent_table[
                                row_offsets[lane]
                                + _get_transition_index(opponent_position, position)
                            ],
                        )
                    round_index += np.uint64(1)
                remaining_rounds -= int(round_index)
                work = check_signals(work + _LANES * int(np.int64(round_index)))
                has_cycled = max_cycle_length < round_index
                for lane in range(min(_LANES, len(opponent_initial_positions) - first)):
                    scores = cumulative_scores[round_index, lane]
                    if has_cycled:
                        cycle_count, remainder = divmod(
                            np.uint32(remaining_rounds), np.uint32(cycle_lengths[lane])
                        )
                        cycle_start_scores = cumulative_scores[
                            round_index - cycle_lengths[lane], lane
                        ]
                        scores += (
                            cycle_count * (scores - cycle_start_scores)
                            + cumulative_scores[round_index - cycle_lengths[lane] + remainder, lane]
                            - cycle_start_scores
                        )
                    _add_scores(totals, player, first + lane, offset, scores)
                remaining_rounds *= not has_cycled
    return totals


@jit_kernel
def _play_stochastic_games(
    initial_positions: Genomes,
    transitions: Genomes,
    opponent_initial_positions: Genomes,
    opponent_transitions: Genomes,
    offset: int,
    payoffs: Genomes,
    rounds: int,
    error_cdf: Floats,
    rng: Generator,
) -> tuple[Floats, Floats]:
    """Return both sides' total scores.

    Errors are rare, so this samples the gaps between them instead of a number for each move.
    """
    totals = np.zeros(len(initial_positions)), np.zeros(len(opponent_initial_positions))
    scale = min(-1 / np.log1p(-min(error_cdf[-1], 1.0)), 1e16) if error_cdf[-1] else 1e16
    rounds_until_error, work = int(rng.standard_exponential() * scale), 0
    for player in range(len(initial_positions)):
        first = player if offset == _PAIRED else max(0, player + offset)
        for opponent in range(
            first, player + 1 if offset == _PAIRED else len(opponent_initial_positions)
        ):
            position, opponent_position = (
                np.uint64(initial_positions[player]),
                np.uint64(opponent_initial_positions[opponent]),
            )
            table, opponent_table = transitions[player], opponent_transitions[opponent]
            scores = 0j
            for _ in range(rounds):
                work = check_signals(work + 1)
                entry, opponent_entry = (
                    _get_transition_index(position, opponent_position),
                    _get_transition_index(opponent_position, position),
                )
                outcome = entry
                if rounds_until_error == 0:
                    draw, error_bits = rng.random() * error_cdf[-1], 1
                    for case in range(1, 15):
                        error_bits += error_cdf[case] <= draw
                    outcome = entry ^ np.uint64(error_bits & 3)
                    entry = outcome ^ np.uint64(error_bits >> 2 & 1)
                    opponent_entry ^= np.uint64(
                        (error_bits & 1) << 1 | (error_bits >> 1 ^ error_bits >> 3) & 1
                    )
                    rounds_until_error = 1 + int(rng.standard_exponential() * scale)
                rounds_until_error -= 1
                scores += payoffs[outcome & np.uint64(3)]
                position, opponent_position = (
                    np.uint64(table[entry]),
                    np.uint64(opponent_table[opponent_entry]),
                )
            _add_scores(totals, player, opponent, offset, scores)
    return totals


@functools.lru_cache(maxsize=64)
def _compute_error_cdf(noise: float, misperception: float) -> Floats:
    """Return the cumulative probabilities of the 15 error patterns of a round, after a 0.

    From the lowest, a pattern's bits are: the opponent's move is flipped, the player's move is
    flipped, the player misperceives, and the opponent misperceives.
    """
    probabilities = np.array([noise, noise, misperception, misperception])
    pattern_probabilities = np.where(
        np.arange(16)[:, None] >> np.arange(4) & 1, probabilities, 1 - probabilities
    ).prod(axis=1)
    return np.concatenate([[0], pattern_probabilities[1:].cumsum()])
