"""The heading, notes, verdict, tables and figures of each type of study."""

import collections
import dataclasses
import functools
import math
import textwrap
from typing import get_args

import numpy as np
import pandas as pd

from evosoc.studies.analysis.directions import COST_OUTCOMES, FITNESS_OUTCOMES
from evosoc.studies.analysis.intervals import MIN_MEDIAN_SAMPLE_SIZE
from evosoc.studies.analysis.targets import HITTING_TIME
from evosoc.studies.claims import Claim, Verdict
from evosoc.studies.reporting.content import FigureSpec, Section, format_outcome
from evosoc.studies.reporting.tables import format_number, format_text_table
lazy from evosoc.plots.summaries import draw_bars
lazy from evosoc.studies.analysis.comparison import Comparison
lazy from evosoc.studies.analysis.sensitivity import Sensitivity
lazy from evosoc.studies.reporting.figures import select_figures
lazy from evosoc.studies.reporting.verdicts import describe_comparison, describe_sensitivity
lazy from evosoc.studies.reproduction import Reproduction
lazy from evosoc.studies.study import Study

_MAX_SUMMARIZED_CELLS = 2000
_MAX_LISTED_REFERENCE_POINTS = 3
_MAX_BUDGET_RATIO = 1.1
_PRINTED_SECTIONS = ("summary", "success", "indices")
_CLAIM_INDENT, _CLAIM_LINE_WIDTH = 16, 96

# Aliases, because base classes are evaluated on import and these modules import this one.
type _Comparison = Comparison
type _Sensitivity = Sensitivity
type _Reproduction = Reproduction


class StudyPresenter[StudyType: Study]:
    """Chooses the content of a sweep's report. Each other type of study has a subclass.

    Parameters
    ----------
    study
        The study, finished or not.
    """

    def __init__(self, study: StudyType) -> None:
        self.study, self.design = study, study.design

    def get_heading(self) -> str:
        """Return the first line of the report."""
        return f"{self.study.kind.capitalize()}: {self.design.title}"

    def describe_verdict(self) -> str:
        """Return the finding in words, or an empty string if the study tests nothing."""
        return ""

    def describe_status(self) -> str:
        """Return the sentences on unfinished and failed runs, or an empty string."""
        study, design, sentences = self.study, self.design, []
        finished_count = len(study.records)
        if not study.is_complete:
            sentences.append(f"Only {finished_count:,} of {design.run_count:,} runs are finished.")
        if study.failed_count:
            first = next(record for record in study.records if record.error)
            sentences.append(
                f"{study.failed_count:,} of {finished_count:,} runs failed. The first was run "
                f"{first.run}, seed {design.get_seed(first.run)}: {first.values['error']}"
            )
        return " ".join(sentences)

    def list_notes(self) -> list[str]:
        """Return the caveats that affect how the results should be read."""
        design, records = self.design, self.study.successful_records
        notes = [status] if (status := self.describe_status()) else []
        notes += {note: None for record in records for note in record.notes}
        for point in design.reference_points[:_MAX_LISTED_REFERENCE_POINTS]:
            coordinates = ", ".join(f"{value:.4g}" for value in point)
            notes.append(
                f"The hypervolume is measured from ({coordinates}), just beyond the worst initial "
                "scores. Set reference to choose the reference point."
            )
        if any("best_observed" in record.values for record in records):
            notes.append(
                f"{design.measure.capitalize()} is noisy, so best_fitness is the mean of fresh "
                "scores of each run's best."
            )
        if design.target is not None and any(record.improvements is None for record in records):
            notes.append(
                f"Format 1 stored {HITTING_TIME} only to the end of a generation, which favours "
                "small populations. Repeat the study in a new directory for exact counts."
            )
        return notes + self._describe_runs_without_outcome()

    def _describe_runs_without_outcome(self) -> list[str]:
        study, notes = self.study, []
        if not study.successful_records:
            return []
        outcome = format_outcome(study)
        if ranked_last_count := np.count_nonzero(study.without_outcome & ~study.unranked):
            notes.append(
                f"{ranked_last_count:,} runs failed or have no number for {outcome}. They rank "
                "last, as infinitely bad, in every table, test and figure."
            )
        if study.unranked.any():
            notes.append(
                f"{study.unranked.sum():,} runs failed or have no number for {outcome}, which has "
                "no preferred direction. Medians, means and figures describe the other runs; "
                "intervals and tests allow for any value in their place."
            )
        indices = (self.design.locate_run(record.run) for record in study.successful_records)
        unrecorded_count = sum(
            math.isnan(study.values[index]) and not study.without_outcome[index]
            for index in indices
        )
        if unrecorded_count:
            notes.append(f"{unrecorded_count:,} runs are of settings that do not record {outcome}.")
        return notes

    def get_sections(self) -> list[Section]:
        """Return the tables of the report. The first is the main one."""
        study, design = self.study, self.design
        if len(design.cells) > _MAX_SUMMARIZED_CELLS:
            return []
        text = f"The median of {format_outcome(study)}, with its 95% interval from low to high."
        if 1 < design.replicates < MIN_MEDIAN_SAMPLE_SIZE:
            text += f" It is unbounded with under {MIN_MEDIAN_SAMPLE_SIZE} runs."
        sections = [Section("summary", "Results", text, study.summary)]
        if design.target is not None:
            text = (
                f"The fraction of all runs that reach {design.target:g}, with its 95% interval, "
                f"and the {design.budget_unit} that all runs spent for each success."
            )
            sections.append(Section("success", "Reaching the target", text, study.success()))
        return sections

    def list_text_blocks(self) -> list[str]:
        """Return the paragraphs between the heading and the notes of the plain-text report."""
        return [
            f"{section.text}\n{format_text_table(section.table)}"
            for section in self.get_sections()
            if section.name in _PRINTED_SECTIONS
        ]

    def get_figures(self) -> dict[str, FigureSpec]:
        """Return the figures of the report, by name. The first is the main one."""
        return select_figures(self.study)


