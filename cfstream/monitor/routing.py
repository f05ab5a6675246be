"""Released pickles name this module."""

from cfstream.monitor.joining.case_kinds import Region

__all__ = ["Region"]
