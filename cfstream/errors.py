"""The one exception that stands for a user's mistake."""


class CfstreamError(ValueError):
    """Bad input, settings or state. The message names the place, the cause and the remedy."""
