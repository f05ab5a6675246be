"""Comparing what an earlier release saved with what this one makes of it."""


def includes(actual, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(includes(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        return len(actual) == len(expected) and all(map(includes, actual, expected))
    return actual == expected
