"""Array type aliases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Genomes = NDArray[Any]
"""An array whose first axis is individuals."""
Floats = NDArray[np.float64]
"""An array of real numbers."""
Indices = NDArray[np.intp]
"""An array of indices."""
