"""The iterated prisoner's dilemma, and Axelrod's experiment on it."""

from evosoc.problems.dilemma.classics import CLASSICS, classics
from evosoc.problems.dilemma.games import Game
from evosoc.problems.dilemma.model import Axelrod, Axelrod1987, Fogel
from evosoc.problems.dilemma.players import Players, lookup_players
from evosoc.problems.dilemma.profile import StrategyProfile, create_profile
from evosoc.problems.dilemma.representations import (
    as_machine,
    machine_players,
    network_players,
    tree_players,
)

__all__ = [
    "CLASSICS",
    "Axelrod",
    "Axelrod1987",
    "Fogel",
    "Game",
    "Players",
    "StrategyProfile",
    "as_machine",
    "classics",
    "create_profile",
    "lookup_players",
    "machine_players",
    "network_players",
    "tree_players",
]
