"""Selection operators.

A selection operator takes `(fitness, k, rng)` and returns the indices of `k` individuals. Larger
fitness is always better, since a run negates the objectives that it minimises.
"""
