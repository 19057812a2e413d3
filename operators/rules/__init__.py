"""Classifier rules: a ternary condition of 0, 1 and the wildcard #, and an action."""

from evosoc.operators.rules.layout import WILDCARD, matches, parse, text

__all__ = ["WILDCARD", "matches", "parse", "text"]