class ComparisonPresenter(StudyPresenter[_Comparison]):
    """Chooses the content of a comparison's report."""

    def describe_verdict(self) -> str:
        """Return a line for each problem, and one across the problems."""
        return describe_comparison(self.study)

    def list_notes(self) -> list[str]:
        """Return the notes of any study, and the caveats on the fairness of the comparison."""
        study, design, notes = self.study, self.design, super().list_notes()
        measure, outcome = design.measure.capitalize(), format_outcome(study)
        for factor in design.problem_factors:
            notes.append(
                f"{factor} is a setting of the problem itself, so a win may mean an easier "
                "problem and not a better method."
            )
        fitness_types = {record.values["fitness"] for record in study.successful_records}
        is_coevolution = "relative" in fitness_types and not design.is_simulation
        if is_coevolution and study.outcome in FITNESS_OUTCOMES:
            notes.append(
                f"{measure} is relative to the rest of the population, so a better {outcome} is "
                "not progress. Compare by a metric against fixed opponents."
            )
        # Only format 1 has noisy runs whose target was not confirmed by fresh scores.
        if design.target is not None and any(
            record.values["fitness"] == "noisy" and "fresh_scores" not in record.values
            for record in study.successful_records
        ):
            notes.append(
                f"{measure} is noisy, so a run may have reached the target by one lucky score."
            )
        if study.unranked.any():
            notes.append(
                "The analysis of variance and Friedman's test are left out where a run has no "
                "outcome and no rank. With better= they rank it last."
            )
        blocks = design.group_cells_by_block().values()
        if study.outcome == "best_fitness" and any(map(self._is_saturated, blocks)):
            notes.append(
                f"Several settings mostly end on the very same best {design.measure}. Give that as "
                "the target to compare how soon they reach it."
            )
        if cutoffs := sorted(set(study.evaluation_cutoffs.values())):
            counts = " or ".join(f"{count:,}" for count in cutoffs)
            notes.append(
                f"Whole generations could not spend the budget equally, so {outcome} is judged "
                f"after {counts} {design.budget_unit}, which all runs reached."
            )
        elif study.outcome not in COST_OUTCOMES:
            notes += self._describe_unequal_budgets()
        return notes

    def _is_saturated(self, cells: list[int]) -> bool:
        scores = self.study.scores[:, cells]
        top_score = np.nanmax(scores, initial=-np.inf)
        saturated_count = np.count_nonzero((scores == top_score).mean(axis=0) > 0.5)
        return bool(top_score > -np.inf and saturated_count > 1 and self.design.replicates > 1)

    def _describe_unequal_budgets(self) -> list[str]:
        for cells in self.design.group_cells_by_block().values():
            counts_by_cell = [
                [record.values["evaluations"] for record in records if not record.error]
                for records in (self.study.records_by_cell[cell] for cell in cells)
            ]
            means = [np.mean(counts) for counts in counts_by_cell if counts]
            if means and max(means) > _MAX_BUDGET_RATIO * min(means):
                return [
                    f"The settings did not get equal budgets: they used {min(means):,.0f} to "
                    f"{max(means):,.0f} {self.design.budget_unit} a run."
                ]
        return []

    def get_sections(self) -> list[Section]:
        """Return the summary, followed by those statistical tables that have rows."""
        study, is_paired = self.study, self.design.paired
        better, best = ("better", "best") if study.directions.any() else ("higher", "highest")
        pairings = "replicates" if is_paired else "pairings of runs"
        tests_text = (
            f"Two-sided {study.test_name}s, chosen by the design before any run. p_holm is "
            f"corrected for all the rows. wins, ties and losses count the {pairings} in which the "
            f"first is {better}, equal, and neither. a12 is the probability that a random run of "
            f"the first is {better} than one of the second, plus half that of a tie. difference is "
            "between their medians."
        )
        effects_text = "Analysis of variance of the outcome, or of its ranks where scale says so."
        if is_paired:
            effects_text += " Replicates are repeated measures."
        friedman_text = (
            f"Each setting's mean rank by its median on each problem (1 is {best}), and "
            "Friedman's p."
        )
        sections = [
            Section("tests", "Pairs of settings", tests_text, study.tests),
            Section("effects", "Main effects and interactions", effects_text, study.effects),
            Section("friedman", "Across problems", friedman_text, study.friedman),
        ]
        return super().get_sections() + [section for section in sections if len(section.table)]


