"""The exceptions that stand for a user's mistake."""


class CfstreamError(ValueError):
    """Bad input, settings or state. The message names the place, the cause and the remedy."""


class UndatedChangeError(CfstreamError):
    """The config differs from the saved state in a way that may be adopted, from now on."""
