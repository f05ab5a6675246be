"""The docs' commands, programs, configs and links.

A page's `sh` and `python` blocks run in order, in one scratch copy of the repository. What cannot
end quickly by itself is tagged `console`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cfstream.config import load_config
from cfstream.monitor.setup.settings import Settings
from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [
        (language, re.sub(f"(?m)^{indent}", "", text))
        for indent, language, text in found
        if language in languages
    ]


def anchors(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.stem
)
def test_commands_and_programs_run(page, tmp_path):
    for folder in ("examples", "deploy", "docs", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    program = ""
    for language, text in blocks(page, "sh", "python"):
        # A Python block may use what the page's earlier ones defined.
        program += text if language == "python" else ""
        command = ["bash", "-euo", "pipefail", "-c", text]
        done = subprocess.run(
            command if language == "sh" else [sys.executable, "-c", program],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"


def test_configs_load(tmp_path):
    texts = [text for page in PAGES for _, text in blocks(page, "toml") if "[[monitor]]" in text]
    assert texts
    for text in texts:
        (tmp_path / "cfstream.toml").write_text(text, encoding="utf-8")
        assert load_config(tmp_path / "cfstream.toml").monitors, text


@each_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs/reference/settings.md").read_text(encoding="utf-8")
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", ["development", "theory/proofs", "theory/cohort-proofs"])
def test_the_files_that_a_page_names_exist(page):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    names = re.findall(r"`(\w[\w/-]*(?:\.py|\.md|/))`", text)
    folders = [ROOT, *(init.parent for init in (ROOT / "cfstream").rglob("__init__.py"))]
    assert names
    assert [name for name in names if not any((at / name).exists() for at in folders)] == []
