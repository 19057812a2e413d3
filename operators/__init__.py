"""Selection operators, and the samplers, crossovers and mutations of each representation.

With a numpy `Generator` as its last positional argument, an operator works on whole arrays and
leaves them unchanged. Without one it works on individuals, as DEAP's operators do.
"""

from evosoc.core.operators import Operator
from evosoc.core.registry import get_registered
from evosoc.operators import machines, networks, rules, trees
from evosoc.operators.machines.variation import (
    add_state,
    change_output,
    change_start,
    change_transition,
    delete_state,
    machine_mutation,
    random_machines,
    state_crossover,
)
from evosoc.operators.networks.variation import backpropagation, network_error, random_weights
from evosoc.operators.permutations.crossover import cycle, edge_recombination, order, pmx
from evosoc.operators.permutations.labels import random_permutations
from evosoc.operators.permutations.mutation import insert, inversion
from evosoc.operators.reals.crossover import arithmetic, blend, sbx
from evosoc.operators.reals.mutation import gaussian, gaussian_spread, polynomial
from evosoc.operators.reals.space import random_reals
from evosoc.operators.rules.variation import random_rules, rule_mutation
from evosoc.operators.selection.ordinal import (
    best,
    lexicase,
    nsga2,
    parsimony,
    random,
    rank,
    selective_breeding,
    tournament,
    truncation,
)
from evosoc.operators.selection.proportional import (
    axelrod,
    boltzmann,
    roulette,
    sharing,
    sigma_scaling,
    stochastic_universal,
)
from evosoc.operators.strings.crossover import one_point, two_point, uniform
from evosoc.operators.strings.decoding import decode
from evosoc.operators.strings.mutation import creep, flip_bits, flip_one, reset, swap
from evosoc.operators.strings.sampling import random_bits, random_integers
from evosoc.operators.tours.distances import Distances
from evosoc.operators.tours.variation import edge_assembly, near_tours, or_opt, tour_length, two_opt
from evosoc.operators.trees.crossover import average, combine, subtree_crossover
from evosoc.operators.trees.evaluation import model_cost, squared_error
from evosoc.operators.trees.mutation import (
    constant_mutation,
    generalise,
    grow,
    hoist,
    mixed_mutation,
    point_mutation,
    shrink,
    specialise,
    subtree_mutation,
)
from evosoc.operators.trees.sampling import random_trees

__all__ = [
    "Distances",
    "add_state",
    "arithmetic",
    "average",
    "axelrod",
    "backpropagation",
    "best",
    "blend",
    "boltzmann",
    "catalogue",
    "change_output",
    "change_start",
    "change_transition",
    "combine",
    "constant_mutation",
    "creep",
    "cycle",
    "decode",
    "delete_state",
    "edge_assembly",
    "edge_recombination",
    "flip_bits",
    "flip_one",
    "gaussian",
    "gaussian_spread",
    "generalise",
    "grow",
    "hoist",
    "insert",
    "inversion",
    "lexicase",
    "machine_mutation",
    "machines",
    "mixed_mutation",
    "model_cost",
    "near_tours",
    "network_error",
    "networks",
    "nsga2",
    "one_point",
    "or_opt",
    "order",
    "parsimony",
    "pmx",
    "point_mutation",
    "polynomial",
    "random",
    "random_bits",
    "random_integers",
    "random_machines",
    "random_permutations",
    "random_reals",
    "random_rules",
    "random_trees",
    "random_weights",
    "rank",
    "reset",
    "roulette",
    "rule_mutation",
    "rules",
    "sbx",
    "selective_breeding",
    "sharing",
    "shrink",
    "sigma_scaling",
    "specialise",
    "squared_error",
    "state_crossover",
    "stochastic_universal",
    "subtree_crossover",
    "subtree_mutation",
    "swap",
    "tour_length",
    "tournament",
    "trees",
    "truncation",
    "two_opt",
    "two_point",
    "uniform",
]


def catalogue(slot: str | None = None) -> dict[str, Operator]:
    """The operators by name: all of them, or those for one slot of a toolbox."""
    found = {name: globals()[name] for name in __all__} | get_registered("operator")
    return {
        name: operator
        for name, operator in found.items()
        if isinstance(operator, Operator) and slot in (None, operator.slot)
    }
