"""The classifiers of one learner as kernels hold them, and the operations that all systems share.

A classifier, or rule, has a condition that covers the percept and then a message. Its choice is
an action for the environment, plus the number of actions times the message that it posts.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from evosoc.numerics.fast_math import count_set_bits
from evosoc.numerics.jit import jit_helper
from evosoc.numerics.splitmix import RngState, create_rng_state, draw_integer, draw_uniform
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.rules.layout import compute_condition_masks, to_rule_array

BRIGADE_ID, ZCS_ID, XCS_ID, RULE_SET_ID = range(4)
"""The values of `LCSParameters.system`. A rule set does not learn."""
STATISTIC_NAMES = ("strength", "copies", "error", "fitness", "experience", "set_size", "bred_at")
"""The rows of `ClassifierPopulation.statistics`, as the columns of rules.csv name them."""
STRENGTH, NUMEROSITY, ERROR, FITNESS, EXPERIENCE, ACTION_SET_SIZE, GA_TIMESTAMP = range(7)
_LIST_COUNT = 5
MATCH_SET, ACTION_SET, PREVIOUS_ACTION_SET, MESSAGE_SENDERS, MESSAGES = np.arange(_LIST_COUNT)
"""The rows of `ClassifierPopulation.index_lists`. The last two are the message list.

