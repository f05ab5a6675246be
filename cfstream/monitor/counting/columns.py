"""Masks over the columns of region and kind, for counting cases by what they are."""

import numpy as np

from cfstream.monitor.counting.time_blocks import COLUMNS
from cfstream.monitor.joining import case_kinds

_ALL = np.arange(COLUMNS)

REGION = _ALL >> case_kinds.KIND_BITS
KIND = _ALL & ((1 << case_kinds.KIND_BITS) - 1)
ROLE = (KIND & case_kinds.ROLE_MASK) >> case_kinds.ROLE_SHIFT
LABEL = KIND & case_kinds.LABEL_MASK
HAS_LABEL = LABEL != case_kinds.UNKNOWN
FAIR = (KIND & case_kinds.FAIR) != 0
MATURE = (KIND & case_kinds.IMMATURE) == 0
DISCLOSED = REGION == case_kinds.Region.DISCLOSED
EXPLORATION = REGION == case_kinds.Region.EXPLORATION
