"""Running an example as a user would."""

import subprocess
import sys

from tests.support.needs import ROOT


def run_example(name, *arguments, status=0):
    """What it printed: to standard output, or to standard error if it is meant to fail."""
    command = [sys.executable, "-X", "utf8", ROOT / "examples" / name, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr if status else result.stdout
