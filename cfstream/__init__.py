"""Error bounds for a production classifier whose labels are censored.

The public names are those in `__all__` here and in `cfstream.bounds`, `cfstream.planning` and
`cfstream.river`. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cfstream.api import Monitor, cohorts
    from cfstream.errors import CfstreamError
    from cfstream.monitor.cohorts.records import CohortReport
    from cfstream.policy import Decision, Policy, Tier
    from cfstream.snapshot import MonitorReport, Snapshot

__all__ = [
    "CfstreamError",
    "CohortReport",
    "Decision",
    "Monitor",
    "MonitorReport",
    "Policy",
    "Snapshot",
    "Tier",
    "cohorts",
]

# Imported on first use, so that the command line starts quickly and the serving side stays light.
_HOMES = ("errors", "policy", "snapshot", "monitor.cohorts.records", "api")  # The lightest first.


def __getattr__(name: str) -> object:
    for home in _HOMES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"{__name__}.{home}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
