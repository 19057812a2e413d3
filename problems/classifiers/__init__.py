"""Tasks for learning classifier systems."""

from evosoc.problems.classifiers.gym import Gym
from evosoc.problems.classifiers.multiplexer import Multiplexer
from evosoc.problems.classifiers.signpost import Signpost
from evosoc.problems.classifiers.woods import Woods

__all__ = ["Gym", "Multiplexer", "Signpost", "Woods"]
