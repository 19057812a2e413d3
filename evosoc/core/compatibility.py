"""The error by which an operator or an algorithm declines a problem."""

from evosoc.errors import SettingError


class IncompatibleError(SettingError):
    """An operator or an algorithm does not support the genomes, fitness or population size.

    The lab omits a choice from its menus if setting up a run with it raises this error. Any other
    error is a defect, and is reported.
    """
