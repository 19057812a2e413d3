"""The sentences that the statistics of a comparison or a sensitivity analysis support."""

import math

import numpy as np

from evosoc.studies.analysis import statistics
from evosoc.studies.analysis.statistics import ALPHA
from evosoc.studies.analysis.targets import HITTING_TIME
from evosoc.studies.reporting.content import format_outcome
from evosoc.studies.reporting.tables import format_number
lazy from evosoc.studies.analysis.comparison import Comparison
lazy from evosoc.studies.analysis.sensitivity import Sensitivity

_MAX_LISTED_SETTINGS = 3


def describe_comparison(study: Comparison) -> str:
    """Return the verdict of a comparison: a line for each problem, and one across problems.

    Parameters
    ----------
    study
        The comparison, finished or not.
    """
    if not study.successful_records:
        return "The data cannot tell: no run has succeeded."
    if np.isnan(study.values).all():
        return f"The data cannot tell: no run has a number for {format_outcome(study)}."
    required_count = statistics.compute_min_replicates(
        len(study.pairwise_tests), study.design.paired
    )
    replicate_count = max(map(len, study.records_by_cell))
    if study.pairwise_tests and replicate_count < required_count:
        lines = [
            f"The data cannot tell: {replicate_count} replicates are too few for any result to "
            f"reach significance. This design needs at least {required_count}."
        ]
    else:
        lines = [
            f"On {problem}: {_describe_problem(study, cells)}"
            if problem
            else _describe_problem(study, cells)
            for problem, cells in study.design.group_cells_by_block().items()
        ]
        if len(study.friedman):
            lines.append(_describe_across_problems(study))
    lines[-1] = " ".join([lines[-1], *_list_qualifications(study)])
    return "\n".join(lines)


def _describe_problem(study: Comparison, cells: list[int]) -> str:
    get_name, medians = study.design.get_cell_name, study.summary["median"]
    outcome = format_outcome(study)
    leader, *others = study.sort_settings(cells)
    if not others:
        median = format_number(medians[leader]) or "undefined"
        return f"There is one setting, and its median {outcome} is {median}."
    direction = study.directions[leader]
    criterion = f"{outcome} ({'higher' if direction > 0 else 'lower'} is better)"
    has_leader = study.find_leader(cells) is not None
    if direction and has_leader:
        evidence = _describe_lead(study, leader, others[0])
        return f"{get_name(leader)} wins on {criterion}: {evidence}"
    if study.outcome == HITTING_TIME and not np.isfinite(study.values[:, cells]).any():
        return "The data cannot tell which is best: no run reached the target."
    if has_leader:
        evidence = _describe_lead(study, leader, others[0])
        sentence = f"{get_name(leader)} has the highest {outcome}: {evidence}"
    else:
        question = f"is best on {criterion}" if direction else f"has the highest {outcome}"
        sentence = f"The data cannot tell which {question}: {_describe_tie(study, leader, others)}"
    last = others[-1]
    if not direction and len(others) > 1:
        p_values = [study.adjusted_p_values.get((cell, last), 1) for cell in cells if cell != last]
        if max(p_values) <= ALPHA:
            sentence += (
                f" {get_name(last)} has the lowest, with a median of "
                f"{format_number(medians[last])} (p = {max(p_values):.2g} or less against each of "
                "the others)."
            )
    return sentence


def _describe_lead(study: Comparison, leader: int, runner_up: int) -> str:
    """Describe the evidence that `leader` is significantly ahead of `runner_up`."""
    pair = [leader, runner_up]
    statistic, values = "median", study.summary["median"][pair].tolist()
    if study.outcome == HITTING_TIME and not np.isfinite(values).all():
        statistic, values = "success rate", study.success()["success_rate"][pair].tolist()
    elif values[0] == values[1]:
        means = study.summary["mean"][pair].tolist()
        if np.isfinite(means).all():
            statistic, values = "mean", means
    leader_text, runner_up_text = _format_distinctly(*values)
    better, worse, best = ("higher", "lower", "highest")
    if study.directions[leader]:
        better, worse, best = ("better", "worse", "best")
    test = study.pairwise_tests[leader, runner_up]
    pairing_count = test.wins + test.ties + test.losses
    pairings = "paired replicates" if study.design.paired else "pairings of their runs"
    return (
        f"its {statistic} is {leader_text} against {runner_up_text} for the next {best}, "
        f"{study.design.get_cell_name(runner_up)}. Of {pairing_count:,} {pairings} "
        f"it is {better} in {test.wins:,}, tied in {test.ties:,} and {worse} in {test.losses:,} "
        f"(p = {study.adjusted_p_values[leader, runner_up]:.2g} after Holm's correction)."
    )


