import csv
import io
import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probtext import ProbtextError
from probtext.files import (
    check_replaceable,
    escape_control_characters,
    format_csv,
    open_atomically,
    unescape_csv_cell,
    write_text,
)


@given(st.text("=+-@'\t\r\n\",1a ", max_size=6))
def test_csv_text_round_trips_and_is_never_a_formula(text):
    ((cell, _),) = csv.reader(io.StringIO(format_csv([[text, 1]]), newline=""))
    assert unescape_csv_cell(cell) == text
    assert not cell.startswith(tuple("=+-@\t\r")) or cell[1:].isdigit()


def test_control_characters_are_escaped():
    assert escape_control_characters("café\x1b[2J\r") == "café\\x1b[2J\\r"


def test_failed_write_preserves_the_old_file(tmp_path):
    write_text(tmp_path / "output", "old")
    with pytest.raises(KeyboardInterrupt), open_atomically(tmp_path / "output") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_directory_is_not_replaced(tmp_path):
    with pytest.raises(ProbtextError, match="a directory or a device"):
        write_text(tmp_path, "text")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def existing_path(tmp_path):
    (tmp_path / "output").write_text("old")
    return tmp_path / "output"


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755])
def test_replacement_keeps_the_mode_and_is_private_until_complete(existing_path, mode):
    existing_path.chmod(mode)
    with open_atomically(existing_path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o077 == 0
        file.write(b"new")
    assert (existing_path.read_text(), get_mode(existing_path)) == ("new", mode)


def test_new_file_gets_the_default_mode(existing_path, tmp_path):
    write_text(tmp_path / "new", "text")
    assert get_mode(tmp_path / "new") == get_mode(existing_path)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a file's owner")
@pytest.mark.parametrize(
    ("can_chown", "expected"), [(True, (1234, 5678, 0o640)), (False, (0, os.getegid(), 0o600))]
)
def test_replacement_keeps_the_group_or_drops_its_access(existing_path, monkeypatch, can_chown, expected):
    def deny_chown(*arguments):
        raise PermissionError

    os.chown(existing_path, 1234, 5678)
    existing_path.chmod(0o640)
    if not can_chown:
        monkeypatch.setattr(os, "fchown", deny_chown)
    write_text(existing_path, "new")
    assert (existing_path.stat().st_uid, existing_path.stat().st_gid, get_mode(existing_path)) == expected


def is_model(file):
    return file.read(5) == b"model"


@pytest.mark.parametrize("content", ["", "model 1"])
def test_absent_empty_and_own_files_are_replaceable(existing_path, tmp_path, content):
    existing_path.write_text(content)
    for path in (existing_path, tmp_path / "new" / "output"):
        check_replaceable(path, is_model, "a model")
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize(
    ("name", "message"),
    [("output", "exists and is not a model"), (".", "a directory"), ("output/child", "Not a directory")],
)
def test_other_files_are_not_replaceable(existing_path, tmp_path, name, message):
    with pytest.raises(ProbtextError, match=message):
        check_replaceable(tmp_path / name, is_model, "a model")
