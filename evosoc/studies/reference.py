"""The reference point of the hypervolume, for a problem that defines none."""

import numpy as np

from evosoc.errors import EvosocError, suppress_warnings
from evosoc.runner.run import Run
from evosoc.studies.execution.jobs import CellSpec, EvolutionJob

# Beyond this, objectives are mostly cases for lexicase selection, and a hypervolume is slow.
_MAX_OBJECTIVES = 5


def estimate_reference_point(cell: CellSpec) -> list[float] | None:
    """Return the point a tenth of the range beyond the worst scores of an initial population.

    The result is None if the cell's runs need no reference point, or already have one.
    """
    job = EvolutionJob([cell])
    with suppress_warnings():
        try:
            is_needed = job.call_with_run(0, 0, _needs_reference_point)
        except EvosocError:
            # The validation of the study reports the error, with the cell that it belongs to.
            return None
        return job.call_with_run(0, 0, _compute_reference_point) if is_needed else None


def _needs_reference_point(run: Run) -> bool:
    config, objectives = run.config, run.engine.objectives
    if config.options.reference or objectives.has_custom_order or config.defaults.outcome:
        return False
    return 2 <= objectives.count <= _MAX_OBJECTIVES


def _compute_reference_point(run: Run) -> list[float]:
    assert run.pending is not None
    objectives, scores = run.engine.objectives, run.engine.evaluate_copies(run.pending.genomes)
    fitness = np.ma.masked_invalid(scores[:, : objectives.count] * objectives.signs)
    worst, span = fitness.min(axis=0).filled(0), fitness.ptp(axis=0).filled(0)
    point = (worst - np.where(span > 0, span, 1) / 10) * objectives.signs
    return [float(f"{value:.12g}") for value in point]
