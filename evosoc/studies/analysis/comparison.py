"""Statistical tests between the settings of a study."""

import functools
import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from evosoc.numerics.types import Floats
from evosoc.studies.analysis import effects, statistics, targets
from evosoc.studies.analysis.pairwise import PairwiseTest, Sample
from evosoc.studies.analysis.statistics import ALPHA
from evosoc.studies.analysis.targets import HITTING_TIME
from evosoc.studies.execution.records import Record
from evosoc.studies.reporting.presenters import ComparisonPresenter
from evosoc.studies.study import Study

_MIN_ANOVA_REPLICATES = 3
_MAX_SPENDING_RATIO = 1.05


class Comparison(Study):
    """A study whose settings are tested against each other, as `evosoc.compare` returns it.

    It adds `winner` and the tables `tests`, `effects` and `friedman` to those of `Study`.
    """

    kind = "comparison"
    _presenter_class = ComparisonPresenter

    @functools.cached_property
    def scores(self) -> Floats:
        """`ranked_values`, negated where lower is better. Shape (replicates, settings)."""
        return np.where(self.directions < 0, -self.ranked_values, self.ranked_values)

    @functools.cached_property
    def pairwise_tests(self) -> dict[tuple[int, int], PairwiseTest]:
        """The test of each pair of settings within a problem, by its `(first, second)`."""
        samples = [
            Sample(cell, self.scores[:, cell], self.unranked[:, cell])
            for cell in range(len(self.design.cells))
        ]
        tests = (
            PairwiseTest.from_samples(samples[first], samples[second], self.design.paired)
            for cells in self.design.group_cells_by_block().values()
            for first, second in itertools.combinations(cells, 2)
        )
        return {(test.first, test.second): test for test in tests}

    @functools.cached_property
    def adjusted_p_values(self) -> dict[tuple[int, int], float]:
        """The p-values of `pairwise_tests` after Holm's correction over all of them."""
        adjusted = statistics.adjust_holm([test.p_value for test in self.pairwise_tests.values()])
        return dict(zip(self.pairwise_tests, adjusted.tolist(), strict=True))

    def is_significantly_ahead(self, first: int, second: int) -> bool:
        """Return whether one setting is significantly better, or higher if there is no direction.

        Parameters
        ----------
        first, second
            The settings' indices in the design.
        """
        return self.adjusted_p_values.get((first, second), 1.0) <= ALPHA

    @property
    def test_name(self) -> str:
        """The name of the test between two settings."""
        return "Wilcoxon signed-rank test" if self.design.paired else "Mann-Whitney U test"

    def _get_problem_column(self, name: str) -> dict[str, str]:
        return {"problem": name} if self.design.blocks else {}

    @functools.cached_property
    def tests(self) -> pd.DataFrame:
        """A row for each pair of settings; `first` tends to be better, or higher if neither is.

        `wins`, `ties` and `losses` count the replicates of a paired design, and otherwise all
        pairings of a run of `first` with a run of `second`. `a12` is the fraction of all pairings
        that `first` wins, plus half of those that are tied. `difference` is between the medians.
        """
        design, medians = self.design, self.summary["median"].tolist()
        names = [design.get_cell_name(cell) for cell in range(len(design.cells))]
        problems = [design.get_cell_name(cell, design.blocks) for cell in range(len(design.cells))]
        rows = []
        for (first, second), test in self.pairwise_tests.items():
            is_tied = medians[first] == medians[second]
            row = {
                "first": names[first],
                "second": names[second],
                "difference": 0.0 if is_tied else medians[first] - medians[second],
                "a12": test.a12,
                "p": test.p_value,
                "p_holm": self.adjusted_p_values[first, second],
                "significant": self.is_significantly_ahead(first, second),
                "wins": test.wins,
                "ties": test.ties,
                "losses": test.losses,
            }
            rows.append(self._get_problem_column(problems[first]) | row)
        return pd.DataFrame(rows)

    @functools.cached_property
    def effects(self) -> pd.DataFrame:
        """Main effects and interactions, from the replicates that all settings have finished.

        `scale` is "rank" where a run has an infinite outcome or none, so that the analysis is of
        the outcome's ranks, and otherwise "outcome". A problem with an `unranked` run has no rows.
        """
        rows = [
            self._get_problem_column(problem) | row
            for problem, cells in self.design.group_cells_by_block().items()
            for row in self._analyse_effects(cells)
        ]
        table = pd.DataFrame(rows)
        if rows:
            table.insert(
                table.shape[1] - 1, "p_holm", statistics.adjust_holm(table["p"].to_numpy())
            )
        return table

    def _analyse_effects(self, cells: list[int]) -> list[dict[str, Any]]:
        design = self.design
        factors = design.compared_factors
        cells = design.exclude_controls(cells)
        level_counts = [len({design.get_label(cell, name) for cell in cells}) for name in factors]
        scores, scale = self.scores[:, cells], "outcome"
        scores = scores[~np.isnan(scores).any(axis=1)]
        if len(scores) < _MIN_ANOVA_REPLICATES or self.unranked[:, cells].any():
            return []
        outcomes = scores.reshape(len(scores), *level_counts)
        if not np.isfinite(outcomes).all():
            outcomes, scale = stats.rankdata(outcomes).reshape(outcomes.shape), "rank"
        return [
            row | {"scale": scale}
            for row in effects.analyse_variance(outcomes, factors, design.paired)
        ]

    @functools.cached_property
    def ranked_blocks(self) -> list[list[int]]:
        """The settings' indices for each problem that enters `friedman`."""
        medians, has_direction = self.summary["median"].to_numpy(), self.directions.any()
        return [
            cells
            for cells in self.design.group_cells_by_block().values()
            if not np.isnan(medians[cells]).any()
            and bool(self.directions[cells[0]]) == has_direction
        ]

    @functools.cached_property
    def friedman(self) -> pd.DataFrame:
        """Each setting's mean rank by its medians on the problems, and Friedman's p for them all.

        Rank 1 is the best, or the highest if the outcome has no direction. The table is empty if
        a run is `unranked`.
        """
        blocks = np.array(self.ranked_blocks)
        if blocks.ndim < 2 or min(blocks.shape) < 2 or self.unranked[:, blocks].any():
            return pd.DataFrame()
        medians = self.summary["median"].to_numpy()
        ranks, p_value = statistics.run_friedman_test(
            np.where(self.directions < 0, medians, -medians)[blocks]
        )
        names = [self.design.get_cell_name(cell) for cell in blocks[0]]
        table = pd.DataFrame({"setting": names, "mean_rank": ranks, "p": p_value})
        return table.sort_values("mean_rank", kind="stable", ignore_index=True)

    def compute_replicate_p(self) -> float:
        """Return Friedman's p with replicates as blocks, on each setting's mean rank in them.

        In a paired design all problems share a replicate's seed, so similar problems can repeat
        one chance ordering of the settings. Replicates are independent.
        """
        scores = self.scores[:, np.array(self.ranked_blocks)]
        ranks = stats.rankdata(scores, axis=2)
        # A problem with an unfinished run says nothing about that replicate.
        return statistics.run_friedman_test(np.nan_to_num(ranks).sum(axis=1))[1]

    def sort_settings(self, cells: list[int]) -> list[int]:
        """Return the settings of one problem, by significant wins less losses and then by A12.

        Parameters
        ----------
        cells
            The settings' indices in the design.
        """
        net_wins, a12_excess = dict.fromkeys(cells, 0), dict.fromkeys(cells, 0.0)
        for pair in itertools.permutations(cells, 2):
            test = self.pairwise_tests.get(pair)
            if test is None or np.isnan(test.a12):
                continue
            for cell, sign in ((test.first, 1), (test.second, -1)):
                net_wins[cell] += sign * self.is_significantly_ahead(*pair)
                a12_excess[cell] += sign * (test.a12 - 0.5)
        return sorted(cells, key=lambda cell: (net_wins[cell], a12_excess[cell]), reverse=True)

    def find_leader(self, cells: list[int]) -> int | None:
        """Return the setting that is significantly ahead of all others on a problem, or None.

        Parameters
        ----------
        cells
            The indices of the problem's settings.
        """
        leader, *others = self.sort_settings(cells)
        is_ahead = all(self.is_significantly_ahead(leader, other) for other in others)
        return leader if others and is_ahead else None

    @property
    def winner(self) -> str | None:
        """The setting that is significantly better than every other on every problem.

        None if there is no such setting, or if the outcome has no preferred direction.
        """
        if not self.directions.all():
            return None
        leaders = {self.find_leader(cells) for cells in self.design.group_cells_by_block().values()}
        names = {None if cell is None else self.design.get_cell_name(cell) for cell in leaders}
        return names.pop() if len(names) == 1 else None

    @functools.cached_property
    def evaluation_cutoffs(self) -> dict[int, float]:
        """For each setting that is not compared at the end of its runs, a count of evaluations.

        A run starts no generation that might exceed the budget, so large generations leave more
        of it unspent. If that is over 5%, all are compared at the count that every run reached.
        """
        cutoffs: dict[int, float] = {}
        if not self.design.has_equal_budgets:
            return cutoffs
        for cells in self.design.group_cells_by_block().values():
            counts_by_cell = [
                [
                    record.values["evaluations"]
                    for record in self.records_by_cell[cell]
                    if record.values.get("stopped_by") == "evaluations"
                ]
                for cell in cells
            ]
            counts_by_cell = [counts for counts in counts_by_cell if counts]
            means = [np.mean(counts) for counts in counts_by_cell]
            can_truncate = all(
                targets.can_truncate(record, self.outcome)
                for cell in cells
                for record in self.records_by_cell[cell]
                if not record.error
            )
            if means and max(means) > _MAX_SPENDING_RATIO * min(means) and can_truncate:
                cutoffs |= dict.fromkeys(cells, min(map(min, counts_by_cell)))
        return cutoffs

    def _get_outcome(self, record: Record) -> float:
        value, cell = super()._get_outcome(record), self.design.locate_run(record.run)[1]
        if record.error or cell not in self.evaluation_cutoffs:
            return value
        if self.outcome == HITTING_TIME:
            return value if value <= self.evaluation_cutoffs[cell] else np.inf
        return targets.get_best_until(
            record, self.evaluation_cutoffs[cell], self.design.maximise[cell]
        )
