"""Forecasts: which exploration meets a target, what it costs, and when."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cfstream.planning.api import plan
    from cfstream.planning.results import Forecast, Plan

__all__ = ["Forecast", "Plan", "plan"]

_HOMES = {"Forecast": "results", "Plan": "results", "plan": "api"}


def __getattr__(name: str) -> Any:
    # Reading a config imports this package, and should not wait for the optimiser.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
