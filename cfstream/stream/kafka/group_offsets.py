"""A copy of the checkpoint's offsets in the consumer group, for the tools that watch lag."""

from collections.abc import Mapping

from cfstream.errors import CfstreamError
from cfstream.stream.kafka.admin import Admin
from cfstream.stream.kafka.records import Partition, UnavailableError
from cfstream.stream.kafka.retry import Retry
from cfstream.stream.kafka.settings import KafkaSourceSettings


class GroupOffsets:
    """Nothing depends on the copy, so a fault here is logged and never stops the reading."""

    def __init__(self, settings: KafkaSourceSettings) -> None:
        self.pending: Mapping[Partition, int] = {}
        self._settings = settings
        self._admin: Admin | None = None
        self._retry = Retry(f"committing offsets to group {settings.group_id}")

    def flush(self) -> None:
        if not self.pending or not self._retry.wait(0):
            return
        try:
            self._admin = self._admin or Admin(self._settings.brokers)
            self._admin.commit(self._settings.group_id, self.pending)
        except (UnavailableError, CfstreamError) as error:
            # A new client also looks for the group's coordinator anew.
            self.close()
            self._retry.failed(error)
        else:
            self.pending = {}
            self._retry.succeeded()

    def close(self) -> None:
        admin, self._admin = self._admin, None
        if admin is not None:
            admin.close()
