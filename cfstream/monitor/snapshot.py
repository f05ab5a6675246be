"""Released pickles name this module."""

from cfstream.snapshot import *  # noqa: F403
