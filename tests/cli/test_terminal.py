"""Behaviour that all commands share: help, completion and the standard streams."""

import os
import re
import shlex
import subprocess
import sys

import pytest

import probtext
from probtext.cli import main
from tests.conftest import ROOT

PROBTEXT = [sys.executable, "-m", "probtext"]
SPAWN_SCRIPT = "import pty, sys; pty.spawn(sys.argv[1:])"
COLOR_CODE = re.compile(r"\x1b\[[\d;]*\b(3[0-8]|9[0-7])\b[\d;]*m")


@pytest.mark.parametrize("command", ["", *main.commands])
def test_help_has_an_example(cli, command):
    assert f"probtext {command}" in cli(*command.split(), "--help").stdout.partition("Examples:")[2]


def test_version(cli):
    assert cli("--version").stdout == f"probtext {probtext.__version__}\n"


@pytest.mark.parametrize("command", ["", *main.commands])
def test_help_imports_no_slow_library(command):
    arguments = [sys.executable, "-X", "importtime", *PROBTEXT[1:], *command.split(), "--help"]
    import_log = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "click" in import_log
    assert not re.findall(r"\| +(numpy|pydantic|rich|yaml)$", import_log, re.MULTILINE)


def test_shell_completion():
    variables = {"_PROBTEXT_COMPLETE": "bash_complete", "COMP_WORDS": "probtext run --dr", "COMP_CWORD": "2"}
    assert subprocess.check_output(PROBTEXT, env=os.environ | variables, text=True) == "plain,--dry-run\n"


def test_closed_pipe_exits_silently(stories_csv):
    command = [*PROBTEXT, "--quiet", "gram", stories_csv, "--kernel", "k2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(("variables", "expects_color"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_no_color_on_a_terminal(stories_csv, variables, expects_color):
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    terminal_output = subprocess.check_output(
        [sys.executable, "-c", SPAWN_SCRIPT, *PROBTEXT, "gram", stories_csv, "--kernel", "k2"],
        env=environment | {"TERM": "xterm-256color"} | variables,
        stdin=subprocess.DEVNULL,
        text=True,
    )
    assert "Gram matrix" in terminal_output
    assert bool(COLOR_CODE.search(terminal_output)) == expects_color


def run_in_shell(arguments, directory, **variables):
    command = f"{shlex.join(PROBTEXT)} {arguments}"
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    return subprocess.run(command, shell=True, cwd=directory, env=environment, capture_output=True)


@pytest.fixture
def corpus_directory(tmp_path):
    (tmp_path / "pets.csv").write_text("text,labels\nthe cat purrs,猫\nthe dog barks,café\n")
    return tmp_path


NEEDS_FULL_DEVICE = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("corpus - <&-", "Cannot read standard input: it is closed."),
        ("corpus pets.csv >&-", "Cannot write to standard output: it is closed."),
        ("--help >&-", "Cannot write to standard output: it is closed."),
        pytest.param(
            "corpus pets.csv >/dev/full",
            "Cannot write to standard output: No space left on device.",
            marks=NEEDS_FULL_DEVICE,
        ),
    ],
)
def test_unusable_stream_gives_one_error(corpus_directory, arguments, message):
    process = run_in_shell(f"--quiet {arguments}", corpus_directory)
    assert (process.returncode, process.stderr.decode()) == (2, f"Error: {message}\n")


@pytest.mark.parametrize("redirection", ["<&- 2>&-", pytest.param("2>/dev/full", marks=NEEDS_FULL_DEVICE)])
@pytest.mark.parametrize(
    ("arguments", "exit_status"), [("corpus pets.csv", 0), ("corpus absent.csv", 2), ("corpus --typo", 2)]
)
def test_unusable_stderr_changes_no_result(corpus_directory, redirection, arguments, exit_status):
    process = run_in_shell(f"{arguments} {redirection}", corpus_directory)
    assert process.returncode == exit_status
    assert "猫" in process.stdout.decode() if exit_status == 0 else not process.stdout


def test_piped_output_is_utf8_under_any_stream_encoding(corpus_directory):
    output = run_in_shell("corpus pets.csv", corpus_directory, PYTHONIOENCODING="cp1252").stdout.decode()
    assert "猫" in output
    assert "café" in output


def test_terminal_escapes_characters_that_its_encoding_lacks(corpus_directory):
    terminal_output = subprocess.check_output(
        [sys.executable, "-c", SPAWN_SCRIPT, *PROBTEXT, "corpus", corpus_directory / "pets.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "TERM": "xterm"},
        stdin=subprocess.DEVNULL,
        encoding="cp1252",
    )
    assert "\\u732b" in terminal_output
    assert "café" in terminal_output
