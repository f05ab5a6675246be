"""Reading a secret from the environment variable or the file that the config names."""

import os
from pathlib import Path

from cfstream.errors import CfstreamError
from cfstream.stream.small_files import decode_text


def read_secret(
    key: str, variable: str | None, file: Path | None, keep_spaces: bool = False
) -> str | None:
    """Afresh at each call, so that it can be rotated. A file's last line ends are left out."""
    if variable is not None:
        secret = os.environ.get(variable, "")
        # The name stays out of the message, in case it is the secret itself.
        if_empty = f"the environment variable that {key}_env names is not set"
    elif file is not None:
        try:
            secret = decode_text(file).rstrip("\r\n")
        except CfstreamError as error:
            raise CfstreamError(f"{key}_file {error}") from None
        if_empty = f"{key}_file {file} is empty"
    else:
        return None
    if not (secret := secret if keep_spaces else secret.strip()):
        raise CfstreamError(if_empty)
    return secret
