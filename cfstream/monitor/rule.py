"""Released pickles name this module."""

from cfstream.monitor.setup.oriented_policy import OrientedPolicy

Rule = OrientedPolicy
