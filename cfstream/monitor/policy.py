"""Released pickles name this module."""

from cfstream.policy import Decision, Policy, Tier

__all__ = ["Decision", "Policy", "Tier"]
