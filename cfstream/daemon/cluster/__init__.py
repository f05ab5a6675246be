"""Scale-out: workers in a consumer group, with their state in two compacted topics.

Each partition number is a shard with an engine of its own. Its owner saves it in transactions
that fence any earlier owner. The owner of shard 0 also sets the clock and publishes the sum.
"""

from cfstream.daemon.cluster.backend import ClusterBackend

__all__ = ["ClusterBackend"]
