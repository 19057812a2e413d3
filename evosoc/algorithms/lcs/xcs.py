"""Wilson's XCS (1995): a rule's strength predicts its payoff, and its accuracy is its fitness."""

import numpy as np

from evosoc.algorithms.lcs.classifiers import (
    ACTION_SET,
    ACTION_SET_SIZE,
    ERROR,
    EXPERIENCE,
    FITNESS,
    GA_TIMESTAMP,
    LAST_REWARD,
    MATCH_SET,
    NUMEROSITY,
    PREVIOUS_ACTION_SET,
    STRENGTH,
    TIME_STEP,
    ClassifierPopulation,
    LCSParameters,
    allocate_index,
    build_action_set,
    clone_classifier,
    cover_input,
    get_bit_mask,
    get_list,
    mutate_choice,
    remove_classifier,
    sample_roulette_index,
    save_action_set,
    swap_genes,
)
from evosoc.numerics.jit import jit_helper
from evosoc.numerics.splitmix import draw_integer, draw_uniform

INITIAL_STRENGTH, INITIAL_FITNESS = 10.0, 0.01
_ACCURACY_FALLOFF, _ACCURACY_EXPONENT = 0.1, 5
"""Wilson's alpha and nu."""
_DELETION_FITNESS_FRACTION = 0.1
"""Wilson's delta: below this fraction of the mean fitness, a rule is deleted sooner."""
_EXPERIENCE_THRESHOLD = 20
"""The number of updates after which a rule may subsume others, or count as unfit."""
_TOURNAMENT_FRACTION = 0.4


@jit_helper
def compute_prediction_array(lcs: ClassifierPopulation) -> int:
    """Write each choice's predicted payoff and total fitness, and return the best choice."""
    payoffs, weights, best = lcs.choice_values[0], lcs.choice_values[1], 0
    payoffs[:], weights[:] = 0.0, 0.0
    for rule in get_list(lcs, MATCH_SET):
        fitness = lcs.statistics[FITNESS, rule] + 1e-100
        payoffs[lcs.choices[rule]] += lcs.statistics[STRENGTH, rule] * fitness
        weights[lcs.choices[rule]] += fitness
    for choice in range(len(payoffs)):
        payoffs[choice] = payoffs[choice] / weights[choice] if weights[choice] else -np.inf
        best = choice if payoffs[choice] > payoffs[best] else best
    return best


@jit_helper(inline="source")
def choose_xcs_action(lcs: ClassifierPopulation, parameters: LCSParameters) -> int:
    """Cover missing choices, explore or exploit, and update the previous action set."""
    best, has_covered = compute_prediction_array(lcs), False
    for choice in range(lcs.choice_values.shape[1]):
        if lcs.choice_values[1, choice] == 0:
            rule, has_covered = allocate_index(lcs), True
            cover_input(lcs, parameters, rule, choice)
            lcs.statistics[STRENGTH, rule] = INITIAL_STRENGTH
            lcs.statistics[FITNESS, rule] = INITIAL_FITNESS
            lcs.statistics[ACTION_SET_SIZE, rule] = 1
            lcs.statistics[GA_TIMESTAMP, rule] = lcs.counters[TIME_STEP]
    if has_covered:
        best = compute_prediction_array(lcs)
    choice = best
    if draw_uniform(lcs.rng_state) < parameters.exploration_probability:
        # The message stays the best one, or later steps could not rely on it (Lanzi and Wilson).
        choice = draw_integer(lcs.rng_state, parameters.action_count)
        for other in range(choice, lcs.choice_values.shape[1], parameters.action_count):
            choice = other if lcs.choice_values[0, other] > lcs.choice_values[0, choice] else choice
    build_action_set(lcs, choice)
    _update_action_set(
        lcs,
        parameters,
        PREVIOUS_ACTION_SET,
        lcs.counters[LAST_REWARD] + parameters.discount * lcs.choice_values[0, best],
    )
    if has_covered:
        _delete_excess(lcs, parameters)
    return choice