They are numpy integers, since numba would compile a function once for each Python integer.
"""
COUNTER_COUNT = 4
TIME_STEP, TOTAL_REWARD, TOTAL_TAX, LAST_REWARD = range(COUNTER_COUNT)
"""The entries of `ClassifierPopulation.counters`."""
NO_CLASSIFIER = -1
MAX_PAYOFF = 1000.0
"""The value to which a task scales its largest reward."""


class LCSParameters(NamedTuple):
    """The dimensions of a task, and the settings of a system. Each system reads only its own."""

    system: int = RULE_SET_ID
    condition_length: int = 0
    message_bits: int = 0
    action_count: int = 0
    capacity: int = 0
    message_capacity: int = 1
    wildcard_probability: float = 0.0
    learning_rate: float = 0.0
    discount: float = 0.0
    tax: float = 0.0
    ga_probability: float = 0.0
    ga_threshold: float = 0.0
    crossover_probability: float = 0.0
    mutation_probability: float = 0.0
    error_threshold: float = 0.0
    exploration_probability: float = 0.0


class ClassifierPopulation(NamedTuple):
    """The classifiers, in arrays with spare capacity, and the working state of a trial."""

    condition_mask: Genomes
    """Shape (word_count, capacity). A bit is set where the condition is not a wildcard."""
    condition_bits: Genomes
    """The required values. An unused index has a bit set outside the mask, so it never matches."""
    choices: Indices
    """Shape (capacity,)."""
    statistics: Floats
    """Shape (len(STATISTIC_NAMES), capacity). An unused index has numerosity 0."""
    index_lists: Indices
    """A row for each of the match set, the two action sets and the message list."""
    list_lengths: Indices
    """The length of each list, and last the number of indices that have ever been used."""
    input_bits: Genomes
    """The percept and the message, packed into words."""
    previous_input_bits: Genomes
    """Those of the previous step."""
    choice_values: Floats
    """Working space of shape (2, choice_count)."""
    weights: Floats
    """Working space of shape (capacity,)."""
    counters: Floats
    """The time step, the totals of rewards and taxes, and the last reward."""
    rng_state: RngState


def create_classifier_population(
    rules: Genomes, statistics: Floats, parameters: LCSParameters, rng: Generator
) -> ClassifierPopulation:
    """Pack rules for the kernels.

    Parameters
    ----------
    rules
        Shape (rule_count, condition_length + 1), or one flat rule set.
    statistics
        The first rows of `ClassifierPopulation.statistics`, with a column for each rule.
    parameters
        They give the dimensions.
    rng
        It seeds the kernels' generator.
    """
    choice_count = parameters.action_count << parameters.message_bits
    rules = to_rule_array(rules, parameters.condition_length, choice_count)
    rule_count, word_count = len(rules), -(-parameters.condition_length // 64)
    # Covering and the GA insert rules before others are deleted.
    capacity = max(rule_count, parameters.capacity, parameters.message_capacity) + choice_count + 4
    masks = np.zeros((2, word_count, capacity), np.uint64)
    masks[:, :, :rule_count] = [words.T for words in compute_condition_masks(rules)]
    lcs = ClassifierPopulation(
        condition_mask=masks[0],
        condition_bits=masks[1],
        choices=np.zeros(capacity, np.intp),
        statistics=np.zeros((len(STATISTIC_NAMES), capacity)),
        index_lists=np.zeros((_LIST_COUNT, capacity), np.intp),
        list_lengths=np.array([0] * _LIST_COUNT + [rule_count], np.intp),
        input_bits=np.zeros(word_count, np.uint64),
        previous_input_bits=np.zeros(word_count, np.uint64),
        choice_values=np.zeros((2, choice_count)),
        weights=np.zeros(capacity),
        counters=np.zeros(COUNTER_COUNT),
        rng_state=create_rng_state(rng),
    )
    lcs.choices[:rule_count] = rules[:, -1]
    lcs.statistics[: len(statistics), :rule_count] = statistics
    return lcs


@jit_helper(inline="source")
def get_list(lcs: ClassifierPopulation, list_id: np.intp) -> Indices:
    """Return a view of the entries of one list."""
    return lcs.index_lists[list_id, : lcs.list_lengths[list_id]]


@jit_helper(inline=True)
def append_to_list(lcs: ClassifierPopulation, list_id: np.intp, entry: int) -> None:
    """Append `entry` to one list."""
    lcs.index_lists[list_id, lcs.list_lengths[list_id]] = entry
    lcs.list_lengths[list_id] += 1


@jit_helper
def build_match_set(lcs: ClassifierPopulation) -> None:
    """Set the match set to the rules whose conditions match `input_bits`."""
    count, used_count, match_set = 0, lcs.list_lengths[-1], lcs.index_lists[MATCH_SET]
    masks, bits, word = lcs.condition_mask[0], lcs.condition_bits[0], lcs.input_bits[0]
    for start in range(0, used_count, 64):
        # Few rules match, so 64 are tested at once before any is appended.
        flags, block_mask, block_bits = np.uint64(0), masks[start:], bits[start:]
        for index in range(min(64, used_count - start)):
            flags |= np.uint64(word & block_mask[index] == block_bits[index]) << np.uint64(index)
        while flags:
            match_set[count] = start + count_set_bits((flags - np.uint64(1)) & ~flags)
            flags &= flags - np.uint64(1)
            count += 1
    for word_index in range(1, len(lcs.input_bits)):
        candidates, count = count, 0
        for rule in match_set[:candidates]:
            match_set[count] = rule
            count += (
                lcs.input_bits[word_index] & lcs.condition_mask[word_index, rule]
                == lcs.condition_bits[word_index, rule]
            )
    lcs.list_lengths[MATCH_SET] = count


@jit_helper(inline=True)
def count_specified_bits(lcs: ClassifierPopulation, rule: int) -> int:
    """Return the number of positions in a rule's condition that are not wildcards."""
    count = 0
    for word in range(len(lcs.condition_mask)):
        count += count_set_bits(lcs.condition_mask[word, rule])
    return count


@jit_helper
def build_action_set(lcs: ClassifierPopulation, choice: int) -> None:
    """Set the action set to the matching rules that make this `choice`."""
    lcs.list_lengths[ACTION_SET] = 0
    for rule in get_list(lcs, MATCH_SET):
        if lcs.choices[rule] == choice:
            append_to_list(lcs, ACTION_SET, rule)


@jit_helper
def save_action_set(lcs: ClassifierPopulation) -> None:
    """Copy the action set to the previous action set."""
    lcs.list_lengths[PREVIOUS_ACTION_SET] = 0
    for rule in get_list(lcs, ACTION_SET):
        append_to_list(lcs, PREVIOUS_ACTION_SET, rule)


