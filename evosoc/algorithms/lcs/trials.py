"""The trial loop that all classifier systems share."""

from typing import NamedTuple

import numpy as np

from evosoc.algorithms.lcs.bucket_brigade import (
    bootstrap_brigade,
    find_highest_bidder,
    pay_winner,
    run_auction,
)
from evosoc.algorithms.lcs.classifiers import (
    ACTION_SET,
    BRIGADE_ID,
    MATCH_SET,
    MESSAGE_SENDERS,
    MESSAGES,
    NO_CLASSIFIER,
    PREVIOUS_ACTION_SET,
    TIME_STEP,
    TOTAL_REWARD,
    XCS_ID,
    ZCS_ID,
    ClassifierPopulation,
    LCSParameters,
    append_to_list,
    build_match_set,
    get_bit_mask,
)
from evosoc.algorithms.lcs.xcs import (
    bootstrap_xcs,
    choose_xcs_action,
    compute_prediction_array,
    reinforce_xcs,
)
from evosoc.algorithms.lcs.zcs import (
    bootstrap_zcs,
    choose_zcs_action,
    reinforce_zcs,
    sum_strength_by_choice,
)
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import draw_integer
from evosoc.numerics.types import Floats, Genomes, Indices

TERMINAL_STATE = -1
STEPS, REWARD, SUCCESS = range(3)
"""The rows of the records of trials. A trial is a success if it terminates with a reward."""


class TabularEnvironment(NamedTuple):
    """An environment as tables, with a row for each state and a column for each action."""

    percepts: Genomes
    """Shape (state_count, word_count): the bits that each state shows, packed into words."""
    next_states: Indices
    """The successor states, with `TERMINAL_STATE` where the trial ends."""
    rewards: Floats
    initial_states: Indices
    """The first state of each trial."""


@jit_helper(inline="source")
def begin_trial(lcs: ClassifierPopulation) -> None:
    """Clear the previous action set, and reset the message list to the message 0."""
    lcs.list_lengths[PREVIOUS_ACTION_SET] = lcs.list_lengths[MESSAGE_SENDERS] = lcs.list_lengths[
        MESSAGES
    ] = 0
    append_to_list(lcs, MESSAGE_SENDERS, NO_CLASSIFIER)
    append_to_list(lcs, MESSAGES, 0)


@jit_helper(inline="source")
def _get_greedy_choice(lcs: ClassifierPopulation, parameters: LCSParameters) -> int:
    if lcs.list_lengths[MATCH_SET] == 0:
        return 0
    if parameters.system == XCS_ID:
        return compute_prediction_array(lcs)
    if parameters.system != ZCS_ID:
        return int(lcs.choices[find_highest_bidder(lcs, parameters)])
    sum_strength_by_choice(lcs)
    best = 0
    for choice in range(lcs.choice_values.shape[1]):
        best = choice if lcs.choice_values[0, choice] > lcs.choice_values[0, best] else best
    return best


@jit_helper(inline="source")
def _match_percept(lcs: ClassifierPopulation, parameters: LCSParameters, percept: Genomes) -> int:
    """Match the rules against `percept` and a random message, and return that message's index."""
    message_index = draw_integer(lcs.rng_state, lcs.list_lengths[MESSAGES])
    for word in range(len(lcs.input_bits)):
        lcs.input_bits[word] = percept[word] if word < len(percept) else np.uint64(0)
    for index in range(parameters.message_bits):
        gene = parameters.condition_length - 1 - index
        if lcs.index_lists[MESSAGES, message_index] >> index & 1:
            lcs.input_bits[gene >> 6] |= get_bit_mask(gene)
    build_match_set(lcs)
    return message_index


@jit_helper(inline="source")
def choose_action(
    lcs: ClassifierPopulation, parameters: LCSParameters, percept: Genomes, is_learning: bool
) -> int:
    """Read a message, make a choice, post its message, and return its action."""
    message_index = _match_percept(lcs, parameters, percept)
    sender = NO_CLASSIFIER
    lcs.counters[TIME_STEP] += is_learning
    if not is_learning:
        choice = _get_greedy_choice(lcs, parameters)
    elif parameters.system == BRIGADE_ID:
        choice = run_auction(lcs, parameters, lcs.index_lists[MESSAGE_SENDERS, message_index])
        sender = lcs.index_lists[ACTION_SET, 0]
    else:
        choice = (
            choose_xcs_action(lcs, parameters)
            if parameters.system == XCS_ID
            else choose_zcs_action(lcs, parameters)
        )
    for list_id, entry in (
        (MESSAGE_SENDERS, sender),
        (MESSAGES, choice // parameters.action_count),
    ):
        if lcs.list_lengths[list_id] == parameters.message_capacity:
            lcs.list_lengths[list_id] -= 1
            for index in range(lcs.list_lengths[list_id]):
                lcs.index_lists[list_id, index] = lcs.index_lists[list_id, index + 1]
        append_to_list(lcs, list_id, entry)
    return choice % parameters.action_count


@jit_helper(inline="source")
def apply_reward(
    lcs: ClassifierPopulation, parameters: LCSParameters, reward: float, is_terminal: bool
) -> None:
    """Assign the credit for the last action, by the system's own rule."""
    lcs.counters[TOTAL_REWARD] += reward
    if parameters.system == BRIGADE_ID:
        pay_winner(lcs, reward)
    elif parameters.system == ZCS_ID:
        reinforce_zcs(lcs, parameters, reward)
    else:
        reinforce_xcs(lcs, parameters, reward, is_terminal)


@jit_kernel
def bootstrap_last_step(
    lcs: ClassifierPopulation, parameters: LCSParameters, next_percept: Genomes
) -> None:
    """Credit the last step of a truncated trial with the estimated value of `next_percept`.

    Call it after `apply_reward`. No action is taken, so the rules that match pay nothing, and a
    percept that no rule matches has the value 0.
    """
    message_index = _match_percept(lcs, parameters, next_percept)
    if parameters.system == BRIGADE_ID:
        bootstrap_brigade(lcs, parameters, lcs.index_lists[MESSAGE_SENDERS, message_index])
    elif parameters.system == ZCS_ID:
        bootstrap_zcs(lcs, parameters)
    else:
        bootstrap_xcs(lcs, parameters)


@jit_kernel
def run_trials(
    lcs: ClassifierPopulation,
    parameters: LCSParameters,
    environment: TabularEnvironment,
    step_limit: int,
    is_learning: bool,
) -> Floats:
    """Run a trial from each initial state, and return records of shape (3, trial_count)."""
    records, work = np.zeros((3, len(environment.initial_states))), 0
    for trial, state in enumerate(environment.initial_states):
        begin_trial(lcs)
        while state != TERMINAL_STATE and records[STEPS, trial] < step_limit:
            work = check_signals(work + 64 + lcs.list_lengths[-1])
            action = choose_action(lcs, parameters, environment.percepts[state], is_learning)
            reward, state = (
                environment.rewards[state, action],
                environment.next_states[state, action],
            )
            if is_learning:
                apply_reward(lcs, parameters, reward, state == TERMINAL_STATE)
            records[STEPS, trial] += 1
            records[REWARD, trial] += reward
            records[SUCCESS, trial] = state == TERMINAL_STATE and reward > 0
    return records
