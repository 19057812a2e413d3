"""Permutations of any hashable labels."""
