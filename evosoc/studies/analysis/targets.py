"""Hitting times: how soon runs reach a target. Runs that never do, or that fail, always count."""

import math
from collections.abc import Sequence

import numpy as np

from evosoc.numerics.types import Floats
from evosoc.studies.analysis import statistics
from evosoc.studies.execution.records import Record

HITTING_TIME = "evaluations_to_target"

_TRUNCATABLE_FITNESS_TYPES = {
    "best_fitness": ("deterministic",),
    HITTING_TIME: ("deterministic", "noisy"),
}


def compute_hitting_time(record: Record, target: float, maximise: bool) -> float:
    """Return the evaluations that a run took to reach `target`, or infinity if it never did."""
    if record.error:
        return math.inf
    if record.improvements is None or record.values["fitness"] == "relative":
        # Relative scores exist only for a whole generation, and format 1 kept no finer record.
        counts = record.get_column("evaluations")
        best = record.get_column("best_ever" if "best_ever" in record.columns else "best")
    else:
        counts, best = record.improvements.T
    is_reached = best >= target if maximise else best <= target
    return float(counts[is_reached.argmax()]) if is_reached.any() else math.inf


def can_truncate(record: Record, outcome: str) -> bool:
    """Return whether `record` holds the value of `outcome` at each earlier evaluation."""
    fitness_types = _TRUNCATABLE_FITNESS_TYPES.get(outcome, ())
    return record.improvements is not None and record.values["fitness"] in fitness_types


def get_best_until(record: Record, evaluation_count: float, maximise: bool) -> float:
    """Return a deterministic run's best fitness within its first `evaluation_count` evaluations."""
    assert record.improvements is not None
    counts, best = record.improvements.T
    earlier_best = best[counts <= evaluation_count]
    if len(earlier_best):
        return float(earlier_best[-1])
    return -math.inf if maximise else math.inf


def summarize_success(records: Sequence[Record], target: float, maximise: bool) -> dict[str, float]:
    """Return one setting's row of `Study.success`: its success rate and expected running time."""
    hitting_times = np.array([compute_hitting_time(record, target, maximise) for record in records])
    counts = np.array([record.values.get("evaluations", np.nan) for record in records], float)
    # A failed run is charged as many evaluations as the longest run that did not fail.
    counts[np.isnan(counts)] = np.nanmax(counts, initial=0)
    success_count = int(np.isfinite(hitting_times).sum())
    rate, low, high = statistics.estimate_proportion(success_count, len(records))
    total_count = np.minimum(hitting_times, counts).sum()
    return {
        "runs": len(records),
        "success_rate": rate,
        "low": low,
        "high": high,
        "expected_evaluations": total_count / success_count if success_count else math.inf,
    }


def compute_ecdf(records: Sequence[Record], target: float, maximise: bool) -> tuple[Floats, Floats]:
    """Return counts of evaluations, and the fraction of runs that reach `target` within each."""
    hitting_times = np.sort([compute_hitting_time(record, target, maximise) for record in records])
    counts = np.unique([0, *hitting_times[np.isfinite(hitting_times)]])
    return counts, hitting_times.searchsorted(counts, "right") / max(len(hitting_times), 1)
