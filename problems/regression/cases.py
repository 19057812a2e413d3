"""A table as training and test cases, in variables that suit the search."""

import keyword
import re
from dataclasses import dataclass

import numpy as np

from evosoc.errors import DataError
from evosoc.numerics.types import Floats, Indices
from evosoc.operators.trees import PRIMITIVES
from evosoc.problems.regression.table import RegressionTable

_MIN_OFFSET = 3
"""The distance from 0, in multiples of its range, from which a column is also given an origin."""


@dataclass(frozen=True)
class Variables:
    """The variables of the evolving trees. Each is `(column - origin) / scale`.

    Attributes
    ----------
    names
        Their identifiers.
    columns
        The index of each one's column.
    origins
        0, or for the second variable of a column that is far from 0, a round number below it.
    scales
        Powers of ten that make the variables about as large as the random constants.
    """

    names: list[str]
    columns: Indices
    origins: Floats
    scales: Floats

    def transform(self, values: Floats) -> Floats:
        """Return the variables for `values` with shape (columns, rows)."""
        variables: Floats = np.ascontiguousarray(values[self.columns])
        variables -= self.origins[:, None]
        variables /= self.scales[:, None]
        return variables


@dataclass(frozen=True)
class SplitData:
    """A table that is split into training and test rows.

    Attributes
    ----------
    identifiers
        For each predictor's column name, its name in a formula.
    target
        The target's column name.
    summary
        The columns and rows that were used.
    variables
        How the inputs derive from the predictors.
    train, test
        Inputs with shape (variables, rows), and targets.
    sample
        Up to 2,000 rows of the predictors in their own units, with shape (columns, rows).
    """

    identifiers: dict[str, str]
    target: str
    summary: str
    variables: Variables
    train: tuple[Floats, Floats]
    test: tuple[Floats, Floats]
    sample: Floats


def split_table(
    table: RegressionTable, held_out: float, train_rows: int | None, instance: int
) -> SplitData:
    """Split `table` by the settings of `Regression` that have these names."""
    row_count = len(table.values)
    train_count = train_rows or row_count - round(held_out * row_count)
    if not 3 <= train_count <= row_count:
        raise DataError(
            f"The table has {row_count} rows, and {train_count} would be for training. That needs "
            f"from 3 to all of them."
        )
    order = (
        np.arange(row_count)
        if train_rows
        else np.random.default_rng(instance).permutation(row_count)
    )
    *predictors, target = map(str, table.values.columns)
    values = table.values.to_numpy(float).T
    train, test = (values[:, np.sort(rows)] for rows in np.split(order, [train_count]))
    if np.ptp(train[-1]) == 0:
        raise DataError(
            f"{target!r} is the same in all training rows, so there is nothing to explain."
        )
    identifiers = _create_identifiers(predictors)
    variables = _create_variables(train[:-1], list(identifiers.values()))
    return SplitData(
        identifiers,
        target,
        table.summary,
        variables,
        (variables.transform(train), train[-1].copy()),
        (variables.transform(test), test[-1].copy()),
        values[:-1, :: -(-row_count // 2000)].copy(),
    )


def _round_to_power_of_ten(values: Floats) -> Floats:
    powers: Floats = 10.0 ** np.round(np.log10(np.where(values > 0, values, 1)))
    return powers


def _create_variables(values: Floats, names: list[str]) -> Variables:
    scales = _round_to_power_of_ten(np.abs(values).mean(axis=1))
    low, high = values.min(axis=1), values.max(axis=1)
    distant = np.flatnonzero((high > low) & (np.maximum(low, -high) > _MIN_OFFSET * (high - low)))
    shifted_scales = _round_to_power_of_ten((high - low)[distant] / 2)
    origins = np.floor(low[distant] / shifted_scales * 10) * shifted_scales / 10
    return Variables(
        [
            name if scale == 1 else f"{name}_scaled"
            for name, scale in zip(names, scales, strict=True)
        ]
        + [f"{names[column]}_shifted" for column in distant],
        np.concatenate([np.arange(len(names)), distant]),
        np.concatenate([np.zeros(len(names)), origins]),
        np.concatenate([scales, shifted_scales]),
    )


def _create_identifiers(columns: list[str]) -> dict[str, str]:
    """Give each column a Python name. No column gets a name that could be read as another's."""
    stems = {}
    for column in columns:
        stem = column if column.isidentifier() else re.sub(r"\W+", "_", column).strip("_")
        stems[column] = stem if stem.isidentifier() else "x_" + re.sub(r"[^A-Za-z0-9_]", "", stem)
    # Spreadsheets and the lookup of names ignore letter case.
    taken = {column.casefold() for column in columns}
    identifiers = {}
    for column, name in stems.items():
        while (
            name in (*PRIMITIVES, "constant_")
            or keyword.iskeyword(name)
            or re.fullmatch(r"ARG\d+|.*_scaled|.*_shifted", name)
            or (name != column and name.casefold() in taken)
        ):
            name += "_"
        taken.add(name.casefold())
        identifiers[column] = name
    return identifiers
