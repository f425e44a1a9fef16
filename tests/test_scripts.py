"""scripts/setup, run in a copy of the checkout with fake tools on PATH."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.conftest import ROOT

# Passes -c to the real interpreter, creates a fake environment for -m venv, and replays pip's output.
FAKE_PYTHON = f"""
case "$1 $2" in
  *_base_executable*) echo "$0" ;;
  "-m venv") rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; cp "$0" "$4/bin/pip"
             echo "$4" >"$4/bin/activate" ;;
  "-m pip") echo "$*" >>pip-calls.txt; echo "$FAKE_PIP_ERROR"; [ -z "$FAKE_PIP_ERROR" ] ;;
  *) exec {sys.executable} "$@" ;;
esac
"""
MISSING_PINNED_WHEEL = """\
Additionally, some packages in these conflicts have no matching distributions available for your environment:
    numpy

To fix this you could try to:
"""


def write_executable(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def run_setup(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for name, script in {"python3.15": FAKE_PYTHON, "c++": "cat", "uname": "echo Linux"}.items():
        write_executable(tmp_path / "bin" / name, script)

    def run_script(*extras, **variables):
        path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
        command = [tmp_path / "scripts" / "setup", *extras]
        return subprocess.run(command, env={"PATH": path, **variables}, capture_output=True, text=True)

    return run_script


@pytest.mark.parametrize(
    ("variables", "fake_tools", "message"),
    [
        ({"PYTHON": "not-installed"}, {}, "needs Python 3.15 or later"),
        ({"CXX": "not-installed"}, {}, "not-installed was not found. On Debian"),
        ({}, {"c++": "exit 1"}, "c++ -fopenmp failed. On Debian"),
        ({}, {"c++": "exit 1", "uname": "echo Darwin"}, "Apple's clang has no OpenMP. Run: brew install"),
    ],
)
def test_missing_tool_is_named_before_any_installation(run_setup, tmp_path, variables, fake_tools, message):
    for name, script in fake_tools.items():
        write_executable(tmp_path / "bin" / name, script)
    process = run_setup(**variables)
    assert (process.returncode, process.stderr.count("\n")) == (2, 1)
    assert message in process.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("pip_error", "message"),
    [
        (MISSING_PINNED_WHEEL, "no wheel of numpy for Python 3."),
        ("ERROR: No matching distribution found for numba<1,>=0.68", "no wheel of numba for"),
        (
            "WARNING: Retrying (Retry(total=0))\nERROR: No matching distribution found for hatchling",
            "could not reach the package index",
        ),
        ("ERROR: Failed building wheel for libsvm-official", "libsvm failed to compile"),
        ("No space left on device", "The installation failed"),
    ],
)
def test_failed_installation_names_its_cause_and_is_retried(run_setup, tmp_path, pip_error, message):
    process = run_setup(FAKE_PIP_ERROR=pip_error)
    assert process.returncode == 2
    assert message in process.stderr.splitlines()[-1]
    assert run_setup().returncode == 0
    assert len((tmp_path / "pip-calls.txt").read_text().splitlines()) == 2


def test_each_extra_is_installed_once_and_only_libsvm_is_built(run_setup, tmp_path):
    for extras in (["dev", "embeddings"], ["dev"], [], ["cuda"]):
        assert run_setup(*extras).returncode == 0
    calls = (tmp_path / "pip-calls.txt").read_text().splitlines()
    assert [call.split()[-1] for call in calls] == [".[dev,embeddings]", ".[cuda]"]
    assert "--only-binary :all: --no-binary libsvm-official " in calls[0]


def test_unknown_extra_is_refused(run_setup):
    assert "no extra named gpu" in run_setup("gpu").stderr


def test_environment_with_an_older_python_is_recreated(run_setup, tmp_path):
    run_setup()
    write_executable(tmp_path / ".venv" / "bin" / "python", "exit 1")
    (tmp_path / "constraints.txt").write_text("")
    assert run_setup().returncode == 0
