"""A loaded table, whose columns are converted when a reader asks for them."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
lazy import pandas as pd

from evosoc.errors import DataError, create_unknown_name_error, format_value
from evosoc.io.tables import cells
from evosoc.io.tables.cells import CellType
from evosoc.io.tables.settings import TableSettings
from evosoc.numerics.types import Floats, Genomes

# A dataclass evaluates its annotations, which would import pandas. An alias is evaluated lazily.
type DataFrame = pd.DataFrame
type _ColumnReader = Callable[[int], pd.Series]

DECIMAL_MARKS = {"point": ".", "comma": ","}
"""The mark for each value of the setting `decimal`."""
_SAMPLE_SIZE = 500
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_INDEX_NAME = re.compile(r"unnamed: ?\d+(\.\d+)?|row[ ._]?(names?|number|num|id)|\.\.\.1", re.I)
_COUNTER_NAME = re.compile(
    r"index|level_0|row|obs|#|(s|sl|sr|serial)?[ .]*(no|nr)\.?|instant", re.I
)


def split_words(name: str) -> list[str]:
    """Return the lowercase words of a column name in snake case, camel case or plain text."""
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def sanitize_text(text: str) -> str:
    """Replace the control characters, which would act on a terminal, with spaces."""
    return _CONTROL_CHARACTERS.sub(" ", text).strip()


@dataclass(eq=False)
class Table:
    """The data rows of a file, a DataFrame or an array. Columns are addressed by index.

    Attributes
    ----------
    source
        The table's name in messages.
    headings
        Each column's heading, which is empty if it has none.
    frame
        The cells. Its index holds the row numbers for messages.
    settings
        The user's settings.
    notes
        Sentences about the rows and sheets that were not read as data.
    title_rows
        The non-blank rows above the header.
    delimiter
        A text file's delimiter.
    decimal_mark
        The decimal mark of the file's first rows, if they determine one.
    reread_column
        Returns a column as it is spelled in the file, if `frame` may hold it as numbers.
    """

    source: str
    headings: list[str]
    frame: DataFrame
    settings: TableSettings
    notes: list[str] = field(default_factory=list)
    title_rows: list[list[str]] = field(default_factory=list)
    delimiter: str | None = None
    decimal_mark: str | None = None
    reread_column: _ColumnReader | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def has_header(self) -> bool:
        """Whether any column has a heading."""
        return any(self.headings)

    @functools.cached_property
    def names(self) -> list[str]:
        """A distinct name for each column: its heading, or x1, x2 and so on."""
        names: dict[str, None] = {}
        headings, counts = set(self.headings), Counter[str]()
        for index, heading in enumerate(self.headings):
            name = base = heading or f"x{index + 1}"
            while name in names or (name != heading and name in headings):
                counts[base] += 1
                name = f"{base}_{counts[base] + 1}"
            names[name] = None
        return list(names)

    def find_column(self, name: str) -> int:
        """Return the index of a column. An exact name wins over one in other case or spacing."""
        index = self._match_column(name)
        if index is None:
            raise create_unknown_name_error(f"column of {self.source}:", name, self.names[:200])
        return index

    def find_columns(self, names: Sequence[str]) -> list[int]:
        """Return the distinct indices of columns, rejoining names that were split at commas."""
        indices, start = [], 0
        while start < len(names):
            ends = range(start + 1, min(start + 8, len(names)) + 1)
            matches = ((end, self._match_column(",".join(names[start:end]))) for end in ends)
            end, index = next((match for match in matches if match[1] is not None), (0, None))
            indices.append(self.find_column(names[start]) if index is None else index)
            start = end
        return list(dict.fromkeys(indices))

    def _match_column(self, name: str) -> int | None:
        def normalize(text: str) -> str:
            return re.sub(r"[\s_-]+", "", text).casefold()

        if name in self.names:
            return self.names.index(name)
        spellings = list(map(normalize, self.names))
        return spellings.index(normalize(name)) if normalize(name) in spellings else None

    def locate_cell(self, position: int, index: int) -> str:
        """Name the cell in the data row at `position` and the column `index`, for a message."""
        return f"{self.source}, row {self.frame.index[position]}, column {self.names[index]!r}"

    def get_texts(self, index: int) -> list[str]:
        """Return a column as it is spelled, with "" for an empty cell."""
        column = self.frame[index]
        if self.reread_column is not None:
            column = self.reread_column(index).reindex(self.frame.index)
        return ["" if pd.isna(cell) else sanitize_text(str(cell)) for cell in column.tolist()]

    @functools.cached_property
    def _missing_markers(self) -> frozenset[str]:
        return cells.MISSING_MARKERS | set(self.settings.missing or ())

    def _clean_cell(self, cell: object) -> str:
        text = str(cell).strip()
        # Eurostat has a backslash in its corner heading, and appends flags to its values.
        if "\\" in self.headings[0]:
            text = re.sub(r"(?<=[\d:]) [a-z@]{1,3}$", "", text, flags=re.IGNORECASE)
        return "" if text in self._missing_markers else text

    def _factorize(self, index: int) -> tuple[Genomes, list[str], Floats]:
        """Return each row's code, and for each code its text or else its number.

        The last code stands for a missing cell.
        """
        codes, distinct = pd.factorize(self.frame[index])
        texts, numbers = [""] * (len(distinct) + 1), np.full(len(distinct) + 1, np.nan)
        for code, cell in enumerate(distinct.tolist()):
            if isinstance(cell, int | float | np.number):
                numbers[code] = cell
            else:
                texts[code] = self._clean_cell(cell)
        return codes, texts, numbers

    def classify_column(self, index: int) -> CellType:
        """Return the type of most cells in a sample from all parts of a column."""
        column = self.frame[index]
        if column.dtype.kind in "biufmM":
            if column.dtype.kind in "fmM" and not column.iloc[:9].count() and not column.count():
                return CellType.MISSING
            return CellType.DATE if column.dtype.kind == "M" else CellType.NUMBER
        sample = column.iloc[:: len(column) // _SAMPLE_SIZE + 1].dropna()
        if 10 * len(sample) < min(len(column), _SAMPLE_SIZE):
            sample = column.dropna().iloc[:_SAMPLE_SIZE]
        types = [cells.classify_cell(self._clean_cell(cell)) for cell in sample.tolist()]
        most_common = max((CellType.NUMBER, CellType.DATE, CellType.TEXT), key=types.count)
        return most_common if most_common in types else CellType.MISSING

    def is_index_column(self, index: int) -> bool:
        """Return whether a numeric column identifies the rows and measures nothing."""
        heading = self.headings[index]
        if (self.has_header and not heading) or _INDEX_NAME.fullmatch(heading):
            return True
        is_id = split_words(heading)[-1:] == ["id"] or (index == 0 and heading == "#")
        if not is_id and not _COUNTER_NAME.fullmatch(heading):
            return False
        values = self.parse_numbers(index)[0]
        if (values[np.isfinite(values)] % 1).any():
            return False
        return (
            is_id
            or bool((np.diff(values) > 0).all())
            or (index == 0 and heading.lower() == "index" and pd.Index(values).is_unique)
        )

    def parse_numbers(self, index: int, allow_grouping: bool = True) -> tuple[Floats, Genomes]:
        """Convert a column to floats.

        Parameters
        ----------
        index
            The column.
        allow_grouping
            False for values that are never in the thousands, such as degrees.

        Returns
        -------
        values : numpy.ndarray
            NaN for a cell that is missing or is no number. Infinities are kept.
        invalid_positions : numpy.ndarray
            The positions of the cells that are neither missing nor numbers.
        """
        column, invalid_positions = self.frame[index], np.empty(0, np.intp)
        if column.dtype.kind == "m":
            column = column.dt.total_seconds() / 86_400
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
        elif (plain_values := self._parse_plain_column(index)) is not None:
            values = plain_values
        else:
            codes, texts, numbers = self._factorize(index)
            has_text = np.array(list(map(bool, texts)))
            mark = self._choose_decimal_mark(index, codes, texts, allow_grouping)
            numbers[has_text] = cells.parse_numbers(filter(None, texts), mark)
            values = numbers[codes]
            invalid_positions = np.flatnonzero((has_text & np.isnan(numbers))[codes])
        if self.settings.missing:
            sentinels = cells.parse_numbers(self.settings.missing, ".")
            values = np.where(np.isin(values, sentinels), np.nan, values)
        return values, invalid_positions

    def _parse_plain_column(self, index: int) -> Floats | None:
        """Convert a long column in bulk, if its first cells determine the decimal mark."""
        column = self.frame[index]
        if len(column) <= _SAMPLE_SIZE or not pd.api.types.is_string_dtype(column.dtype):
            return None
        objects = np.asarray(column.array, object)
        if pd.api.types.infer_dtype(objects, skipna=False) != "string":
            objects = column.to_numpy(object, na_value="")
            if pd.api.types.infer_dtype(objects) != "string":
                return None
        texts = objects.tolist()
        counts, _ = cells.count_decimal_marks(texts[:_SAMPLE_SIZE])
        mark = DECIMAL_MARKS.get(self.settings.decimal or "") or next(iter(counts), None)
        return None if mark is None else cells.parse_plain_numbers(texts, mark)

    def read_numbers(self, index: int, allow_grouping: bool = True) -> Floats:
        """Convert a column as `parse_numbers` does, and reject a cell that is no number."""
        values, invalid_positions = self.parse_numbers(index, allow_grouping)
        if len(invalid_positions):
            raise self.create_cell_error(invalid_positions[0], index, "number")
        return values

    def read_finite_numbers(self, index: int) -> Floats:
        """Convert a column in which every cell must be a finite number."""
        values = self.read_numbers(index)
        if not np.isfinite(values).all():
            position = int(np.isfinite(values).argmin())
            state = "empty" if np.isnan(values[position]) else "infinite"
            raise DataError(f"{self.locate_cell(position, index)} is {state}. Give it a number.")
        return values

    def create_cell_error(self, position: int, index: int, expected: str) -> DataError:
        """Return the error for a cell that is not of the `expected` type."""
        cell = format_value(str(self.frame[index].iloc[position]).strip())
        return DataError(
            f"{self.locate_cell(position, index)} holds {cell}, which is not a {expected}. "
            f"Correct it, or set missing={cell} if it marks a missing value."
        )

    def _choose_decimal_mark(
        self, index: int, codes: Genomes, texts: list[str], allow_grouping: bool
    ) -> str:
        if self.settings.decimal:
            return DECIMAL_MARKS[self.settings.decimal]
        counts, ambiguous_cells = cells.count_decimal_marks(texts[:_SAMPLE_SIZE])
        if not counts:
            counts, ambiguous_cells = cells.count_decimal_marks(texts)
        if counts:
            return counts.most_common(1)[0][0]
        if not ambiguous_cells:
            return "."
        mark, other_mark = ",." if "," in ambiguous_cells[0] else ".,"
        if not allow_grouping:
            return mark
        if file_mark := self.decimal_mark or self._decimal_mark_of_all_columns:
            return file_mark
        if mark == "." and self.delimiter != ";":
            return mark
        # Beside 950, a decimal 1,050 would be written 1,05, or the 950 would be 950,000.
        digit_counts = {len(text) for text in texts if text.isdecimal()}
        if digit_counts and max(digit_counts) <= 3:
            has_trailing_zero = any(cell.endswith("0") for cell in ambiguous_cells)
            if has_trailing_zero or (3 in digit_counts and self.delimiter == ","):
                return other_mark
        position = int((codes == texts.index(ambiguous_cells[0])).argmax())
        raise DataError(
            f"{self.locate_cell(position, index)} holds {ambiguous_cells[0]}, in which {mark!r} "
            "may mark decimals or group thousands. Set decimal=point or decimal=comma to name the "
            "decimal mark."
        )

    @functools.cached_property
    def _decimal_mark_of_all_columns(self) -> str | None:
        counts: Counter[str] = Counter()
        for index in range(len(self.headings)):
            is_parsed = self.frame[index].dtype.kind in "biuf"
            if not is_parsed and self.classify_column(index) is CellType.NUMBER:
                counts += cells.count_decimal_marks(self._factorize(index)[1])[0]
        return counts.most_common(1)[0][0] if counts else None

    def read_dates(self, index: int, day_first: bool | None) -> tuple[Floats, bool | None]:
        """Convert a column of dates.

        Parameters
        ----------
        index
            The column.
        day_first
            Whether 01/02/2024 is in February. With None, the other cells must determine it.

        Returns
        -------
        days : numpy.ndarray
            Days since 1970-01-01 UTC, with NaN for a missing cell.
        day_first : bool or None
            The order that was given or detected.
        """
        if self.frame[index].dtype.kind == "M":
            return cells.count_days(self.frame[index]), day_first
        column = self.frame[index]
        if (
            len(column)
            and column.dtype == object
            and re.match(r"\d{4}-\d\d-\d\d", str(column.iloc[0]))
        ):
            dates = pd.to_datetime(column, format="ISO8601", errors="coerce", utc=True)
            if dates.count() == column.count():
                return cells.count_days(dates), day_first
        codes, texts, numbers = self._factorize(index)
        if day_first is None:
            day_first, ambiguous_cell = cells.detect_day_first(texts)
            if ambiguous_cell is not None:
                position = int((codes == texts.index(ambiguous_cell)).argmax())
                raise DataError(
                    f"{self.locate_cell(position, index)} holds {ambiguous_cell}, which may start "
                    "with the day or the month. Set date_order=dmy or date_order=mdy."
                )
        days = cells.parse_dates(pd.Series(texts, dtype=str), bool(day_first))
        is_filled = np.array(list(map(bool, texts))) | ~np.isnan(numbers)
        is_invalid = (is_filled & np.isnan(days))[codes]
        if is_invalid.any():
            raise self.create_cell_error(int(is_invalid.argmax()), index, "date")
        return days[codes], day_first
