"""The three kinds of monitor, and what follows from being one."""

from typing import Final, NamedTuple


class MonitorKind(NamedTuple):
    name: str
    has_bands: bool = False
    """Each label has one score distribution that we can bound."""
    is_self_selected: bool = False
    """People choose whether to report an outcome, and the coin picks audits among all cases."""


CENSORED: Final = MonitorKind("censored", has_bands=True)
RETRAINED: Final = MonitorKind("retrained")
SELF_SELECTED: Final = MonitorKind("self-selected", is_self_selected=True)
