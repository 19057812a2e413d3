"""The ids under which evosoc's classes, functions and settings appear in result directories.

An id never changes. To rename or move a class or a function, change its key in `STABLE_IDS`. To
rename one of its keywords, fields or cached properties, add the stored name to `STABLE_KEYS`.
"""

from typing import Any


def get_stable_id(value: Any) -> str:
    """Return the stored name of a class or a function, or that of an instance's class."""
    if not hasattr(value, "__name__"):
        value = type(value)
    return find_stable_id(value) or str(value.__name__)


def find_stable_id(definition: Any) -> str | None:
    """Return the entry of a class or a function in `STABLE_IDS`, or None if it has none."""
    package, _, module_name = str(getattr(definition, "__module__", "")).partition(".")
    ids = STABLE_IDS.get(module_name, {}) if package == "evosoc" else {}
    return ids.get(getattr(definition, "__qualname__", ""))


def get_stable_keys(definition: Any) -> dict[str, str | None]:
    """Return the `STABLE_KEYS` of a function, or those of a class and its base classes."""
    keys: dict[str, str | None] = {}
    for owner in reversed(definition.__mro__) if isinstance(definition, type) else [definition]:
        keys |= STABLE_KEYS.get(find_stable_id(owner) or "", {})
    return keys


STABLE_KEYS: dict[str, dict[str, str | None]] = {}
"""For a stable id, the stored name of each member whose Python name differs, or None to omit it.

The members of a function are the keywords that a partial binds, and its closure variables. Those
of a class are its fields, cached properties and instance attributes.
"""

OPERATOR_KEYS = {"sees": "sees", "kind": "kind", "weights": "weights", "trials": "trials"}
"""The attributes of an operator that are stored, with their stored names."""


