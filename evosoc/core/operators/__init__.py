"""The operator contract, and the decorators that turn a numpy function into an operator.

An operator that is given a numpy `Generator` works on whole arrays. Without one it takes and
returns DEAP's individuals, and follows `random.seed`. Given only settings, it returns a
`ConfiguredOperator`.
"""

from evosoc.core.operators.decorators import (
    crossover,
    fitness,
    mutation,
    sampler,
    selection,
    simulated,
)
from evosoc.core.operators.evaluation import Evaluation, FitnessKind, SimulatedEvaluation
from evosoc.core.operators.operator import ConfiguredOperator, Keywords, Operator
from evosoc.core.operators.sampler import Sampler
from evosoc.core.operators.selection import Selection
from evosoc.core.operators.variation import Crossover, Mutation, Variation

__all__ = [
    "ConfiguredOperator",
    "Crossover",
    "Evaluation",
    "FitnessKind",
    "Keywords",
    "Mutation",
    "Operator",
    "Sampler",
    "Selection",
    "SimulatedEvaluation",
    "Variation",
    "crossover",
    "fitness",
    "mutation",
    "sampler",
    "selection",
    "simulated",
]
