"""The settings that resolve what a data file leaves ambiguous."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from evosoc.core.settings import AddedSetting, NonNegativeInt, Settings, convert_array_to_list


def _join_name(value: Any) -> str | None:
    """Restore a name that `--set` has converted to a number or split at its commas."""
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return None if value is None else str(value)


def _list_names(value: Any) -> tuple[str, ...] | None:
    value = convert_array_to_list(value)
    if value is None:
        return None
    return tuple(map(str, value if isinstance(value, list | tuple) else [value]))


ColumnName = Annotated[str | None, BeforeValidator(_join_name)]
"""A setting that names one column, sheet or row."""
ColumnNames = Annotated[tuple[str, ...] | None, BeforeValidator(_list_names)]
"""A setting that takes one text or several."""


class TableSettings(Settings):
    """The settings of every problem that reads a table. Each is detected by default."""

    decimal: Annotated[Literal["point", "comma"] | None, AddedSetting(None)] = None
    """The file's decimal mark. The other mark groups digits."""
    header_row: Annotated[NonNegativeInt | None, AddedSetting(None)] = None
    """The row of the file that names the columns, counted from 1, or 0 if there is none."""
    separator: Annotated[
        Literal["comma", "semicolon", "tab", "bar", "space"] | None, AddedSetting(None)
    ] = None
    """What separates the file's columns."""
    encoding: Annotated[str | None, AddedSetting(None)] = None
    """The file's text encoding, such as cp1250, if it is not UTF-8, UTF-16 or Windows-1252."""
    sheet: Annotated[ColumnName, AddedSetting(None)] = None
    """The name of a workbook's sheet. By default, the first visible one that has a table."""
    missing: Annotated[ColumnNames, AddedSetting(None)] = None
    """Further cell values that mean a missing number, such as -999."""
