"""Option parsing, notices and progress, on a command defined here."""

import io
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import click
import pytest
from click.testing import CliRunner

from probtext import ProbtextError
from probtext.cli import console, main
from probtext.cli.command import define_command
from probtext.cli.resource_options import device_option


@define_command("example")
@click.option("--out", "output_path")
@click.option("--label-separator")
@click.option("--header/--no-header")
@click.option("--column", multiple=True)
@click.option("--error")
@click.option("--note")
@device_option
def run_example(error, note, **values):
    if error:
        raise ProbtextError(error)
    if note:
        with ThreadPoolExecutor() as pool:
            pool.submit(console.get_progress().note, note).result()
    console.print_result(f"{values['device']} {values['column']}")


@pytest.mark.parametrize("option", ["--error", "--note"])
def test_parameter_names_become_flags_of_the_running_command(option):
    result = CliRunner().invoke(
        run_example, [option, "`out` `output_path` `label_separator` `no_header` `jobs`"]
    )
    assert result.stderr.endswith("--out --out --label-separator --no-header `jobs`\n")


def test_equal_and_multiple_values_may_repeat():
    result = CliRunner().invoke(run_example, "--out a --out=a --column x --column y -q -q")
    assert result.stdout == "auto ('x', 'y')\n"


def test_opposite_flags_are_refused():
    result = CliRunner().invoke(run_example, "--header --no-header")
    assert result.exit_code == 2
    assert "--header conflicts with --no-header" in result.stderr


@pytest.mark.parametrize("name", main.commands)
def test_every_single_valued_option_refuses_two_values(cli, name):
    for option in main.commands[name].params:
        if isinstance(option, click.Option) and not option.multiple and not option.is_flag:
            flag = option.opts[-1]
            result = cli(name, flag, "1", f"{flag}=2")
            assert result.exit_code == 2
            assert result.stderr == f"Error: {flag} takes one value, but was given '1' and '2'.\n"


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


def record_progress(monkeypatch, stream, updates):
    """The text that a task of 100 units displays after `updates`, which are (seconds, amount) pairs."""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(console, "monotonic", iter([0, *(seconds for seconds, _ in updates)]).__next__)
    with console.TerminalProgress().task("Training", 100) as advance:
        for _, amount in updates:
            advance(amount)
    return stream.getvalue()


@pytest.mark.parametrize("stream_type", [io.StringIO, FakeTerminal])
@pytest.mark.parametrize(
    ("updates", "expected"),
    [
        ([(11, 0.05)], set()),
        ([(11, 0.05), (30, 24.95)], {"0:01:30"}),
        ([(600, 1)], {"16:30:00"}),
        ([(20, 100.001)], {"0:00:00"}),
    ],
)
def test_remaining_time_appears_only_once_meaningful(monkeypatch, stream_type, updates, expected):
    text = record_progress(monkeypatch, stream_type(), updates)
    assert "%" in text
    assert set(re.findall(r"about (.+?) left", text)) == expected


def test_fractional_updates_from_threads_are_logged_in_order(monkeypatch, capsys):
    monkeypatch.setattr(console, "_LOG_INTERVAL_SECONDS", 0)
    with console.TerminalProgress().task("Reading") as advance, ThreadPoolExecutor(8) as pool:
        list(pool.map(advance, [0.25] * 2000))
    assert capsys.readouterr().err.splitlines() == [f"Reading: {n / 4:.0f}" for n in range(1, 2001)]
