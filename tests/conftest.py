import signal

import cloudpickle
import matplotlib
import numpy as np
import pytest
from hypothesis import settings

from evosoc.core import registry

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture
def send_test_module_by_value(request):
    """Workers cannot import a test module, so its functions must travel whole."""
    cloudpickle.register_pickle_by_value(request.module)
    yield
    cloudpickle.unregister_pickle_by_value(request.module)


@pytest.fixture
def restore_registry():
    """Remove the names that a test registers."""
    categories = ("operator", "algorithm", "problem")
    previous_names = {category: set(registry.get_registered(category)) for category in categories}
    yield
    for category in categories:
        for name in registry.get_registered(category).keys() - previous_names[category]:
            registry.unregister(category, name)
