"""Kafka as a source of events and a destination for snapshots. Its clients load on first use."""
