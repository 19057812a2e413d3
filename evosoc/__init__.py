"""Evolutionary computation for social simulation, built on DEAP."""

import pkgutil

from evosoc.core.version import __version__ as __version__

# Lazy, so that `evosoc --help` does not wait for numpy.
lazy from evosoc import algorithms as algorithms
lazy from evosoc import operators as operators
lazy from evosoc import problems as problems
lazy from evosoc import studies as studies
lazy from evosoc.agents.api import Agent, Agents, entailing
lazy from evosoc.agents.simulation import Simulation
lazy from evosoc.algorithms.base import Algorithm
lazy from evosoc.core.game import Seat
lazy from evosoc.core.operators import crossover, fitness, mutation, sampler, selection, simulated
lazy from evosoc.core.problem import Problem
lazy from evosoc.core.registry import register
lazy from evosoc.errors import (
    ContractError,
    DataError,
    DirectoryLockedError,
    EvosocError,
    EvosocWarning,
    SettingError,
    StorageError,
)
lazy from evosoc.lab.server import open_lab
lazy from evosoc.problems.reproductions import reproduce
lazy from evosoc.runner.api import evolve, run
lazy from evosoc.runner.ask_tell import Optimiser
lazy from evosoc.runner.generation import Generation
lazy from evosoc.runner.interactive import play
lazy from evosoc.runner.result import Result
lazy from evosoc.studies.analysis.ancestors import against_ancestors
lazy from evosoc.studies.analysis.docking import dock
lazy from evosoc.studies.analysis.pressure import selection_pressure
lazy from evosoc.studies.analysis.sensitivity import sensitivity
lazy from evosoc.studies.api import compare, sweep
lazy from evosoc.studies.loading import load
lazy from evosoc.studies.study import Study

# Python started in a checkout finds this directory first, but operators and problems are only
# inside the installed copy.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = [
    "Agent",
    "Agents",
    "Algorithm",
    "ContractError",
    "DataError",
    "DirectoryLockedError",
    "EvosocError",
    "EvosocWarning",
    "Generation",
    "Optimiser",
    "Problem",
    "Result",
    "Seat",
    "SettingError",
    "Simulation",
    "StorageError",
    "Study",
    "against_ancestors",
    "compare",
    "crossover",
    "dock",
    "entailing",
    "evolve",
    "fitness",
    "load",
    "mutation",
    "open_lab",
    "play",
    "register",
    "reproduce",
    "run",
    "sampler",
    "selection",
    "selection_pressure",
    "sensitivity",
    "simulated",
    "sweep",
]