STABLE_IDS: dict[str, dict[str, str]] = {
    "agents.learner": {"AgentLearner": "Mind", "concatenate_inputs": "<lambda>"},
    "algorithms.cellular": {"Cellular": "Cellular"},
    "algorithms.cma_es": {"CMA": "CMA", "_compute_step_size": "_step_size"},
    "algorithms.cultural": {"Cultural": "Cultural", "_compute_norm_width": "_norm_width"},
    "algorithms.differential_evolution": {"DifferentialEvolution": "Differential"},
    "algorithms.eax": {"EdgeAssembly": "EdgeAssembly"},
    "algorithms.evolution_strategies": {
        "OneFifthES": "OneFifth",
        "SelfAdaptiveEP": "RealProgramming",
        "SelfAdaptiveES": "SelfAdaptive",
        "_compute_mean_step_size": "_typical_step",
    },
    "algorithms.evolutionary_programming": {"EvolutionaryProgramming": "Programming"},
    "algorithms.generate_update": {"GenerateUpdate": "GenerateUpdate"},
    "algorithms.genetic": {
        "MuCommaLambda": "MuCommaLambda",
        "MuPlusLambda": "MuPlusLambda",
        "GenerationalGA": "Simple",
        "SteadyState": "SteadyState",
        "Textbook": "Textbook",
    },
    "algorithms.islands": {"Islands": "Islands"},
    "algorithms.lcs.systems": {"BucketBrigade": "Brigade", "XCS": "XCS", "ZCS": "ZCS"},
    "algorithms.nsga2": {"NSGA2": "NSGA2"},
    "algorithms.pareto_gp": {"ParetoGP": "FrontKeeping"},
    "algorithms.random_search": {"RandomSearch": "RandomSearch"},
    "algorithms.simulation": {"TimeStepping": "Simulation"},
    "numerics.graphs": {"Network": "Network"},
    "operators.machines.variation": {
        "add_state": "add_state",
        "change_output": "change_output",
        "change_start": "change_start",
        "change_transition": "change_transition",
        "delete_state": "delete_state",
        "machine_mutation": "machine_mutation",
        "random_machines": "random_machines",
        "state_crossover": "state_crossover",
    },
    "operators.networks.network": {"Network": "Network"},
    "operators.networks.variation": {
        "backpropagation": "backpropagation",
        "network_error": "network_error",
        "random_weights": "random_weights",
    },
    "operators.permutations.crossover": {
        "cycle": "cycle",
        "edge_recombination": "edge_recombination",
        "order": "order",
        "pmx": "pmx",
    },
    "operators.permutations.labels": {"random_permutations": "random_permutations"},
    "operators.permutations.mutation": {"insert": "insert", "inversion": "inversion"},
    "operators.reals.crossover": {"arithmetic": "arithmetic", "blend": "blend", "sbx": "sbx"},
    "operators.reals.mutation": {
        "gaussian": "gaussian",
        "gaussian_spread": "gaussian_spread",
        "polynomial": "polynomial",
    },
    "operators.reals.space": {"random_reals": "random_reals"},
    "operators.rules.variation": {"random_rules": "random_rules", "rule_mutation": "rule_mutation"},
    "operators.selection.ordinal": {
        "best": "best",
        "lexicase": "lexicase",
        "nsga2": "nsga2",
        "parsimony": "parsimony",
        "random": "random",
        "rank": "rank",
        "selective_breeding": "selective_breeding",
        "tournament": "tournament",
        "truncation": "truncation",
    },
    "operators.selection.proportional": {
        "axelrod": "axelrod",
        "boltzmann": "boltzmann",
        "roulette": "roulette",
        "sharing": "sharing",
        "sigma_scaling": "sigma_scaling",
        "stochastic_universal": "stochastic_universal",
    },
    "operators.strings.crossover": {
        "one_point": "one_point",
        "two_point": "two_point",
        "uniform": "uniform",
    },
    "operators.strings.mutation": {
        "creep": "creep",
        "flip_bits": "flip_bits",
        "flip_one": "flip_one",
        "reset": "reset",
        "swap": "swap",
    },
    "operators.strings.sampling": {
        "random_bits": "random_bits",
        "random_integers": "random_integers",
    },
    "operators.tours.distances": {"Distances": "Distances"},
    "operators.tours.variation": {
        "edge_assembly": "edge_assembly",
        "near_tours": "near_tours",
        "or_opt": "or_opt",
        "tour_length": "tour_length",
        "two_opt": "two_opt",
    },
    "operators.trees.crossover": {
        "average": "average",
        "combine": "combine",
        "subtree_crossover": "subtree_crossover",
    },
    "operators.trees.evaluation": {"model_cost": "model_cost", "squared_error": "squared_error"},
    "operators.trees.mutation": {
        "constant_mutation": "constant_mutation",
        "generalise": "generalise",
        "grow": "grow",
        "hoist": "hoist",
        "mixed_mutation": "mixed_mutation",
        "point_mutation": "point_mutation",
        "shrink": "shrink",
        "specialise": "specialise",
        "subtree_mutation": "subtree_mutation",
    },
    "operators.trees.primitives": {"Builtin": "Builtin", "Uniform": "Uniform"},
    "operators.trees.sampling": {"random_trees": "random_trees"},
    "problems._shared.learning": {"LearningSimulation.create_agents": "first_date"},
    "problems._shared.networks": {
        "Dataset": "Examples",
        "_compute_accuracy": "_accuracy",
        "_train_networks": "backpropagation",
    },
    "problems.altruism": {
        "Altruism": "Altruism",
        "FamilySelection": "Families",
        "_compute_giving_fraction": "_share_giving",
        "evaluate_food": "food",
        "sample_families": "founders",
    },
    "problems.budgeting": {"Budgeting": "Budgeting", "evaluate_needs_met": "needs_met"},
    "problems.classifiers.claims": {
        "_compute_general_fraction": "_general",
        "_get_rule_strength": "_strength",
    },
    "problems.classifiers.gym": {"Gym": "Gym"},
    "problems.classifiers.multiplexer": {"Multiplexer": "Multiplexer"},
    "problems.classifiers.signpost": {"Signpost": "Signpost"},
    "problems.classifiers.task": {
        "ClassifierTask._compute_metric": "_measure",
        "compute_initial_strengths": "first_strength",
        "compute_rule_set_payoffs": "payoff_of_sets",
    },
    "problems.classifiers.woods": {"Woods": "Woods"},
    "problems.crowd": {
        "Crowd": "Crowd",
        "_compute_clustering": "_clustering",
        "_count_fights": "_fights",
        "_sum_for_kind": "_of_kind",
        "Crowd.measure_agents": "aggression",
        "Crowd.create_agents": "gathering",
        "Crowd.step": "mill",
    },
    "problems.crowd.barriers": {
        "Barriers": "Barriers",
        "Barriers.count_unreachable_cells": "cut_off",
        "simulate_fight_count": "fights_behind",
    },
    "problems.crowd.behaviour": {"Behaviour": "Behaviour", "simulate_harm": "harm"},
    "problems.crowd.calibration": {
        "Calibration": "Calibration",
        "evaluate_moment_distance": "misfit",
    },
    "problems.digits": {
        "Digits": "Digits",
        "DigitsDesign": "DigitsDesign",
        "evaluate_design": "mistakes",
    },
    "problems.dilemma.claims": {"_compute_allele_frequency": "_carriers"},
    "problems.dilemma.model": {
        "Axelrod": "Axelrod",
        "Axelrod1987": "Axelrod1987",
        "Fogel": "Fogel",
        "compute_cooperation_rate": "cooperation",
        "compute_panel_score": "panel_score",
        "evaluate_strategies": "tournament_scores",
    },
    "problems.functions": {
        "Ackley": "Ackley",
        "Rastrigin": "Rastrigin",
        "Rosenbrock": "Rosenbrock",
        "Sphere": "Sphere",
        "evaluate_ackley": "ackley",
        "evaluate_rastrigin": "rastrigin",
        "evaluate_rosenbrock": "rosenbrock",
        "evaluate_sphere": "sphere",
    },
    "problems.knapsack": {"Knapsack": "Knapsack", "evaluate_knapsack": "packed_value"},
    "problems.lexicon": {
        "Lexicon": "Lexicon",
        "Lexicon._summarize_words": "_measure",
        "compute_disagreement": "disagreement",
        "compute_distinctness": "distinctness",
        "Lexicon.create_agents": "newborns",
        "Lexicon.measure_agents": "seeing_error",
        "Lexicon.step": "talk",
    },
    "problems.lomborg": {
        "Imitation": "Imitation",
        "Lomborg": "Lomborg",
        "evaluate_random_pairings": "payoff_with_strangers",
    },
    "problems.lomborg.mixture": {
        "get_effective_strategy_count": "effective_number",
        "get_largest_fraction": "largest_share",
    },
    "problems.markets": {
        "Cobweb": "Cobweb",
        "Cournot": "Cournot",
        "Cournot.compute_expected_profits": "expected_profits",
        "Cournot.compute_profit": "profit",
        "Cournot.measure_agents": "payoffs",
        "Cournot.step": "next_date",
        "EmergingMarket": "EmergingMarket",
        "_select_price_input": "_context_only",
        "_compute_metric": "_figure",
        "evaluate_profits": "profits",
    },
    "problems.markets.election": {"Election": "Election"},
    "problems.nk": {
        "NK": "NK",
        "evaluate_contributions": "each_worth",
        "evaluate_nk": "mean_worth",
    },
    "problems.onemax": {"OneMax": "OneMax", "evaluate_bits": "each_bit", "evaluate_onemax": "ones"},
    "problems.pole": {"Pole": "Pole", "count_balanced_steps": "steps_balanced"},
    "problems.regression": {"Regression": "Regression", "_compute_test_r2": "_test_score"},
    "problems.regression.fitness": {"evaluate_penalized_error": "guarded_error"},
    "problems.regression.refinement": {"refine_formulas": "refine_formulas"},
    "problems.royal_road": {
        "RoyalRoad": "RoyalRoad",
        "evaluate_blocks": "each_block",
        "evaluate_royal_road": "full_blocks",
    },
    "problems.sequence": {
        "PredictionProblem._compute_metric": "_figure",
        "Primes": "Primes",
        "Sequence": "Sequence",
        "evaluate_predictions": "foresight",
    },
    "problems.society": {
        "Society": "Society",
        "_compute_cooperator_fraction": "_cooperators",
        "Society.step": "imitate",
        "Society.measure_agents": "payoff_with_neighbours",
        "Society.create_agents": "villagers",
    },
    "problems.trap": {
        "Trap": "Trap",
        "evaluate_trap_blocks": "each_trap",
        "evaluate_traps": "traps",
    },
    "problems.tsp": {"TSP": "TSP"},
    "problems.tsp.cities": {"Cities": "Cities"},
    "problems.utility": {
        "Utility": "Utility",
        "Utility.measure_agents": "payoffs",
        "Utility.step": "next_date",
        "compute_easy_utility": "easy",
        "compute_hard_utility": "hard",
        "_compute_field_mean": "_mean_of",
        "_compute_mean_utility": "_mean_utility",
        "_split_budget": "_split",
        "_compute_true_error": "_true_error",
    },
    "problems.xor": {"XOR": "XOR"},
    "problems.zdt": {
        "ZDT1": "ZDT1",
        "ZDT2": "ZDT2",
        "ZDT3": "ZDT3",
        "ZDT4": "ZDT4",
        "ZDT6": "ZDT6",
        "evaluate_zdt": "zdt",
    },
    "runner.options": {"_compute_feasible_fraction": "_feasible"},
}
"""For each module under `evosoc`, the id of each qualified name."""
