"""The reader of users' data: text files, workbooks, DataFrames and arrays."""

from evosoc.io.tables.files import read_text
from evosoc.io.tables.loading import load_table
from evosoc.io.tables.settings import ColumnName, ColumnNames, TableSettings
from evosoc.io.tables.table import Table

__all__ = ["ColumnName", "ColumnNames", "Table", "TableSettings", "load_table", "read_text"]
