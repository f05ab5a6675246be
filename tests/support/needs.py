"""What to do when a test's real part is not on this machine."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def unavailable(reason):
    """Skip on a developer's machine; in CI a missing part is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    return unavailable(f"{names[0]} is not installed")


def adult_folder():
    """The Adult data is not part of the project, so its absence skips even in CI."""
    folder = Path(os.environ.get("CFSTREAM_ADULT", ROOT.parent / "shared" / "data" / "adult"))
    if not (folder / "scored.csv").exists():
        pytest.skip("the Adult data is absent: set CFSTREAM_ADULT to its folder")
    return folder