def _format_distinctly(first: float, second: float) -> tuple[str, str]:
    """Format two numbers with enough digits to tell them apart."""
    texts = format_number(first) or "undefined", format_number(second) or "undefined"
    for digit_count in range(5, 18):
        if texts[0] != texts[1] or first == second or math.isnan(first):
            break
        texts = f"{first:.{digit_count}g}", f"{second:.{digit_count}g}"
    return texts


def _describe_tie(study: Comparison, leader: int, others: list[int]) -> str:
    """Describe how far `leader` is from being significantly ahead of all `others`."""
    tied_cells = [cell for cell in others if not study.is_significantly_ahead(leader, cell)]
    has_direction = study.directions[leader] != 0
    if len(tied_cells) == len(others):
        return f"no setting is significantly {'ahead' if has_direction else 'higher'}."
    median = format_number(study.summary["median"][leader])
    verb, relation = ("beats", "ahead of") if has_direction else ("is higher than", "higher than")
    return (
        f"{study.design.get_cell_name(leader)} (median {median}) {verb} "
        f"{len(others) - len(tied_cells)} of the {len(others)} others, but is not significantly "
        f"{relation} {_join_names([study.design.get_cell_name(cell) for cell in tied_cells])}."
    )


def _join_names(names: list[str]) -> str:
    listed = ", ".join(names[:_MAX_LISTED_SETTINGS])
    if len(names) > _MAX_LISTED_SETTINGS:
        return f"{listed} and {len(names) - _MAX_LISTED_SETTINGS} more"
    return listed


def _describe_across_problems(study: Comparison) -> str:
    table = study.friedman
    _, top_rank, p_value = table.iloc[0]
    undecided = "Across problems the data cannot tell the settings apart"
    if p_value > ALPHA:
        return f"{undecided} (Friedman p = {p_value:.2g})."
    if study.design.paired and (replicate_p := study.compute_replicate_p()) > ALPHA:
        return (
            f"{undecided}: the problems agree (Friedman p = {p_value:.2g}), but they share their "
            f"seeds, and the replicates do not agree (p = {replicate_p:.2g})."
        )
    leaders = table["setting"][table["mean_rank"] == top_rank].tolist()
    verb = "has" if len(leaders) == 1 else "tie for"
    rank = "the best mean rank"
    if not study.directions.any():
        rank = f"the first mean rank from highest {format_outcome(study)} to lowest"
    return (
        f"Across problems the settings differ (Friedman p = {p_value:.2g}), and "
        f"{_join_names(leaders)} {verb} {rank}, {top_rank:.2f}."
    )


def _list_qualifications(study: Comparison) -> list[str]:
    """Return the sentences on direction, and on failed and unfinished runs."""
    design, sentences = study.design, []
    if not study.directions.all() and study.pairwise_tests:
        sentences.append(
            f"There is no winner, because {format_outcome(study)} has no preferred direction: "
            'better="higher" or better="lower" names one.'
        )
    counts = study.without_outcome.sum(axis=0)
    if counts.any():
        cause = "failed"
        if counts.sum() > study.failed_count:
            cause = f"have no number for {format_outcome(study)}"
            if study.failed_count:
                cause = f"failed or {cause}"
        treatment = "rank last" if study.directions.all() else "count against any difference"
        setting = design.get_cell_name(int(counts.argmax()), design.factors) or "this setting"
        sentences.append(
            f"{counts.sum():,} runs {cause} and {treatment}, {counts.max():,} of them with "
            f"{setting}."
        )
    if not study.is_complete:
        sentences.append(f"This is based on {len(study.records):,} of {design.run_count:,} runs.")
    return sentences


def describe_sensitivity(study: Sensitivity) -> str:
    """Return which setting of a sensitivity analysis is the most influential, if any."""
    outcome = format_outcome(study)
    if not study.has_finite_outcomes:
        return f"The data cannot tell: the indices need a finite {outcome} from every run."
    (name, index, margin), *other_rows = study.indices.iloc[:2, :3].to_numpy()
    if index == 0:
        return f"No setting changes {outcome} at the sampled points."
    if other_rows:
        next_name, next_index, next_margin = other_rows[0]
        if index - next_index <= math.hypot(margin, next_margin):
            return (
                f"The data cannot tell whether {name} or {next_name} matters most to {outcome}. "
                "Raise samples."
            )
    is_sobol = study.design.sensitivity_method == "sobol"
    return (
        f"{name} matters most to {outcome}: its "
        f"{'total index' if is_sobol else 'mean absolute effect'} is {format_number(index)}, with "
        f"a 95% margin of {margin:.2g}."
    )
