"""Masks over the columns of region and kind, for counting cases by what they are."""

import numpy as np

from cfstream.monitor import routing
from cfstream.monitor.trail import COLUMNS

_ALL = np.arange(COLUMNS)

REGION = _ALL >> routing.KIND_BITS
KIND = _ALL & ((1 << routing.KIND_BITS) - 1)
ROLE = (KIND & routing.ROLE_MASK) >> routing.ROLE_SHIFT
LABEL = KIND & routing.LABEL_MASK
HAS_LABEL = LABEL != routing.UNKNOWN
FAIR = (KIND & routing.FAIR) != 0
MATURE = (KIND & routing.IMMATURE) == 0
DISCLOSED = REGION == routing.Region.DISCLOSED
EXPLORATION = REGION == routing.Region.EXPLORATION