@jit_helper(inline="source")
def reinforce_xcs(
    lcs: ClassifierPopulation, parameters: LCSParameters, reward: float, is_terminal: bool
) -> None:
    """Update the action set if the trial has ended, and keep the step for the next update."""
    if is_terminal:
        _update_action_set(lcs, parameters, ACTION_SET, reward)
    save_action_set(lcs)
    lcs.counters[LAST_REWARD] = reward
    for word in range(len(lcs.input_bits)):
        lcs.previous_input_bits[word] = lcs.input_bits[word]


@jit_helper(inline="source")
def bootstrap_xcs(lcs: ClassifierPopulation, parameters: LCSParameters) -> None:
    """Update the previous action set with its reward and the match set's best prediction."""
    best = compute_prediction_array(lcs)
    next_value = lcs.choice_values[0, best] if lcs.list_lengths[MATCH_SET] > 0 else 0.0
    _update_action_set(
        lcs,
        parameters,
        PREVIOUS_ACTION_SET,
        lcs.counters[LAST_REWARD] + parameters.discount * next_value,
    )


@jit_helper
def _update_action_set(
    lcs: ClassifierPopulation, parameters: LCSParameters, list_id: np.intp, payoff: float
) -> None:
    statistics, rules, size, total_age, total = (
        lcs.statistics,
        get_list(lcs, list_id),
        0.0,
        0.0,
        0.0,
    )
    for rule in rules:
        size += statistics[NUMEROSITY, rule]
        total_age += statistics[NUMEROSITY, rule] * (
            lcs.counters[TIME_STEP] - statistics[GA_TIMESTAMP, rule]
        )
    for rule in rules:
        statistics[EXPERIENCE, rule] += 1
        rate = max(parameters.learning_rate, 1 / statistics[EXPERIENCE, rule])
        statistics[ERROR, rule] += rate * (
            abs(payoff - statistics[STRENGTH, rule]) - statistics[ERROR, rule]
        )
        statistics[STRENGTH, rule] += rate * (payoff - statistics[STRENGTH, rule])
        statistics[ACTION_SET_SIZE, rule] += rate * (size - statistics[ACTION_SET_SIZE, rule])
        excess = statistics[ERROR, rule] / parameters.error_threshold
        lcs.weights[rule] = statistics[NUMEROSITY, rule] * (
            1.0 if excess < 1 else _ACCURACY_FALLOFF / excess**_ACCURACY_EXPONENT
        )
        total += lcs.weights[rule]
    for rule in rules:
        statistics[FITNESS, rule] += parameters.learning_rate * (
            lcs.weights[rule] / total - statistics[FITNESS, rule]
        )
    if total_age > parameters.ga_threshold * size:
        _run_ga(lcs, parameters, list_id)


@jit_helper
def _select_by_tournament(lcs: ClassifierPopulation, list_id: np.intp) -> int:
    winner, highest = -1, -1.0
    while winner < 0:
        for rule in get_list(lcs, list_id):
            numerosity = lcs.statistics[NUMEROSITY, rule]
            fitness = lcs.statistics[FITNESS, rule] / numerosity
            if (
                fitness > highest
                and draw_uniform(lcs.rng_state) >= (1 - _TOURNAMENT_FRACTION) ** numerosity
            ):
                winner, highest = rule, fitness
    return winner


