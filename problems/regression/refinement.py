"""Local search on one formula: insert the term that promises most, tune, and prune."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
lazy import threadpoolctl

from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.trees import compute_depths_and_volumes
from evosoc.operators.trees.algebra import Algebra, Nodes, pack_nodes, unpack_nodes
from evosoc.operators.trees.intervals import check_domains
from evosoc.operators.trees.tuning import Linearization, minimize_error
from evosoc.problems.regression.fitness import (
    EXACT_ERROR,
    evaluate_penalized_error,
    get_size_penalty,
)
from evosoc.problems.regression.insertion import RIDGE, Inserter

_SEARCH_ROW_COUNT, _TUNING_ROW_COUNT = 512, 4096
_MAX_STEPS, _MAX_FAILURES, _MAX_TRIALS = 40, 8, 15
_INITIAL_REMOVAL_COUNTS = (0, 0, 1, 2, 3, 5)
_LINEAR_PROBABILITY = 0.2


def refine_formulas(
    starts: Genomes,
    rng: Generator,
    *,
    pset: Any,
    inputs: Floats,
    targets: Floats,
    probes: Floats,
    box: Floats,
    scales: Floats,
    max_size: int,
    max_depth: int,
) -> Genomes:
    """Search from each of `starts`, and return each improvement, the final ones first.

    The other parameters are those of `evaluate_penalized_error`, `create_library` and the tree
    operators.
    """
    algebra = Algebra(pset, for_tuning=True)
    capacity = starts.dtype["code"].shape[0]
    improvements: list[tuple[int, Nodes]] = []
    # Threads slow down products this small, and could change their last digits.
    with _get_thread_controller().limit(limits=1), np.errstate(all="ignore"):
        for start in starts:
            rows = rng.choice(len(targets), min(len(targets), _TUNING_ROW_COUNT), replace=False)
            tuning, searching = (
                _Sample(algebra, pset, box, inputs.take(each, axis=1), targets[each])
                for each in (rows, rows[:_SEARCH_ROW_COUNT])
            )
            search = _Search(
                searching, tuning, probes, scales, min(max_size, capacity), max_depth, rng
            )
            improvements += enumerate(reversed(search.run(unpack_nodes(start))))
    packed = [pack_nodes(nodes, capacity) for _, nodes in sorted(improvements)]
    return np.concatenate([starts[:0], *packed], dtype=starts.dtype)


@functools.cache
def _get_thread_controller() -> Any:
    return threadpoolctl.ThreadpoolController()


@dataclass
class _Sample:
    """Training rows on which trees are tuned."""

    algebra: Algebra
    pset: Any
    box: Floats
    inputs: Floats
    targets: Floats

    def __post_init__(self) -> None:
        self.centred_targets = self.targets - self.targets.mean()

    def linearize(self, tree: Genomes) -> Linearization | None:
        if not check_domains(tree, self.pset, self.box[None])[0, 0]:
            return None
        indices = np.flatnonzero(tree["code"][0, : tree["size"][0]] == self.algebra.constant)
        model = Linearization(
            tree, indices, self.algebra.grammar, self.inputs, self.centred_targets
        )
        return model if model.squared_error < np.inf else None

    def tune(self, nodes: Nodes, max_trials: int = _MAX_TRIALS) -> Linearization | None:
        model = self.linearize(pack_nodes(nodes, _round_capacity(len(nodes))))
        return model and minimize_error(model, self.linearize, max_trials)


def _round_capacity(size: int) -> int:
    """Return a power of two, so that few record types are created."""
    return 1 << max(size, 127).bit_length()


class _Search:
    """One descent from one formula."""

    def __init__(
        self,
        sample: _Sample,
        large_sample: _Sample,
        probes: Floats,
        scales: Floats,
        max_size: int,
        max_depth: int,
        rng: Generator,
    ) -> None:
        self.sample, self.large_sample, self.probes = sample, large_sample, probes
        self.algebra, self.max_size, self.max_depth = sample.algebra, max_size, max_depth
        self.rng = rng
        self.inserter = Inserter(
            sample.algebra, sample.pset, sample.inputs, sample.box, scales, rng
        )
        # A sum of plain terms is found best if no nested insertion competes with them.
        self.is_linear = rng.random() < _LINEAR_PROBABILITY
        self.exact_error = EXACT_ERROR * (sample.centred_targets @ sample.centred_targets)

    def run(self, start: Nodes) -> list[Nodes]:
        """Return the successive improvements."""
        model = self.sample.tune(self.algebra.fold_unscaled(start))
        # Random removals let the search leave a local optimum.
        for _ in range(self.rng.choice(_INITIAL_REMOVAL_COUNTS)):
            model = model and self._remove_term(model, self.rng.random(len(model.indices)))
        if model is None:
            return []
        improvements: list[Nodes] = []
        candidate: Linearization | None = model
        best_score, failure_count = np.inf, 0
        for _ in range(_MAX_STEPS):
            candidate = candidate and self._prune(candidate)
            score = self._score(candidate) if candidate else np.inf
            if candidate and score < best_score:
                failure_count = 0 if score < 0.995 * best_score else failure_count + 1
                model, best_score = candidate, score
                improvements.append(unpack_nodes(model.tree[0]))
            else:
                failure_count += 1
            if failure_count == _MAX_FAILURES or model.squared_error < self.exact_error:
                break
            candidate = self._grow(model)
        if improvements and (final := self.large_sample.tune(improvements[-1], 4)):
            improvements.append(unpack_nodes(final.tree[0]))
        return improvements

    def _score(self, model: Linearization) -> float:
        sample = self.large_sample
        if compute_depths_and_volumes(model.tree, sample.pset)[0, 0] > self.max_depth:
            return np.inf
        data: dict[str, Any] = {
            "inputs": sample.inputs,
            "targets": sample.targets,
            "probes": self.probes,
        }
        return float(
            evaluate_penalized_error(
                model.tree, self.rng, pset=sample.pset, box=sample.box, **data
            )[0]
        )

    def _get_node_penalty(self, size: int) -> float:
        """Return the relative gain in error that pays for one more node."""
        row_count = len(self.large_sample.targets)
        return float(get_size_penalty(size + 1, row_count) - get_size_penalty(size, row_count))

    def _grow(self, model: Linearization) -> Linearization | None:
        """Insert the most promising term, and tune."""
        grown = self.sample.tune(self.inserter.insert_term(model, self.is_linear))
        penalty = self._get_node_penalty(int(model.tree["size"][0]))
        if grown is None or grown.squared_error >= model.squared_error * (1 - penalty):
            return None
        return self._refold(grown.tree)

    def _refold(self, tree: Genomes) -> Linearization | None:
        return self.sample.tune(self.algebra.fold_unscaled(unpack_nodes(tree[0])))

    def _prune(self, model: Linearization | None) -> Linearization | None:
        """Remove the terms that do not pay for their nodes, and any more that exceed `max_size`."""
        while model and len(model.indices):
            size = int(model.tree["size"][0])
            costs = self._get_removal_costs(model)
            error = max(model.squared_error, self.exact_error)
            # A term has at least a constant, an operator and a sign.
            threshold = 3 * self._get_node_penalty(size) * error
            if size <= self.max_size and not costs.min() < threshold:
                break
            pruned = self._remove_term(model, costs)
            if pruned is None or pruned.tree["size"][0] >= size:
                break
            if size <= self.max_size and pruned.squared_error > error + 2 * threshold:
                break
            model = pruned
        return model if model and model.tree["size"][0] <= self.max_size else None

    @staticmethod
    def _get_removal_costs(model: Linearization) -> Floats:
        """Return the rise in squared error if each constant is 0 and the others are refitted."""
        inverse = np.linalg.inv(model.gram + RIDGE * np.eye(len(model.gram)))
        slope = model.coefficient / model.norms[0]
        weights = model.tree["value"][0, model.indices] * model.norms[1:] * slope
        # To cancel a term, the step must also cancel its share of the change in slope.
        shares = weights / model.coefficient
        variances = inverse.diagonal()[1:] + 2 * shares * inverse[0, 1:] + shares**2 * inverse[0, 0]
        costs: Floats = np.nan_to_num(weights**2 / variances, nan=np.inf)
        return costs

    def _remove_term(self, model: Linearization, costs: Floats) -> Linearization | None:
        """Set the constant with the lowest cost to 0, fold the tree and tune it."""
        if not len(costs):
            return model
        tree = model.tree.copy()
        tree["value"][0, model.indices[costs.argmin()]] = 0
        return self._refold(tree)
