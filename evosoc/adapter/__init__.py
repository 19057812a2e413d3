"""Reads a DEAP toolbox, and adapts its functions to whole-population calls."""
