"""Symbolic regression on a table."""

import functools
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from deap.base import Toolbox
from pydantic import Field, field_validator
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from evosoc.algorithms.pareto_gp import ParetoGP, find_size_error_front
from evosoc.core.settings import NonNegativeInt, PositiveInt
from evosoc.io.files import write_atomically, write_csv
from evosoc.numerics.types import Floats
from evosoc.operators import trees
from evosoc.operators.trees.limits import TreeDepth, TreeSize
from evosoc.problems._shared.trees import create_tree_toolbox
from evosoc.problems.regression.cases import SplitData, split_table
from evosoc.problems.regression.fitness import (
    create_bounding_box,
    create_probes,
    evaluate_penalized_error,
)
from evosoc.problems.regression.model import Model
from evosoc.problems.regression.refinement import refine_formulas
from evosoc.problems.regression.table import TableProblem
from evosoc.runner.result import Result
lazy from evosoc.plots.curves import Curve, draw_curves
lazy from evosoc.plots.style import render_figure


class Regression(TableProblem):
    """Find a formula that predicts one column of a table from the others (symbolic regression).

    Examples
    --------
    >>> problem = problems.Regression(tuned=0)
    >>> result = evosoc.run(problem, population=20, generations=1, seed=1)
    >>> formula = problem.formula(result.best)
    """

    held_out: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """The fraction of the rows that is held out as the test set."""
    train_rows: PositiveInt | None = None
    """If set, this number of leading rows is the training set and the rest is the test set, instead
    of a random split."""
    instance: NonNegativeInt = 0
    """The seed of the random split, which is independent of the run's seed."""
    primitives: tuple[str, ...] = ("add", "sub", "mul", "div")
    """The names of the functions that formulas may use besides add, sub, mul and div, such as exp,
    log and sqrt."""
    max_size: TreeSize = 100
    """The maximum number of nodes in a formula, before linear scaling."""
    max_depth: TreeDepth = 20
    """The maximum depth of a formula, before linear scaling."""
    tuned: NonNegativeInt = 2
    """The number of formulas that are tuned and refined by local search in each generation."""

    @field_validator("primitives", mode="before")
    @classmethod
    def _list_primitives(cls, names: Any) -> tuple[str, ...]:
        return tuple(map(str, names if isinstance(names, list | tuple) else [names]))

    @functools.cached_property
    def _cases(self) -> SplitData:
        return split_table(self.load_table(), self.held_out, self.train_rows, self.instance)

    def _build_pset(self, names: list[str]) -> Any:
        return trees.primitive_set(names, ["add", "sub", "mul", "div", *self.primitives], (-2, 2))

    def list_revisions(self) -> list[str]:
        """Name the changes to this model after which work that was stored earlier cannot resume."""
        return ["the fitness and the local search of regression"]

    def create_pset(self) -> Any:
        """Create the primitive set, whose variables are the scaled or shifted columns."""
        return self._build_pset(self._cases.variables.names)

    def toolbox(self) -> Toolbox:
        """Return the tree operators, the fitness and the default algorithm."""
        pset, (inputs, targets) = self.create_pset(), self._cases.train
        data = {"pset": pset, "inputs": inputs, "targets": targets, "probes": create_probes(inputs)}
        # A new row exceeds the range of n rows by about 1 / n of it, if by anything.
        data["box"] = create_bounding_box(inputs, min(0.1, 5 / len(targets)))
        refine = functools.partial(
            refine_formulas,
            scales=self._cases.variables.scales,
            max_size=self.max_size,
            max_depth=self.max_depth,
            **data,
        )
        toolbox = create_tree_toolbox(
            pset,
            self.max_depth,
            self.max_size,
            weights=(-1.0,),
            population=300,
            generations=50,
            algorithm=ParetoGP(refine=refine, tuned=self.tuned, cxpb=0.9, mutpb=0.25),
            benefits=["test_r2"],
        )
        toolbox.register("evaluate", evaluate_penalized_error, **data)
        toolbox.metrics = {"test_r2": functools.partial(_compute_test_r2, self, pset)}
        return toolbox

    def scores(self, tree: Any, pset: Any = None) -> dict[str, float]:
        """Return R squared on the training rows and on those held out.

        Parameters
        ----------
        tree
            An evolved tree, such as `result.best`.
        pset
            The result of `create_pset()`, which saves building it again.

        Returns
        -------
        dict
            `train_r2` and `test_r2`. A score is -inf if the formula is undefined on a row.
        """
        cases = self._cases
        model = Model(tree, pset or self.create_pset(), cases)
        return {
            "train_r2": model.compute_r2(*cases.train),
            "test_r2": model.compute_r2(*cases.test),
        }

    def predict(self, tree: Any, data: Any) -> Floats:
        """Predict the target for each row of other data.

        Parameters
        ----------
        tree
            An evolved tree, such as `result.best`.
        data
            A DataFrame or a file that has the predictors' columns, in any order.

        Returns
        -------
        ndarray
            A value for each row. It is NaN if the formula is undefined or needs a missing cell.
        """
        cases = self._cases
        values = self.load_predictors(data, list(cases.identifiers)).to_numpy(float).T
        return Model(tree, self.create_pset(), cases).predict(cases.variables.transform(values))

    def formula(self, tree: Any) -> trees.Formula:
        """Return an evolved tree as the whole prediction, in the table's own columns and units."""
        pset = self._build_pset(list(self._cases.identifiers.values()))
        return Model(tree, self.create_pset(), self._cases).create_formula(pset)

    def front(self, result: Result) -> pd.DataFrame:
        """Return the last generation's formulas that no smaller one equals, smallest first."""
        members = result.population
        return pd.DataFrame(
            [
                {
                    "size": len(members[index]),
                    "fitness": result.scores[index],
                    **self.scores(members[index]),
                    "formula": str(self.formula(members[index])),
                }
                for index in find_size_error_front(np.array(list(map(len, members))), result.scores)
            ]
        )

    def describe(self, genome: Any) -> str:
        """Return the formula, its scores, and the columns and rows that were used."""
        cases, scores, formula = self._cases, self.scores(genome), self.formula(genome)
        fit = f"R2 is {scores['train_r2']:.4f} on {len(cases.train[1]):,} training rows"
        if not np.isnan(scores["test_r2"]):
            fit += f" and {scores['test_r2']:.4f} on {len(cases.test[1]):,} held out"
        lines = [f"{cases.target} = {formula.infix(formula.digits)}", f"{fit}."]
        model = Model(genome, self.create_pset(), cases)
        undefined_count = sum(
            np.isnan(model.predict(inputs)).sum() for inputs, _ in (cases.train, cases.test)
        )
        if undefined_count:
            lines.append(f"The formula is undefined on {undefined_count:,} of these rows.")
        lines += [
            f"{name} is the column {column!r}."
            for column, name in cases.identifiers.items()
            if name != column and name in formula.list_variables()
        ]
        return "\n".join([*lines, cases.summary]).rstrip()

    def get_json_fields(self, genome: Any) -> dict[str, Any]:
        """Return the formula and its R squared on the training and test sets."""
        return {"best": str(self.formula(genome)), **self.scores(genome)}

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw the formula's expression tree."""
        self.formula(genome).draw(figure)

    def save(self, result: Result, directory: Path) -> None:
        """Write the best formula and the size-error front, each as text and as a figure."""
        front, formula = self.front(result), self.formula(result.best)
        write_csv(directory / "front.csv", front)
        write_atomically(directory / "formula.txt", f"{formula}\n".encode())
        formula.plot(directory / "formula.png")
        curves = [
            Curve(
                label,
                front["size"].to_numpy(),
                (1 - front[column]).to_numpy(),
                style=(index, index),
            )
            for index, (label, column) in enumerate(
                (("training rows", "train_r2"), ("held out", "test_r2"))
            )
        ]

        def draw_front(figure: Any) -> None:
            draw_curves(
                figure, {"": curves}, "nodes in the formula", "share of variance unexplained"
            )
            figure.axes[0].set_ylim(0, min(1.05, figure.axes[0].get_ylim()[1]))
            figure.axes[0].locator_params(axis="x", integer=True)

        render_figure(draw_front, directory / "front.png")


def _compute_test_r2(problem: Regression, pset: Any, generation: Any) -> float:
    cases = problem._cases
    return Model(generation.best, pset, cases).compute_r2(*cases.test)
