"""Search algorithms, and the types that writing one needs."""

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.cellular import Cellular
from evosoc.algorithms.cma_es import CMA
from evosoc.algorithms.cultural import Cultural
from evosoc.algorithms.differential_evolution import DifferentialEvolution
from evosoc.algorithms.eax import EdgeAssembly
from evosoc.algorithms.evolution_strategies import OneFifthES, SelfAdaptiveEP, SelfAdaptiveES
from evosoc.algorithms.evolutionary_programming import EvolutionaryProgramming
from evosoc.algorithms.genetic import (
    GenerationalGA,
    MuCommaLambda,
    MuPlusLambda,
    SteadyState,
    Textbook,
)
from evosoc.algorithms.islands import Islands
from evosoc.algorithms.lcs import XCS, ZCS, BucketBrigade
from evosoc.algorithms.nsga2 import NSGA2
from evosoc.algorithms.random_search import RandomSearch
from evosoc.algorithms.state import State
from evosoc.algorithms.survival import (
    select_best_survivors,
    select_pairwise_survivors,
    select_tournament_survivors,
)
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population

__all__ = [
    "ALGORITHMS",
    "CMA",
    "NSGA2",
    "XCS",
    "ZCS",
    "Algorithm",
    "AlgorithmContext",
    "BucketBrigade",
    "Cellular",
    "Cultural",
    "DifferentialEvolution",
    "EdgeAssembly",
    "EvolutionaryProgramming",
    "GenerationalGA",
    "IncompatibleError",
    "Islands",
    "MuCommaLambda",
    "MuPlusLambda",
    "Offspring",
    "OneFifthES",
    "Population",
    "RandomSearch",
    "SelfAdaptiveEP",
    "SelfAdaptiveES",
    "State",
    "SteadyState",
    "Textbook",
    "select_best_survivors",
    "select_pairwise_survivors",
    "select_tournament_survivors",
]

ALGORITHMS: dict[str, type[Algorithm]] = {
    "textbook": Textbook,
    "simple": GenerationalGA,
    "steady-state": SteadyState,
    "mu+lambda": MuPlusLambda,
    "mu,lambda": MuCommaLambda,
    "programming": EvolutionaryProgramming,
    "one-fifth": OneFifthES,
    "es": SelfAdaptiveES,
    "ep": SelfAdaptiveEP,
    "de": DifferentialEvolution,
    "cma": CMA,
    "cultural": Cultural,
    "nsga2": NSGA2,
    "islands": Islands,
    "cellular": Cellular,
    "eax": EdgeAssembly,
    "random": RandomSearch,
    "brigade": BucketBrigade,
    "zcs": ZCS,
    "xcs": XCS,
}
"""The algorithms that `algorithm=` accepts by name, with any that users have registered."""
