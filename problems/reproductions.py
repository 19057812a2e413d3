"""The registry of published experiments, and `reproduce`."""

from evosoc.errors import SettingError, look_up
from evosoc.problems.altruism.claims import ALTRUISM
from evosoc.problems.budgeting.claims import BUDGETING
from evosoc.problems.classifiers.claims import MULTIPLEXER, WOODS
from evosoc.problems.crowd.claims import CROWD
from evosoc.problems.digits.claims import DIGITS
from evosoc.problems.dilemma.claims import AXELROD, AXELROD_1987
from evosoc.problems.lexicon.claims import LEXICON
from evosoc.problems.lomborg.claims import LOMBORG
from evosoc.problems.markets.claims import COBWEB, COURNOT
from evosoc.problems.onemax.claims import TYPICAL_GA
from evosoc.problems.sequence.claims import FOGEL
from evosoc.problems.trap.claims import GA_DESIGN
from evosoc.problems.tsp.claims import DELIVERY_VAN
from evosoc.problems.utility.claims import UTILITY
from evosoc.problems.xor.claims import NETWORK_DESIGN
from evosoc.studies.execution.runner import OutputPath, StudyOptions, Workers
from evosoc.studies.reproduction import Reproduction

REPRODUCTIONS = {
    spec.name: spec
    for spec in (
        AXELROD,
        AXELROD_1987,
        TYPICAL_GA,
        GA_DESIGN,
        DELIVERY_VAN,
        UTILITY,
        BUDGETING,
        COURNOT,
        COBWEB,
        DIGITS,
        NETWORK_DESIGN,
        LEXICON,
        ALTRUISM,
        CROWD,
        FOGEL,
        WOODS,
        MULTIPLEXER,
        LOMBORG,
    )
}


def reproduce(
    name: str,
    *,
    runs: int | None = None,
    seed: int | None = None,
    workers: Workers = None,
    out: OutputPath = None,
    progress: bool | None = None,
) -> Reproduction:
    """Run a published experiment many times, and test each of its claims.

    Parameters
    ----------
    name
        The experiment, such as "axelrod". `evosoc list` prints all the names.
    runs
        The number of runs of each condition. The default is enough for stable verdicts.
    seed, workers, out, progress
        As for `evosoc.compare`.

    Returns
    -------
    Reproduction
        A study whose `claims` hold each claim's measurement and its verdict: "reproduced",
        "partly" or "not reproduced".

    Examples
    --------
    >>> study = evosoc.reproduce("axelrod", runs=5, seed=1)
    >>> len(study.runs), len(study.claims)
    (5, 5)
    """
    spec = look_up("reproduction", name, REPRODUCTIONS)
    if runs is not None and runs < 1:
        raise SettingError(f"runs must be at least 1, got {runs=}.")
    replicates = spec.runs if runs is None else runs
    return spec.reproduce(
        StudyOptions(replicates=replicates, seed=seed, workers=workers, out=out, progress=progress)
    )
