import gzip
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from probtext.datasets import CorpusSettings
from probtext.datasets.download import RemoteFile
from probtext.datasets.readers import reuters21578
from probtext.errors import ProbtextError
from probtext.features import TextSettings, load_dataset
from tests.datasets.samples import create_qrels, create_sgml, create_tar, create_tokens, read_corpus

QRELS, TRAIN, PART0 = (
    "rcv1-v2.topics.qrels.gz",
    "lyrl2004_tokens_train.dat.gz",
    "lyrl2004_tokens_test_pt0.dat.gz",
)
REUTERS = "reuters21578.tar.gz"
FILES = {
    QRELS: create_qrels(("ECAT", 1), ("CCAT", 2), ("ECAT", 3)),
    TRAIN: create_tokens({1: "oil", 2: "tax"}),
    PART0: create_tokens({4: "rate", 3: "bank"}),
    REUTERS: create_tar({"reut2-000.sgm": create_sgml(1)}, "gz"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requested_names.append(name)
        if name not in FILES:
            return self.send_error(404)
        self.send_response(200)
        if self.server.sends_length:
            self.send_header("Content-Length", str(len(FILES[name])))
        self.send_header("Content-Encoding", "gzip")  # as Apache does for .gz files
        self.end_headers()
        self.wfile.write(FILES[name][:-9] if name == self.server.truncated_name else FILES[name])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requested_names, server.truncated_name, server.sends_length = [], None, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("PROBTEXT_MIRROR", server.url)
        monkeypatch.setenv("PROBTEXT_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_download_fetches_required_files_once(mirror):
    assert [document.id for document in read_corpus("rcv1", within="ECAT", first=1)] == ["1"]
    assert mirror.requested_names == [QRELS, TRAIN]
    for _ in range(2):
        dataset = load_dataset(CorpusSettings(source="rcv1", within="ECAT", first=2), TextSettings())
        assert (dataset.name, dataset.ids) == ("RCV1-v2 (LYRL2004 tokens)", ["1", "3"])
        assert "The paper stemmed whole stories" in dataset.notes[0]
    assert mirror.requested_names == [QRELS, TRAIN, PART0]


@pytest.mark.parametrize("sends_length", [True, False])
def test_truncated_download_leaves_no_file_and_can_be_retried(mirror, tmp_path, sends_length):
    mirror.truncated_name, mirror.sends_length = TRAIN, sends_length
    with pytest.raises(ProbtextError, match=f"Cannot download {TRAIN}"):
        read_corpus("rcv1", first=1)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == [QRELS]
    mirror.truncated_name = None
    assert len(read_corpus("rcv1", first=1)) == 1


def test_connection_error_names_files_and_option(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PROBTEXT_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ProbtextError, match=f"{QRELS}, {TRAIN}, {PART0}.*`corpus`"):
            read_corpus("rcv1")


def test_missing_remote_file_raises():
    with pytest.raises(ProbtextError, match="Cannot download lyrl2004_tokens_test_pt1"):
        read_corpus("rcv1")


@pytest.mark.parametrize(
    ("published", "message"),
    [
        ({"size": len(FILES[REUTERS]), "sha256": hashlib.sha256(FILES[REUTERS]).hexdigest()}, None),
        ({"size": 5}, "truncated or changed"),
        (
            {"size": 5, "uncompressed_sha256": hashlib.sha256(gzip.decompress(FILES[REUTERS])).hexdigest()},
            None,
        ),
        ({"uncompressed_sha256": "0" * 64}, "SHA256 of its content"),
        ({"sha256": "0" * 64}, "SHA256 hash"),
    ],
)
def test_download_verifies_published_checksums(mirror, monkeypatch, published, message):
    assert len(read_corpus("reuters21578")) == 1  # the mirror's copy must not pass for the original
    urls = (f"{mirror.url}/moved", f"{mirror.url}/{REUTERS}")
    monkeypatch.setattr(reuters21578, "REMOTE", RemoteFile(REUTERS, urls, **published))
    monkeypatch.delenv("PROBTEXT_MIRROR")
    if message:
        with pytest.raises(ProbtextError, match=message):
            read_corpus("reuters21578")
    else:
        assert len(read_corpus("reuters21578")) == 1
    assert mirror.requested_names == [REUTERS, "moved", REUTERS]
