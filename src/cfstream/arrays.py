"""Short names for the numpy array types that pass between layers."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Digests: TypeAlias = NDArray[np.uint64]
Ternary: TypeAlias = NDArray[np.int8]
"""0, 1, or −1 where the value is absent."""
