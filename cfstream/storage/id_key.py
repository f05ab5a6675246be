"""Keyed digests of ids, which nobody can match to an id without the key."""

import hashlib
from dataclasses import replace
from typing import Final

import numpy as np

from cfstream.errors import CfstreamError
from cfstream.events.batch import NO_ID, Batch

_SHORTEST: Final = 16


class IdKey:
    """Without a secret it changes nothing. Saved state depends on what it computes."""

    def __init__(self, secret: str | None = None) -> None:
        self.fingerprint = ""
        self._keyed = None
        if secret is None:
            return
        if len(secret) < _SHORTEST:
            raise CfstreamError(
                f"the id key must have at least {_SHORTEST} characters: "
                "`openssl rand -hex 32` makes one"
            )
        key = hashlib.blake2b(secret.encode(errors="surrogateescape")).digest()
        self._keyed = hashlib.blake2b(key=key, digest_size=8, person=b"cfstream.id")
        self.fingerprint = hashlib.blake2b(key=key, digest_size=8).hexdigest()

    def apply(self, batch: Batch) -> Batch:
        if self._keyed is None:
            return batch
        named = batch.digest != NO_ID
        plain, keyed = batch.digest[named].astype("<u8").tobytes(), bytearray()
        for start in range(0, len(plain), 8):
            hasher = self._keyed.copy()
            hasher.update(plain[start : start + 8])
            keyed += hasher.digest()
        digests = np.zeros(len(batch), np.uint64)
        digests[named] = np.maximum(np.frombuffer(keyed, "<u8"), np.uint64(1))
        return replace(batch, digest=digests)

    def require(self, saved: str, afresh: str = "an empty directory") -> None:
        """Under another key, no outcome would find its decision and no repeat would be seen."""
        if saved == self.fingerprint:
            return
        raise CfstreamError(
            "the state was saved with an id key that the config does not give. Nothing was "
            "changed. Give that key in id_key_file or id_key_env"
            if saved
            else "the state was saved without an id key, and only new state can have one. Nothing "
            f"was changed. Remove the key from the config, or start with {afresh}"
        )
