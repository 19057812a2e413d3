"""The base of algorithms that compute real vectors without the toolbox's operators."""

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.user_hooks import validate_bounds_are_known
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext
from evosoc.core.population import REALS, infer_representation


class ContinuousOptimizer(Algorithm):
    """An algorithm on real vectors. By default each parent has one child, and both compete."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require real-valued genomes with known bounds, or known to have none."""
        name, template = type(self).__name__, context.genome_template
        if template is None or infer_representation(template) not in REALS:
            actual = "objects" if template is None else f"dtype {template.dtype}"
            raise IncompatibleError(
                f"{name} requires genomes that are vectors of floats with no other attributes, "
                f"got {actual}. Register operators.random_reals as 'population', or set "
                "algorithm='simple'."
            )
        validate_bounds_are_known(name, context)
        context.check_memory(size + self.get_offspring_counts(size, context)[1])

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return all the parents, and one child for each."""
        return size, size
