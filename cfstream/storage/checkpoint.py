"""The checkpoint file, whose replacement is the one step that commits a state."""

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Final

import msgspec
from xxhash import xxh3_64_intdigest

from cfstream.errors import CfstreamError
from cfstream.monitor.engine import Engine, MonitorSpec
from cfstream.storage.case_log import CaseLog
from cfstream.storage.frames import DamagedStateError, frame, read_frames, replace_file

FORMAT_VERSION: Final = 2
"""Of the whole directory."""

_NAME: Final = "checkpoint"
_MAGIC: Final = b"cfstream"
_PREFIX: Final = struct.Struct("<8sI")


class Checkpoint(msgspec.Struct, frozen=True):
    engine: bytes
    specs: int
    """A digest of the monitors' settings and baselines."""
    policies: dict[str, int]
    cases: CaseLog
    positions: dict[str, dict[str, int | str]]
    journal: int
    """How many of the journal's entries the counts include."""
    id_key: str = ""
    """The fingerprint of the key under which ids are digested, if there is one."""

    def has_other_policy(self, specs: Sequence[MonitorSpec]) -> bool:
        """Whether a monitor's undated policy has changed since."""
        return any(self.policies.get(name, new) != new for name, new in policies_of(specs).items())


def digest_of(specs: Sequence[MonitorSpec]) -> int:
    """A release with a new setting gets another digest, which only makes it load every case."""
    return xxh3_64_intdigest(
        msgspec.json.encode([(one.settings, one.fingerprint) for one in specs])
    )


def policies_of(specs: Sequence[MonitorSpec]) -> dict[str, int]:
    """A digest of each monitor's undated policy."""
    digests = {}
    for settings in (spec.settings for spec in specs):
        tiers = [(tier.limit, tier.epsilon, *tier.by_amount) for tier in settings.tiers]
        cap = () if settings.max_exposure is None else (settings.max_exposure,)
        policy = settings.threshold, settings.epsilon, settings.explore_limit, tiers, *cap
        digests[settings.name] = xxh3_64_intdigest(msgspec.msgpack.encode(policy))
    return digests


def write_checkpoint(directory: Path, checkpoint: Checkpoint) -> None:
    replace_file(directory / _NAME, _PREFIX.pack(_MAGIC, FORMAT_VERSION) + frame(checkpoint))


def has_checkpoint(directory: Path) -> bool:
    return (directory / _NAME).exists()


def read_checkpoint(directory: Path) -> Checkpoint | None:
    """None where no state has been saved yet."""
    path = directory / _NAME
    try:
        file = path.open("rb")
    except FileNotFoundError:
        # The first checkpoint is written before any of these.
        if any(directory.glob("cases-*.log")) or any(directory.glob("journal-*.log")):
            raise DamagedStateError(directory, f"the file {_NAME} is missing") from None
        return None
    with file:
        prefix = file.read(_PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
            raise DamagedStateError(path, "it does not begin like a checkpoint")
        _, version = _PREFIX.unpack(prefix)
        if version > FORMAT_VERSION:
            raise CfstreamError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Nothing was changed. Upgrade cfstream, or restore a backup"
            )
        for checkpoint in read_frames(file, Checkpoint):
            return checkpoint
    raise DamagedStateError(path, "it is cut short")


def read_engine(directory: Path, specs: Sequence[MonitorSpec]) -> Engine:
    """The last checkpoint as a reload with these specs would leave it. A daemon may be running.

    The engine is only to be read: its open cases are loaded only if the specs have changed.
    """
    checkpoint = read_checkpoint(directory)
    if checkpoint is None:
        raise CfstreamError(f"{directory} holds no saved state yet: `cfstream run` writes it")
    if checkpoint.specs == digest_of(specs):
        return Engine.restore(specs, checkpoint.engine, cases=None)
    try:
        return Engine.restore(
            specs, checkpoint.engine, checkpoint.cases.read(directory), adopt=True
        )
    except (DamagedStateError, FileNotFoundError):
        if read_checkpoint(directory) == checkpoint:
            raise
        # The daemon compacted the log between our two reads.
        return read_engine(directory, specs)
