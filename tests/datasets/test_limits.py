"""Oversized input is rejected by a process whose memory limit is below the input's size."""

import gzip
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.datasets.samples import create_newsml, create_qrels, read_corpus, write_directory, write_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

READ_WITH_RESOURCE_LIMITS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (400_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20,) * 2)
from probtext.datasets import CorpusSettings, read_documents
from probtext.errors import ProbtextError
try:
    list(read_documents(CorpusSettings(source=sys.argv[1])))
except ProbtextError as error:
    print(error)
"""
MEGABYTES = 2000


def create_gzip_bomb(start, filler):
    """A small gzip file that holds `start` and then 2 GB of `filler`."""
    return gzip.compress(start) + gzip.compress(filler * (10**6 // len(filler))) * MEGABYTES


def create_tar_header(name, kind):
    entry = tarfile.TarInfo(name)
    entry.size, entry.type = MEGABYTES * 10**6, kind
    return entry.tobuf(tarfile.GNU_FORMAT)


def write_oversized_zip(directory):
    with zipfile.ZipFile(directory / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("1newsML.xml", b" " * 21_000_000)
    return directory / "a.zip"


def write_oversized_file(directory):
    with write_file(directory / "label" / "a.txt", "").open("wb") as file:
        file.truncate(MEGABYTES * 10**6)
    return directory


def write_nested_entities(directory):
    entities = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    story = create_newsml(1, body="&e12;").replace(
        b"<newsitem", f"<!DOCTYPE newsitem [{entities}]><newsitem".encode()
    )
    return write_file(directory / "1newsML.xml", story)


LINE = b"word " * 199 + b"word\n"
OVERSIZED = {
    "line": lambda directory: write_file(directory / "a.jsonl.gz", create_gzip_bomb(b'{"text": "', b"a")),
    "accented line": lambda directory: write_file(
        directory / "a.csv.gz", create_gzip_bomb(b"text\n", "é".encode())
    ),
    "open quote": lambda directory: write_file(directory / "a.csv.gz", create_gzip_bomb(b'text\n"', LINE)),
    "text file": lambda directory: write_file(directory / "a.txt.gz", create_gzip_bomb(b"", LINE)),
    "story": lambda directory: write_directory(
        directory, {"a.dat.gz": create_gzip_bomb(b".I 1\n.W\n", LINE), "a.qrels.gz": create_qrels(("E11", 1))}
    ),
    "tar member": lambda directory: write_file(
        directory / "a.tgz", create_gzip_bomb(create_tar_header("1newsML.xml", tarfile.REGTYPE), b" ")
    ),
    "tar name": lambda directory: write_file(
        directory / "a.tgz", create_gzip_bomb(create_tar_header("a", tarfile.GNUTYPE_LONGNAME), b"a")
    ),
    "zip member": write_oversized_zip,
    "file in a directory": write_oversized_file,
    "nested entities": write_nested_entities,
}


@pytest.mark.parametrize("kind", OVERSIZED)
def test_oversized_input_is_refused(tmp_path, kind):
    command = [sys.executable, "-c", READ_WITH_RESOURCE_LIMITS, OVERSIZED[kind](tmp_path)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert ("entit" if kind == "nested entities" else "over the limit of 20") in result.stdout


def test_document_below_length_limit_is_read(tmp_path):
    assert len(read_corpus(write_file(tmp_path / "a.csv", "text\n" + "a" * 19_999_999))[0].text) == 19_999_999
