"""The mathematics of the analyses, on NumPy arrays. Nothing here reads data or prints.

Only scipy.special is used: importing scipy.stats would take longer than most commands do.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
