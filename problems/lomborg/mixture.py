"""Frequencies of strategies. A strategy is its lookup table, whatever its initial history."""

from typing import TYPE_CHECKING

import numpy as np
lazy import pandas as pd

from evosoc.algorithms.state import StrategyState
from evosoc.core.rng import create_rng
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Genomes
from evosoc.problems.dilemma import classics, lookup_players
from evosoc.problems.dilemma.players import Players
from evosoc.runner.generation import Generation

if TYPE_CHECKING:
    from evosoc.problems.lomborg import Lomborg

_RECORDED_STRATEGY_COUNT = 10
_MIN_COMMON_FRACTION = 0.02
_GAME_COUNT = 2000
_RELATIVE_TOLERANCE = 0.05
"""The fraction of `reward` minus `punishment` within which two payoffs count as equal."""


@jit_kernel
def _encode_strategies(genomes: Genomes, length: int) -> Genomes:
    codes = np.zeros(len(genomes), np.uint64)
    for row in range(len(genomes)):
        genome, code = genomes[row], np.uint64(0)
        for gene in range(length):
            code |= np.uint64(genome[gene]) << np.uint64(gene)
        codes[row] = code
    return codes


def _count_strategies(genomes: Genomes, memory: int) -> tuple[Genomes, Genomes, float]:
    """Return the most frequent codes, their fractions, and the effective number of strategies."""
    codes, counts = np.unique(_encode_strategies(genomes, 4**memory), return_counts=True)
    fractions = counts / len(genomes)
    top_indices = np.argpartition(-counts, min(_RECORDED_STRATEGY_COUNT, len(counts)) - 1)[
        :_RECORDED_STRATEGY_COUNT
    ]
    top_indices = top_indices[np.argsort(-counts[top_indices], kind="stable")]
    return codes[top_indices], fractions[top_indices], float(1 / (fractions**2).sum())


def record_frequencies(state: StrategyState, genomes: Genomes, memory: int) -> StrategyState:
    """Return `state` with a further row for the most frequent strategies in `genomes`."""
    codes, fractions, effective_count = _count_strategies(genomes, memory)
    latest = {
        name: np.pad(row, (0, _RECORDED_STRATEGY_COUNT - len(row)))[None]
        for name, row in (("codes", codes), ("shares", fractions))
    }
    if state:
        latest = {name: np.concatenate([state[name], row]) for name, row in latest.items()}
    return {**latest, "strategies": effective_count}


def get_effective_strategy_count(generation: Generation) -> float:
    """Return the inverse Simpson index of the strategies."""
    return float(generation.memory["strategies"])


def get_largest_fraction(generation: Generation) -> float:
    """Return the fraction of agents that play the most frequent strategy."""
    return float(generation.memory["shares"][-1, 0])


def _format_strategy(code: int, memory: int) -> str:
    moves = "".join("DC"[int(code) >> gene & 1] for gene in range(4**memory))
    return " ".join(moves[start : start + 4] for start in range(0, len(moves), 4))


def tabulate_frequencies(state: StrategyState, memory: int) -> pd.DataFrame:
    """Return the table of `Lomborg.mix`."""
    generations, ranks = np.nonzero(state["shares"])
    codes, columns = np.unique(state["codes"][generations, ranks], return_inverse=True)
    fractions = np.zeros((len(state["shares"]), len(codes)))
    fractions[generations, columns] = state["shares"][generations, ranks]
    order = np.argsort(-fractions.sum(axis=0), kind="stable")
    names = [_format_strategy(code, memory) for code in codes[order]]
    return pd.DataFrame(fractions[:, order], columns=names).rename_axis("generation")


def tabulate_invasions(model: Lomborg, genomes: Genomes, seed: int) -> pd.DataFrame:
    """Return the table of `Lomborg.alone`.

    The invaders tried are the classic strategies, the other common ones, and all mutants that
    differ in one move.
    """
    rng, length = create_rng(seed, 9), 4**model.memory
    codes, fractions, _ = _count_strategies(genomes, model.memory)
    is_common = (fractions >= _MIN_COMMON_FRACTION) | (fractions == fractions[0])
    agent_codes = _encode_strategies(genomes, length)
    genome_samples = [
        genomes[rng.choice(np.flatnonzero(agent_codes == code), _GAME_COUNT)]
        for code in codes[is_common]
    ]
    mixed_partners = lookup_players(genomes[rng.integers(0, len(genomes), _GAME_COUNT)])

    def compute_mean_payoff(players: Players, partners: Players) -> float:
        return float(model.play_pairs(players, partners, rng)[0].mean() / model.rounds)

    rows, tolerance = [], _RELATIVE_TOLERANCE * abs(model.reward - model.punishment)
    for code, fraction, genome_sample in zip(codes, fractions, genome_samples, strict=False):
        players, same_strategy_partners = (
            lookup_players(genome_sample),
            lookup_players(rng.permutation(genome_sample)),
        )
        mutants = [
            genome_sample ^ (np.arange(genome_sample.shape[1]) == gene) for gene in range(length)
        ]
        invaders = [*map(lookup_players, mutants + genome_samples)]
        invaders += [classics()[[index] * _GAME_COUNT] for index in range(len(classics()))]
        mixed_payoff, alone_payoff = (
            compute_mean_payoff(players, mixed_partners),
            compute_mean_payoff(players, same_strategy_partners),
        )
        invader_payoff = max(
            compute_mean_payoff(invader, same_strategy_partners) for invader in invaders
        )
        succeeds = alone_payoff >= max(mixed_payoff, invader_payoff) - tolerance
        rows.append(
            (
                _format_strategy(code, model.memory),
                fraction,
                mixed_payoff,
                alone_payoff,
                invader_payoff,
                succeeds,
            )
        )
    return pd.DataFrame(
        rows, columns=["strategy", "share", "in_mix", "alone", "invader", "succeeds"]
    )
