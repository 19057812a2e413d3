"""Reproduction of a published experiment: many runs, and a verdict on each of its claims."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from evosoc.core.problem import Problem
from evosoc.io.files import write_atomically
from evosoc.numerics.types import Floats
from evosoc.studies.claims import Claim, ClaimTest
from evosoc.studies.design import Design, parse_levels
from evosoc.studies.execution.jobs import Job
from evosoc.studies.execution.records import Record
from evosoc.studies.execution.runner import StudyOptions, execute_study
from evosoc.studies.planning import AnalysisOptions, StudyPlan
from evosoc.studies.reporting.presenters import ReproductionPresenter
from evosoc.studies.study import Study

# Aliases, because a dataclass reads its annotations and would import matplotlib.
type _DrawReproduction = Callable[[Reproduction, Figure], None]
type _CreateClaimTests = Callable[[Reproduction], list[ClaimTest]]

_CLAIMS_FILE_NAME = "claims.json"


@dataclass(frozen=True)
class ReproductionSpec:
    """An experiment as its source describes it.

    Attributes
    ----------
    name
        The name that `evosoc.reproduce` takes.
    source
        The publication, and the experiment in it.
    problem
        The model.
    create_claim_tests
        Measures the finished runs, and returns a test for each claim.
    caption, draw
        The figure's caption, and a function that draws it from the finished runs.
    runs
        The default number of runs of each case.
    settings
        The settings of all runs.
    cases
        For an experiment with several conditions, the settings of each one by name.
    """

    name: str
    source: str
    problem: Problem
    create_claim_tests: _CreateClaimTests
    caption: str
    draw: _DrawReproduction
    runs: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    cases: Mapping[str, Any] = field(default_factory=dict)

    def reproduce(self, options: StudyOptions) -> Reproduction:
        """Run the experiment under `options`, and evaluate its claims."""
        levels = parse_levels({"case": self.cases} if self.cases else {})
        analysis = AnalysisOptions(outcome="mean")
        plan = StudyPlan(self.problem, levels, dict(self.settings), options.replicates, analysis)
        plan.design.title, plan.design.source = self.name, self.source
        return execute_study(Reproduction, plan, options, spec=self)


class Reproduction(Study):
    """The runs of a published experiment, as `evosoc.reproduce` returns them.

    Parameters
    ----------
    design, records, job
        As for `Study`.
    spec
        The experiment. A loaded reproduction has none, and reads its stored claims.

    Attributes
    ----------
    claims : list of Claim
        Each published claim, with its measurement and its verdict.
    """

    kind = "reproduction"
    _presenter_class = ReproductionPresenter

    def __init__(
        self,
        design: Design,
        records: dict[int, Record],
        job: Job | None = None,
        spec: ReproductionSpec | None = None,
    ) -> None:
        super().__init__(design, records, job)
        self.spec = spec
        claim_tests = spec.create_claim_tests(self) if spec and self.get_records() else []
        self.claims = [test(self.count_failed_replicates()) for test in claim_tests]

    def count_failed_replicates(self) -> int:
        """Return the number of replicates in which the run of any case has no outcome."""
        return int(self.without_outcome.any(axis=1).sum())

    def get_records(self, case: str | None = None) -> list[Record]:
        """Return the runs of `case`, or of the first, in replicates that all cases finished."""
        cell = 0 if case is None else self.design.cells.index([case])
        is_complete: Any = ~np.isnan(self.values).any(axis=1)
        return [
            record
            for record in self.records_by_cell[cell]
            if is_complete[self.design.locate_run(record.run)[0]]
        ]

    def get_histories(self, column: str, case: str | None = None) -> Floats:
        """Return a history column of `get_records(case)`, with shape (runs, generations)."""
        return np.array([record.get_column(column) for record in self.get_records(case)])

    def to_dict(self) -> dict[str, Any]:
        """Return the name and the claims as plain data, for JSON."""
        return {"name": self.design.title, "claims": list(map(dataclasses.asdict, self.claims))}

    def export(self, output_directory: Path) -> None:
        """Write `claims.json` and the files of any study into `output_directory`."""
        data = self.to_dict() | {"runs": len(self.successful_records)}
        write_atomically(output_directory / _CLAIMS_FILE_NAME, json.dumps(data, indent=1).encode())
        super().export(output_directory)

    def load_claims(self, output_directory: Path) -> None:
        """Read `claims` from `output_directory`, if `export` wrote them for these same runs."""
        path = output_directory / _CLAIMS_FILE_NAME
        if not path.exists():
            return
        stored = json.loads(path.read_text(encoding="utf-8"))
        # Claims from before the study was extended do not describe the runs that it has now.
        if stored["runs"] == len(self.successful_records):
            self.claims = [
                Claim(**claim | {"interval": claim["interval"] and tuple(claim["interval"])})
                for claim in stored["claims"]
            ]
