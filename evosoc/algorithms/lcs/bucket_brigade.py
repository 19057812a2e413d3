"""The bucket brigade: one rule fires at a time, and pays the sender of the message it read."""

from evosoc.algorithms.lcs.classifiers import (
    ACTION_SET,
    MATCH_SET,
    MESSAGE_SENDERS,
    NO_CLASSIFIER,
    STRENGTH,
    TOTAL_REWARD,
    TOTAL_TAX,
    ClassifierPopulation,
    LCSParameters,
    append_to_list,
    count_specified_bits,
    cover_input,
    get_list,
)
from evosoc.numerics.jit import jit_helper
from evosoc.numerics.splitmix import draw_integer


@jit_helper(inline=True)
def _compute_priority(lcs: ClassifierPopulation, parameters: LCSParameters, rule: int) -> float:
    """Counting the action as a specified symbol lets a rule that is all # bid too."""
    return float(
        lcs.statistics[STRENGTH, rule]
        * (count_specified_bits(lcs, rule) + 1)
        / (parameters.condition_length + 1)
    )


@jit_helper
def find_highest_bidder(lcs: ClassifierPopulation, parameters: LCSParameters) -> int:
    """Return the matching rule with the highest product of strength and specificity."""
    winner, highest = NO_CLASSIFIER, -1.0
    for rule in get_list(lcs, MATCH_SET):
        priority = _compute_priority(lcs, parameters, rule)
        if priority > highest:
            winner, highest = rule, priority
    return winner


@jit_helper(inline="source")
def run_auction(lcs: ClassifierPopulation, parameters: LCSParameters, sender: int) -> int:
    """Fire the highest bidder, pay its taxed bid to `sender`, and return its choice."""
    strengths = lcs.statistics[STRENGTH, : lcs.list_lengths[-1]]
    if lcs.list_lengths[MATCH_SET] == 0:
        # The new rule inherits the weakest rule's strength, but not the payments due to it.
        weakest = 0
        for rule in range(len(strengths)):
            weakest = rule if strengths[rule] < strengths[weakest] else weakest
        cover_input(
            lcs, parameters, weakest, draw_integer(lcs.rng_state, lcs.choice_values.shape[1])
        )
        sender = NO_CLASSIFIER if sender == weakest else sender
        for index in range(lcs.list_lengths[MESSAGE_SENDERS]):
            if lcs.index_lists[MESSAGE_SENDERS, index] == weakest:
                lcs.index_lists[MESSAGE_SENDERS, index] = NO_CLASSIFIER
    winner = find_highest_bidder(lcs, parameters)
    # At rate=1 a fully specified rule bids its whole strength, which rounding can exceed.
    bid = min(
        parameters.learning_rate * _compute_priority(lcs, parameters, winner), strengths[winner]
    )
    payment = 0.0 if sender == NO_CLASSIFIER else bid * (1 - parameters.tax)
    strengths[winner] -= bid
    strengths[sender] += payment
    lcs.counters[TOTAL_TAX] += bid - payment
    lcs.list_lengths[ACTION_SET] = 0
    append_to_list(lcs, ACTION_SET, winner)
    return int(lcs.choices[winner])


@jit_helper(inline=True)
def pay_winner(lcs: ClassifierPopulation, reward: float) -> None:
    """Add `reward` to the strength of the rule that fired."""
    lcs.statistics[STRENGTH, lcs.index_lists[ACTION_SET, 0]] += reward


@jit_helper(inline="source")
def bootstrap_brigade(lcs: ClassifierPopulation, parameters: LCSParameters, sender: int) -> None:
    """Pay `sender` the taxed bid of the matching rule that would fire, as an external reward."""
    if sender != NO_CLASSIFIER and lcs.list_lengths[MATCH_SET] > 0:
        bid = parameters.learning_rate * _compute_priority(
            lcs, parameters, find_highest_bidder(lcs, parameters)
        )
        lcs.statistics[STRENGTH, sender] += bid * (1 - parameters.tax)
        lcs.counters[TOTAL_REWARD] += bid * (1 - parameters.tax)
