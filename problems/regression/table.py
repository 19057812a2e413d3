"""The settings that choose a regression's table and the roles of its columns."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import field_validator
lazy import pandas as pd

from evosoc.core.settings import AddedSetting, convert_array_to_list
from evosoc.errors import DataError, SettingError, format_value
from evosoc.io.tables import ColumnName, Table, TableSettings, load_table
from evosoc.io.tables.cells import MISSING_MARKERS, CellType
from evosoc.io.tables.table import DataFrame
from evosoc.numerics.types import Floats
from evosoc.problems._shared.plotting import GenomePlotProblem

_MAX_PREDICTORS = 1000
_MAX_LEVELS = 100
_MAX_LISTED_NAMES = 12
_MAX_STRAY_COUNT, _MAX_STRAY_FRACTION = 2, 0.05
"""Up to either limit, text among numbers is a faulty cell. Above both, the column is text."""


@dataclass(frozen=True)
class RegressionTable:
    """The usable part of a table.

    Attributes
    ----------
    values
        Finite floats: the predictors, and last the target, under the table's own column names.
    summary
        The columns and the rows that were used and left out, for the output.
    """

    values: DataFrame
    summary: str


@dataclass(frozen=True)
class _Conversion:
    """How one column of `RegressionTable.values` is computed from a column of the data."""

    source_name: str
    cell_type: CellType
    day_first: bool | None = None
    level: str | None = None


class TableProblem(TableSettings, GenomePlotProblem):
    """A problem that predicts one column of a table from others."""

    data: Any = None
    """The data are read from this CSV or .xlsx file, DataFrame or array. The default is 400 samples
    of Pagie's function."""
    target: ColumnName = None
    """The name of the column to predict. The default is the last numeric column."""
    columns: tuple[str, ...] = ()
    """The names of the predictor columns. The default is all other numeric columns, except
    indices."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of the file. The other mark is read as a thousands separator."""
    date_order: Annotated[Literal["dmy", "mdy"] | None, AddedSetting(None)] = None
    """The order of the day and the month in a date such as 01/02/2024."""

    @field_validator("columns", mode="before")
    @classmethod
    def _list_columns(cls, names: Any) -> tuple[str, ...]:
        names = convert_array_to_list(names)
        return tuple(map(str, names if isinstance(names, list | tuple) else [names]))

    def load_table(self) -> RegressionTable:
        """Read `data`, and return the predictors and the target."""
        selection = _Selection(self, load_table(self._get_data(), self))
        vars(self)["_conversions"] = selection.conversions
        return selection.build_table()

    def load_predictors(self, data: Any, names: list[str]) -> pd.DataFrame:
        """Read predictors from other data, converted as `load_table` converts them.

        Parameters
        ----------
        data
            A file, a DataFrame or an array. Without headings, it has either the columns that
            the predictors come from, in order, or the layout of a headerless training table.
        names
            Columns of `RegressionTable.values`.

        Returns
        -------
        pandas.DataFrame
            Floats, with a row for each row of `data` and NaN for a missing cell. A DataFrame's
            index is kept.
        """
        if "_conversions" not in vars(self):
            self.load_table()
        conversions: dict[str, _Conversion] = vars(self)["_conversions"]
        # The other settings describe the layout of the training file only.
        settings = TableSettings(decimal=self.decimal, encoding=self.encoding, missing=self.missing)
        table = load_table(data, settings)
        source_names = list(dict.fromkeys(entry.source_name for entry in conversions.values()))
        is_positional = not table.has_header or table.headings == list(
            map(str, range(len(table.headings)))
        )
        is_positional = is_positional and not set(source_names[:-1]) <= set(table.names)
        if is_positional and len(table.names) != len(source_names) - 1:
            raise DataError(
                f"{table.source} has {len(table.names)} unnamed columns, expected "
                f"{len(source_names) - 1}: {_format_names(source_names[:-1])}."
            )
        predictors = {}
        for name in names:
            conversion = conversions[name]
            find_index = source_names.index if is_positional else table.find_column
            predictors[name] = _convert_column(
                table, find_index(conversion.source_name), conversion
            )
        index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(table))
        return pd.DataFrame(predictors, index=index)

    def _get_data(self) -> Any:
        if self.data is not None:
            return self.data
        points = np.random.default_rng(0).uniform(-5, 5, (2, 400))
        return {"x": points[0], "y": points[1], "pagie": (1 / (1 + points**-4)).sum(axis=0)}


