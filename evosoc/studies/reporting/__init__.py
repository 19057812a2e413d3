"""Presentation of a study: verdicts, notes, tables, figures and reports."""
