"""Formatting of numbers and tables as plain text and LaTeX."""

import math

import numpy as np
import pandas as pd

_MAX_TEXT_ROWS = 40
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
    }
)


def format_number(value: object) -> str:
    """Return a table's value as short text. None and NaN give an empty string."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    if 1e4 <= abs(number) < 1e12:
        return f"{number:.0f}"
    return f"{number:.2g}" if abs(number) < 1e-2 else f"{number:.4g}"


def format_rows(table: pd.DataFrame) -> list[list[str]]:
    """Return the values of each row as text."""
    return [list(map(format_number, row)) for row in table.itertuples(index=False)]


def flag_numeric_columns(table: pd.DataFrame) -> list[bool]:
    """Return for each column whether it is numeric, and therefore aligned to the right."""
    return [dtype.kind in "iuf" for dtype in table.dtypes]


def format_latex_table(table: pd.DataFrame) -> str:
    """Return a LaTeX `tabular` environment for the booktabs package."""
    header, *rows = (
        " & ".join(text.translate(_LATEX_ESCAPES) for text in row) + r" \\"
        for row in [list(map(str, table.columns)), *format_rows(table)]
    )
    alignments = "".join("r" if is_numeric else "l" for is_numeric in flag_numeric_columns(table))
    lines = [
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def format_text_table(table: pd.DataFrame) -> str:
    """Return the first rows of a table in aligned columns, and the count of any others."""
    rows = [list(map(str, table.columns)), *format_rows(table.head(_MAX_TEXT_ROWS))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    numeric_flags = flag_numeric_columns(table)
    lines = [
        "  ".join(
            text.rjust(width) if is_numeric else text.ljust(width)
            for text, width, is_numeric in zip(row, widths, numeric_flags, strict=True)
        ).rstrip()
        for row in rows
    ]
    if len(table) > _MAX_TEXT_ROWS:
        lines.append(f"... and {len(table) - _MAX_TEXT_ROWS:,} more rows")
    return "\n".join(lines)