class SensitivityPresenter(StudyPresenter[_Sensitivity]):
    """Chooses the content of a sensitivity analysis's report."""

    def describe_verdict(self) -> str:
        """Return which setting is the most influential, if the data can tell."""
        return describe_sensitivity(self.study)

    def get_sections(self) -> list[Section]:
        """Return the table of the indices, if they can be computed."""
        if not self.study.has_finite_outcomes:
            return []
        text = "Morris's effects, as the change in the outcome over a setting's whole range."
        if self.design.sensitivity_method == "sobol":
            text = (
                "Sobol indices: the fraction of the outcome's variance that a setting causes in "
                "total, and alone."
            )
        return [Section("indices", "Sensitivity", text, self.study.indices)]

    def get_figures(self) -> dict[str, FigureSpec]:
        """Return the bar chart of the indices, if they can be computed."""
        if not self.study.has_finite_outcomes:
            return {}
        table, outcome = self.study.indices, format_outcome(self.study)
        series = {
            name.replace("_", " "): (table[name].to_numpy(), table[f"{name}_margin"].to_numpy())
            for name in table.columns
            if f"{name}_margin" in table
        }
        xlabel = f"mean absolute effect on {outcome}"
        if self.design.sensitivity_method == "sobol":
            xlabel = f"fraction of the variance of {outcome}"
        draw = functools.partial(
            draw_bars, names=list(table["setting"]), series=series, xlabel=xlabel
        )
        return {"indices": FigureSpec("How much each setting matters, with 95% intervals.", draw)}


class ReproductionPresenter(StudyPresenter[_Reproduction]):
    """Chooses the content of a reproduction's report."""

    def get_heading(self) -> str:
        """Return the reproduction's name and its source."""
        return f"{self.design.title}: {self.design.source}"

    def describe_verdict(self) -> str:
        """Return the number of claims with each verdict."""
        claims = self.study.claims
        counts = collections.Counter(claim.verdict for claim in claims)
        tally = ", ".join(
            f"{counts[verdict]} {verdict}" for verdict in get_args(Verdict) if counts[verdict]
        )
        return f"Of {len(claims)} claims: {tally}." if claims else ""

    def list_notes(self) -> list[str]:
        """Return the notes of any study, and a caveat if there are fewer runs than by default."""
        notes, spec = super().list_notes(), self.study.spec
        if spec and len(self.study.get_records()) < spec.runs:
            notes.append(
                f"Verdicts may change with the seed at fewer than the default {spec.runs:,} runs."
            )
        return notes

    def _describe_runs_without_outcome(self) -> list[str]:
        failed_count = self.study.count_failed_replicates() if self.study.claims else 0
        if not failed_count:
            return super()._describe_runs_without_outcome()
        return [
            f"{failed_count:,} replicates have a failed run. They count against every claim, and "
            "no claim about a mean can be reproduced. The figure and the numbers in the claims' "
            "text describe the other replicates."
        ]

    def get_sections(self) -> list[Section]:
        """Return the table of the claims, or the summary if none has been evaluated."""
        if not self.study.claims:
            return super().get_sections()
        rows = [
            dataclasses.asdict(claim) | {"interval": _format_interval(claim)}
            for claim in self.study.claims
        ]
        text = "Each measure has its 95% interval, if the runs bound one."
        return [Section("claims", "Claims", text, pd.DataFrame(rows))]

    def list_text_blocks(self) -> list[str]:
        """Return a paragraph for each claim, with its verdict in the margin."""
        return list(map(_format_claim, self.study.claims))

    def get_figures(self) -> dict[str, FigureSpec]:
        """Return the reproduction's own figure, or the generic ones if it was loaded."""
        spec = self.study.spec
        if spec is None or not self.study.get_records():
            return super().get_figures()
        return {spec.name: FigureSpec(spec.caption, functools.partial(spec.draw, self.study))}


def _format_interval(claim: Claim) -> str:
    return " to ".join(map(format_number, claim.interval or ()))


def _format_claim(claim: Claim) -> str:
    measurement = f"Measured: {format_number(claim.measured) or 'in no run'}"
    if claim.interval:
        measurement += f" (95% interval {_format_interval(claim)})"
    indent = " " * _CLAIM_INDENT
    body = "\n".join(
        textwrap.fill(line, _CLAIM_LINE_WIDTH, initial_indent=indent, subsequent_indent=indent)
        for line in (claim.claim, f"Published: {claim.published}", measurement)
    )
    return claim.verdict.ljust(_CLAIM_INDENT) + body[_CLAIM_INDENT:]
