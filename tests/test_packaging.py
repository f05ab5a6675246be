"""Installed outside the checkout, `cfstream demo` tells its story."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import ROOT, program

pytestmark = pytest.mark.slow


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def repository(folder):
    """The package as it stands, committed or not."""
    git, copy = program("git"), folder / "repository"
    shutil.copytree(
        ROOT / "cfstream", copy / "cfstream", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    run(git, "init", "-q", folder=copy)
    run(git, "add", ".", folder=copy)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run(git, *identity, "commit", "-qm", "Package", folder=copy)
    return copy


@pytest.mark.timeout(600)
def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    source = repository(tmp_path)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source, folder=tmp_path)
    run(sys.executable, "-m", "venv", "venv", folder=tmp_path)
    pip, cfstream = (tmp_path / "venv" / "bin" / name for name in ("pip", "cfstream"))

    for target in (*tmp_path.glob("*.whl"), f"git+{source.as_uri()}"):
        run(pip, "install", "--quiet", "--no-compile", target, folder=tmp_path)
        story = run(cfstream, "demo", folder=tmp_path)
        assert re.findall(r"^The target is (\w+)", story, re.M) == ["blocked", "met"]
        run(pip, "uninstall", "--yes", "cfstream", folder=tmp_path)