def _read_levels(table: Table, index: int) -> pd.Series:
    """Return a text column with NaN for a missing cell. "None" is a common category."""
    markers = {marker for marker in MISSING_MARKERS if marker.lower() != "none"}
    texts = pd.Series(table.get_texts(index), dtype=object)
    return texts.mask(texts.isin(markers | set(table.settings.missing or ())))


def _encode_indicator(levels: pd.Series, level: str | None) -> Floats:
    return np.where(levels.isna(), np.nan, levels == level)


def _convert_column(table: Table, index: int, conversion: _Conversion) -> Floats:
    if conversion.cell_type is CellType.DATE:
        return table.read_dates(index, conversion.day_first)[0]
    if conversion.cell_type is CellType.TEXT:
        return _encode_indicator(_read_levels(table, index), conversion.level)
    return table.read_numbers(index)


def _format_names(names: list[str]) -> str:
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    surplus = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {surplus:,} more" if surplus > 0 else text


class _Selection:
    """Assigns a role to each column of a table, and converts those that are used."""

    def __init__(self, problem: TableProblem, table: Table) -> None:
        self.problem, self.table = problem, table
        self.columns: dict[str, Floats] = {}
        self.conversions: dict[str, _Conversion] = {}
        self.omitted_names: dict[str, list[str]] = defaultdict(list)
        self.remarks: list[str] = []
        if not len(table):
            raise DataError(f"{table.source} has no rows of data.")
        self.types = [table.classify_column(index) for index in range(len(table.names))]
        requested_indices = table.find_columns(problem.columns)
        target_index = self._choose_target()
        self.target_name = table.names[target_index]
        if target_index in requested_indices:
            raise SettingError(
                f"columns includes the target, {self.target_name!r}. Remove it, or set target."
            )
        self._add_values(target_index)
        self.has_target = np.isfinite(self.columns[self.target_name])
        for index in requested_indices:
            self._add_requested_column(index)
        if not requested_indices:
            self._add_default_columns(target_index)
        # The target comes last.
        self.columns[self.target_name] = self.columns.pop(self.target_name)
        self.conversions[self.target_name] = self.conversions.pop(self.target_name)
        if not 1 <= len(self.columns) - 1 <= _MAX_PREDICTORS:
            raise DataError(
                f"{table.source} gives {len(self.columns) - 1:,} predictors for the target "
                f"{self.target_name!r}. {self._describe_omissions()}Set columns to 1 to "
                f"{_MAX_PREDICTORS:,} of them."
            )

    def _choose_target(self) -> int:
        table = self.table
        if self.problem.target:
            return table.find_column(self.problem.target)
        for index in reversed(range(len(self.types))):
            if self.types[index] is CellType.NUMBER and not table.is_index_column(index):
                column = table.frame[index]
                if not table.has_header and 2 * column.count() < len(column):
                    raise DataError(
                        f"{table.source}, row {column.first_valid_index()!s} has more cells than "
                        "most rows. Set separator=space if tabs are repeated, or set target."
                    )
                return index
        raise DataError(
            f"{table.source} has no numeric column to predict among {format_value(table.names)}. "
            "If its columns were not split correctly, set separator."
        )

    def _add_values(self, index: int, numbers: Floats | None = None) -> None:
        name = self.table.names[index]
        if self.types[index] is not CellType.DATE:
            self.columns[name] = self.table.read_numbers(index) if numbers is None else numbers
            self.conversions[name] = _Conversion(name, CellType.NUMBER)
            if self.table.frame[index].dtype.kind == "m":
                self.remarks.append(f"{name} is in days.")
            elif str(self.table.frame[index].iloc[0]).endswith("%"):
                self.remarks.append(f"{name} is a fraction (5% is 0.05).")
            return
        day_first = None if self.problem.date_order is None else self.problem.date_order == "dmy"
        self.columns[name], day_first = self.table.read_dates(index, day_first)
        self.conversions[name] = _Conversion(name, CellType.DATE, day_first)
        self.remarks.append(f"{name} is in days since 1970-01-01.")

    def _try_numbers(self, index: int) -> Floats | None:
        """Return a column's numbers, or None if so many cells are text that it is a text column."""
        values, invalid_positions = self.table.parse_numbers(index)
        if len(invalid_positions) > max(_MAX_STRAY_COUNT, _MAX_STRAY_FRACTION * len(values)):
            return None
        if len(invalid_positions):
            error = self.table.create_cell_error(invalid_positions[0], index, "number")
            raise DataError(f"{error} The setting columns can leave the column out.")
        return values

    def _add_requested_column(self, index: int) -> None:
        table, name = self.table, self.table.names[index]
        is_mixed = self.types[index] is CellType.NUMBER and self._try_numbers(index) is None
        if self.types[index] is not CellType.TEXT and not is_mixed:
            self._add_values(index)
            return
        cells = _read_levels(table, index)
        levels = sorted(cells.dropna().unique())
        if len(levels) > _MAX_LEVELS or (is_mixed and 2 * len(levels) > len(cells)):
            if is_mixed:
                table.read_numbers(index)
            raise DataError(
                f"{table.source}: the text column {name!r} has {len(levels):,} distinct values, "
                f"but at most {_MAX_LEVELS} can become indicators. Remove it from columns."
            )
        for level in levels:
            indicator_name = f"{name}={level}"
            while indicator_name in table.names or indicator_name in self.columns:
                indicator_name += "_"
            self.columns[indicator_name] = _encode_indicator(cells, level)
            self.conversions[indicator_name] = _Conversion(name, CellType.TEXT, level=level)
        self.remarks.append(f"Each {name}=... is 1 in the rows with that value, and otherwise 0.")

    def _add_default_columns(self, target_index: int) -> None:
        table, date_indices = self.table, []
        for index, name in enumerate(table.names):
            if index == target_index:
                continue
            if self.types[index] is CellType.DATE:
                date_indices.append(index)
            elif self.types[index] is CellType.MISSING:
                self.omitted_names["empty"].append(name)
            elif self.types[index] is CellType.TEXT:
                self.omitted_names["text"].append(name)
            elif table.is_index_column(index):
                self.omitted_names["index"].append(name)
            elif (values := self._try_numbers(index)) is None:
                self.omitted_names["numbers mixed with text"].append(name)
            elif 2 * (np.isfinite(values) & self.has_target).sum() < self.has_target.sum():
                self.omitted_names["mostly missing"].append(name)
            else:
                self._add_values(index, values)
        if len(self.columns) == 1 and date_indices:
            self._add_values(date_indices.pop(0))
        for index in date_indices:
            self.omitted_names["date"].append(table.names[index])

    def _describe_omissions(self) -> str:
        groups = [f"{_format_names(names)} ({why})" for why, names in self.omitted_names.items()]
        return f"Left out unless named in columns: {'; '.join(groups)}. " if groups else ""

    def build_table(self) -> RegressionTable:
        """Return the complete rows, with the summary."""
        is_complete, incomplete_names = np.ones(len(self.table), bool), {}
        for name, values in self.columns.items():
            if not (is_finite := np.isfinite(values)).all():
                is_complete &= is_finite
                incomplete_names[self.conversions[name].source_name] = int((~is_finite).sum())
        used_count, columns = int(is_complete.sum()), self.columns
        summary = f"Used {used_count:,} of {len(is_complete):,} rows to predict {self.target_name} "
        summary += f"from {_format_names(list(columns)[:-1])}. "
        if incomplete_names:
            counts = _format_names(
                [f"{name} ({count:,})" for name, count in incomplete_names.items()]
            )
            if not used_count:
                raise DataError(
                    f"{self.table.source} has no complete row: values are missing in {counts}. "
                    "Set target and columns to columns that have values."
                )
            summary += f"Skipped the rows with a missing or infinite value in {counts}. "
            columns = {name: values[is_complete] for name, values in columns.items()}
        summary += self._describe_omissions() + " ".join([*self.remarks, *self.table.notes])
        return RegressionTable(pd.DataFrame(columns, copy=False), summary.strip())
