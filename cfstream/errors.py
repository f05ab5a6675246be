"""The exceptions that stand for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager


class CfstreamError(ValueError):
    """Bad input, settings or state. The message names the place, the cause and the remedy."""


class UndatedChangeError(CfstreamError):
    """The config differs from the saved state in a way that may be adopted, from now on."""


@contextmanager
def placed(place: object) -> Iterator[None]:
    """Say where a failure comes from."""
    try:
        yield
    except CfstreamError as error:
        kind = UndatedChangeError if isinstance(error, UndatedChangeError) else CfstreamError
        raise kind(f"{place}: {error}") from None
    except OSError as error:
        is_said = str(place).endswith(str(error.filename or ""))
        file = "" if is_said else f"{error.filename}: "
        raise CfstreamError(f"{place}: {file}{error.strerror or error}") from None