@jit_helper(inline="source")
def _run_ga(lcs: ClassifierPopulation, parameters: LCSParameters, list_id: np.intp) -> None:
    statistics = lcs.statistics
    input_bits = lcs.input_bits if list_id == ACTION_SET else lcs.previous_input_bits
    for rule in get_list(lcs, list_id):
        statistics[GA_TIMESTAMP, rule] = lcs.counters[TIME_STEP]
    parents = _select_by_tournament(lcs, list_id), _select_by_tournament(lcs, list_id)
    children = clone_classifier(lcs, parents[0]), clone_classifier(lcs, parents[1])
    for side in range(2):
        statistics[EXPERIENCE, children[side]] = 0
        statistics[FITNESS, children[side]] *= 0.1 / statistics[NUMEROSITY, parents[side]]
    if draw_uniform(lcs.rng_state) < parameters.crossover_probability:
        for gene in range(parameters.condition_length):
            swap_genes(lcs, children[0], children[1], gene, gene + draw_integer(lcs.rng_state, 2))
        for statistic in (STRENGTH, ERROR, FITNESS):
            mean = (statistics[statistic, children[0]] + statistics[statistic, children[1]]) / 2
            statistics[statistic, children[0]] = statistics[statistic, children[1]] = mean
    for child in children:
        mutate_choice(lcs, parameters, child)
        # A mutant still matches the input of its action set.
        for gene in range(parameters.condition_length):
            if draw_uniform(lcs.rng_state) < parameters.mutation_probability:
                lcs.condition_mask[gene >> 6, child] ^= get_bit_mask(gene)
        for word in range(len(input_bits)):
            lcs.condition_bits[word, child] = input_bits[word] & lcs.condition_mask[word, child]
    for child in children:
        subsumer = _find_subsumer(lcs, parameters, parents, child)
        if subsumer >= 0:
            statistics[NUMEROSITY, subsumer] += statistics[NUMEROSITY, child]
            remove_classifier(lcs, child)
    _delete_excess(lcs, parameters)


@jit_helper(inline=True)
def _is_generalization(lcs: ClassifierPopulation, general: int, rule: int) -> bool:
    is_general = bool(lcs.choices[general] == lcs.choices[rule])
    for word in range(len(lcs.condition_mask)):
        condition_mask = lcs.condition_mask[word, general]
        is_general &= condition_mask & lcs.condition_mask[word, rule] == condition_mask
        is_general &= (
            condition_mask & lcs.condition_bits[word, rule] == lcs.condition_bits[word, general]
        )
    return is_general


@jit_helper
def _find_subsumer(
    lcs: ClassifierPopulation, parameters: LCSParameters, parents: tuple[int, int], child: int
) -> int:
    """Return an accurate, experienced parent that subsumes `child`, an identical rule, or -1."""
    for parent in parents:
        is_experienced = lcs.statistics[EXPERIENCE, parent] > _EXPERIENCE_THRESHOLD
        if (
            is_experienced
            and lcs.statistics[ERROR, parent] < parameters.error_threshold
            and _is_generalization(lcs, parent, child)
        ):
            return parent
    condition_mask = lcs.condition_mask[0]
    for rule in range(lcs.list_lengths[-1]):
        has_same_mask = condition_mask[rule] == condition_mask[child] and rule != child
        if (
            has_same_mask
            and _is_generalization(lcs, rule, child)
            and _is_generalization(lcs, child, rule)
        ):
            return rule
    return -1


@jit_helper(fastmath={"reassoc"})
def _delete_excess(lcs: ClassifierPopulation, parameters: LCSParameters) -> None:
    """Delete down to the capacity, preferring rules in large action sets and unfit ones."""
    used_count, count, mean = lcs.list_lengths[-1], 0.0, 0.0
    numerosity = lcs.statistics[NUMEROSITY, :used_count]
    fitness = lcs.statistics[FITNESS, :used_count]
    sizes = lcs.statistics[ACTION_SET_SIZE, :used_count]
    experience = lcs.statistics[EXPERIENCE, :used_count]
    for rule in range(used_count):
        count, mean = count + numerosity[rule], mean + fitness[rule]
    mean, weights = mean / count, lcs.weights[:used_count]
    for rule in range(used_count):
        fitness_ratio = mean * numerosity[rule] / (fitness[rule] + 1e-100)
        is_unfit = (experience[rule] > _EXPERIENCE_THRESHOLD) & (
            _DELETION_FITNESS_FRACTION * fitness_ratio > 1
        )
        weights[rule] = sizes[rule] * numerosity[rule] * (fitness_ratio if is_unfit else 1.0)
    for _ in range(int(count) - parameters.capacity):
        rule = sample_roulette_index(weights, lcs.rng_state)
        weights[rule] *= 1 - 1 / numerosity[rule]
        numerosity[rule] -= 1
        if numerosity[rule] == 0:
            remove_classifier(lcs, rule)