@jit_helper
def allocate_index(lcs: ClassifierPopulation) -> int:
    """Return the first unused index."""
    for index in range(lcs.list_lengths[-1]):
        if lcs.statistics[NUMEROSITY, index] == 0:
            return index
    lcs.list_lengths[-1] += 1
    return int(lcs.list_lengths[-1] - 1)


@jit_helper
def remove_classifier(lcs: ClassifierPopulation, rule: int) -> None:
    """Mark a rule's index as unused, and remove it from the match set and the action sets."""
    lcs.condition_mask[0, rule], lcs.condition_bits[0, rule], lcs.statistics[:, rule] = 0, 1, 0.0
    for list_id in (MATCH_SET, ACTION_SET, PREVIOUS_ACTION_SET):
        entries, lcs.list_lengths[list_id] = get_list(lcs, list_id), 0
        for entry in entries:
            if entry != rule:
                append_to_list(lcs, list_id, entry)


@jit_helper
def clone_classifier(lcs: ClassifierPopulation, parent: int) -> int:
    """Insert a copy of `parent` with numerosity 1, and return its index."""
    child = allocate_index(lcs)
    for word in range(len(lcs.condition_mask)):
        lcs.condition_mask[word, child] = lcs.condition_mask[word, parent]
        lcs.condition_bits[word, child] = lcs.condition_bits[word, parent]
    for statistic in range(len(lcs.statistics)):
        lcs.statistics[statistic, child] = lcs.statistics[statistic, parent]
    lcs.choices[child], lcs.statistics[NUMEROSITY, child] = lcs.choices[parent], 1
    return child


@jit_helper(inline=True)
def get_bit_mask(gene: int) -> np.uint64:
    """Return the bit of position `gene` within its word."""
    return np.uint64(1) << np.uint64(gene & 63)


@jit_helper
def cover_input(
    lcs: ClassifierPopulation, parameters: LCSParameters, rule: int, choice: int
) -> None:
    """Overwrite `rule` with a random one that matches the input, and add it to the match set."""
    lcs.condition_mask[:, rule], lcs.choices[rule] = 0, choice
    for gene in range(parameters.condition_length):
        if draw_uniform(lcs.rng_state) >= parameters.wildcard_probability:
            lcs.condition_mask[gene >> 6, rule] |= get_bit_mask(gene)
    for word in range(len(lcs.condition_mask)):
        lcs.condition_bits[word, rule] = lcs.input_bits[word] & lcs.condition_mask[word, rule]
    lcs.statistics[NUMEROSITY, rule] = 1
    append_to_list(lcs, MATCH_SET, rule)


@jit_helper
def swap_genes(lcs: ClassifierPopulation, first: int, second: int, start: int, stop: int) -> None:
    """Exchange the positions from `start` to before `stop` between two conditions."""
    for gene in range(start, stop):
        for table in (lcs.condition_mask, lcs.condition_bits):
            differing = (table[gene >> 6, first] ^ table[gene >> 6, second]) & get_bit_mask(gene)
            table[gene >> 6, first] ^= differing
            table[gene >> 6, second] ^= differing


@jit_helper(inline=True)
def mutate_choice(lcs: ClassifierPopulation, parameters: LCSParameters, rule: int) -> None:
    """With the mutation probability, replace a rule's choice by a different one."""
    count = lcs.choice_values.shape[1]
    if draw_uniform(lcs.rng_state) < parameters.mutation_probability:
        lcs.choices[rule] = (lcs.choices[rule] + 1 + draw_integer(lcs.rng_state, count - 1)) % count


@jit_helper
def sample_roulette_index(weights: Floats, rng_state: RngState) -> int:
    """Return a random index, with a probability proportional to its weight."""
    total, last_index = 0.0, 0
    for weight in weights:
        total += weight
    remaining = draw_uniform(rng_state) * total
    for index in range(len(weights)):
        if weights[index] > 0:
            remaining, last_index = remaining - weights[index], index
            if remaining < 0:
                break
    return last_index
