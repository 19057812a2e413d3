"""Wilson's ZCS (1994): all rules in the action set share the payoff."""

from evosoc.algorithms.lcs.classifiers import (
    ACTION_SET,
    MATCH_SET,
    NUMEROSITY,
    PREVIOUS_ACTION_SET,
    STRENGTH,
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

_COVERING_THRESHOLD = 0.5
"""Covering starts when the match set has less than this fraction of the mean strength."""


@jit_helper
def sum_strength_by_choice(lcs: ClassifierPopulation) -> float:
    """Write the match set's strength for each choice, and return its total."""
    lcs.choice_values[0], total = 0.0, 0.0
    for rule in get_list(lcs, MATCH_SET):
        lcs.choice_values[0, lcs.choices[rule]] += lcs.statistics[STRENGTH, rule]
        total += lcs.statistics[STRENGTH, rule]
    return total


@jit_helper
def _delete_weak_classifier(lcs: ClassifierPopulation) -> None:
    weights = lcs.weights[: lcs.list_lengths[-1]]
    for rule in range(len(weights)):
        weights[rule] = lcs.statistics[NUMEROSITY, rule] / (lcs.statistics[STRENGTH, rule] + 1e-100)
    remove_classifier(lcs, sample_roulette_index(weights, lcs.rng_state))


@jit_helper(inline="source")
def choose_zcs_action(lcs: ClassifierPopulation, parameters: LCSParameters) -> int:
    """Cover a weak match set, and choose with a probability proportional to strength."""
    mean = 0.0
    for strength in lcs.statistics[STRENGTH, : lcs.list_lengths[-1]]:
        mean += strength
    mean = max(mean / parameters.capacity, 1e-100)
    if sum_strength_by_choice(lcs) < _COVERING_THRESHOLD * mean:
        _delete_weak_classifier(lcs)
        rule = allocate_index(lcs)
        cover_input(lcs, parameters, rule, draw_integer(lcs.rng_state, lcs.choice_values.shape[1]))
        lcs.statistics[STRENGTH, rule] = mean
        sum_strength_by_choice(lcs)
    choice = sample_roulette_index(lcs.choice_values[0], lcs.rng_state)
    build_action_set(lcs, choice)
    return choice


@jit_helper(inline="source")
def reinforce_zcs(lcs: ClassifierPopulation, parameters: LCSParameters, reward: float) -> None:
    """Apply the implicit bucket brigade and the tax, and perhaps run the GA."""
    strengths, bucket = lcs.statistics[STRENGTH], 0.0
    choice = lcs.choices[lcs.index_lists[ACTION_SET, 0]]
    for rule in get_list(lcs, ACTION_SET):
        bucket += parameters.learning_rate * strengths[rule]
        strengths[rule] += parameters.learning_rate * (
            reward / lcs.list_lengths[ACTION_SET] - strengths[rule]
        )
    for rule in get_list(lcs, PREVIOUS_ACTION_SET):
        strengths[rule] += parameters.discount * bucket / lcs.list_lengths[PREVIOUS_ACTION_SET]
    for rule in get_list(lcs, MATCH_SET):
        if lcs.choices[rule] != choice:
            strengths[rule] *= 1 - parameters.tax
    save_action_set(lcs)
    if draw_uniform(lcs.rng_state) < parameters.ga_probability:
        _run_ga(lcs, parameters)


@jit_helper(inline="source")
def bootstrap_zcs(lcs: ClassifierPopulation, parameters: LCSParameters) -> None:
    """Pay the previous action set the discounted bucket that the match set is expected to fill."""
    total_strength, expected_bucket = sum_strength_by_choice(lcs), 0.0
    if total_strength > 0:
        # An action is chosen with a probability proportional to its strength.
        for strength in lcs.choice_values[0]:
            expected_bucket += parameters.learning_rate * strength * strength / total_strength
    for rule in get_list(lcs, PREVIOUS_ACTION_SET):
        lcs.statistics[STRENGTH, rule] += (
            parameters.discount * expected_bucket / lcs.list_lengths[PREVIOUS_ACTION_SET]
        )


@jit_helper(inline="source")
def _run_ga(lcs: ClassifierPopulation, parameters: LCSParameters) -> None:
    strengths = lcs.statistics[STRENGTH]
    first_parent = sample_roulette_index(strengths[: lcs.list_lengths[-1]], lcs.rng_state)
    second_parent = sample_roulette_index(strengths[: lcs.list_lengths[-1]], lcs.rng_state)
    if not (strengths[first_parent] > 0 and strengths[second_parent] > 0):
        return
    strengths[first_parent] /= 2
    first = clone_classifier(lcs, first_parent)
    strengths[second_parent] /= 2
    second = clone_classifier(lcs, second_parent)
    if draw_uniform(lcs.rng_state) < parameters.crossover_probability:
        swap_genes(
            lcs, first, second, 0, 1 + draw_integer(lcs.rng_state, parameters.condition_length)
        )
        strengths[first] = strengths[second] = (strengths[first] + strengths[second]) / 2
    for child in (first, second):
        mutate_choice(lcs, parameters, child)
        for gene in range(parameters.condition_length):
            if draw_uniform(lcs.rng_state) < parameters.mutation_probability:
                _mutate_gene(lcs, child, gene)
    _delete_weak_classifier(lcs)
    _delete_weak_classifier(lcs)


@jit_helper
def _mutate_gene(lcs: ClassifierPopulation, rule: int, gene: int) -> None:
    condition_mask, condition_bits, random_bit = (
        lcs.condition_mask[gene >> 6],
        lcs.condition_bits[gene >> 6],
        draw_integer(lcs.rng_state, 2),
    )
    if condition_mask[rule] & get_bit_mask(gene) and random_bit:
        condition_bits[rule] ^= get_bit_mask(gene)
    else:
        condition_mask[rule] ^= get_bit_mask(gene)
        condition_bits[rule] = (
            condition_bits[rule] | get_bit_mask(gene)
            if random_bit
            else condition_bits[rule] & ~get_bit_mask(gene)
        )
