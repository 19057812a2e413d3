"""Learning classifier systems: the bucket brigade, ZCS and XCS."""

from evosoc.algorithms.lcs.systems import XCS, ZCS, BucketBrigade, ClassifierSystem, Environment

__all__ = ["XCS", "ZCS", "BucketBrigade", "ClassifierSystem", "Environment"]
