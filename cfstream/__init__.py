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
_HOMES = {
    "CfstreamError": "errors",
    "CohortReport": "monitor.cohorts.records",
    "Decision": "policy",
    "Monitor": "api",
    "MonitorReport": "snapshot",
    "Policy": "policy",
    "Snapshot": "snapshot",
    "Tier": "policy",
    "cohorts": "api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
