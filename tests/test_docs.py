"""Every `sh` and `python` block of the manual runs unchanged, each page in an empty directory."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from probtext.replication import paper
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(sh|python|yaml)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path):
    for name in ("scripts", "configs", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, file, code in BLOCK.findall(page.read_text()):
        if file:
            (tmp_path / file).write_text(code)
        elif language != "yaml":
            command = ["bash", "-e", "-c", code] if language == "sh" else [sys.executable, "-c", code]
            process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert process.returncode == 0, f"{code}\n{process.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_readme_scores_match_results():
    with (ROOT / "results" / "table2.csv").open() as file:
        expected_scores = {(row["kernel"], row["topic"]): row["f1"] for row in csv.DictReader(file)}
    rows = re.findall(r"^\| `(.+?)` \| ([\d. |]+) \|$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert [kernel for kernel, _ in rows] == paper.KERNELS
    for kernel, figures in rows:
        assert figures.split(" | ")[:9] == [expected_scores[kernel, topic] for topic in paper.TOPICS]
