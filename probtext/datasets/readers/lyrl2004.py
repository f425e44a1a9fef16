"""RCV1-v2 as Lewis, Yang, Rose and Li (2004) publish it: files of stems, and one of topics."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice, pairwise
from pathlib import Path

from probtext.datasets.context import ReaderContext
from probtext.datasets.decoding import MAX_DOCUMENT_CHARACTERS, create_length_error, iterate_lines
from probtext.datasets.document import Document
from probtext.datasets.download import RemoteFile, fetch_file
from probtext.datasets.selection import DocumentLoader, select_lowest_ids
from probtext.datasets.storage import iterate_files
from probtext.errors import ProbtextError

TOKEN_SUFFIXES = (".dat.gz", ".dat")
QRELS_SUFFIXES = (".qrels.gz", ".qrels")
_STORY_START = re.compile(r"\.I\s+([0-9]{1,18})\s*")
_QRELS_LINE = re.compile(r"\s*(\S+)\s+([0-9]{1,18})\s+1\s*")
_BASE_URL = "http://www.ai.mit.edu/projects/jmlr/papers/volume5/lewis04a"


def _define_token_file(part: str, size: int, uncompressed_sha256: str | None = None) -> RemoteFile:
    name = f"lyrl2004_tokens_{part}.dat.gz"
    return RemoteFile(name, (f"{_BASE_URL}/a12-token-files/{name}",), size, None, uncompressed_sha256)


REMOTE_TOKENS = (
    _define_token_file(
        "train", 5_108_963, "7671361f75776fd1e6503ea73e78bcd4179bb332c1a8297ebed102f4eb1b31c0"
    ),
    _define_token_file(
        "test_pt0", 44_734_992, "b8c319839c75def02becf5afea42d9007cd3b9dd0b9f7ec191d627cb64e165a9"
    ),
    _define_token_file("test_pt1", 45_595_102),
    _define_token_file("test_pt2", 44_507_510),
    _define_token_file("test_pt3", 42_052_117),
)
REMOTE_QRELS = RemoteFile(
    "rcv1-v2.topics.qrels.gz",
    (
        "https://ndownloader.figshare.com/files/5976048",
        f"{_BASE_URL}/a08-topic-qrels/rcv1-v2.topics.qrels.gz",
    ),
    7_272_130,
    "2a98e5e5d8b770bded93afc8930d88299474317fe14181aee1466cc754d0d1c1",
)


def read_corpus(directory: Path, context: ReaderContext) -> Iterator[Document]:
    names = list(iterate_files(directory))
    tokens = [directory / name for name in names if name.endswith(TOKEN_SUFFIXES)]
    qrels = [directory / name for name in names if name.endswith(QRELS_SUFFIXES)]
    if not tokens or len(qrels) != 1:
        raise ProbtextError(
            f"{directory} should hold token files (*.dat.gz) and one file of topics (*.qrels.gz), "
            f"but has {len(tokens)} and {len(qrels)}."
        )
    token_files = sorted(tokens, key=_read_first_id)
    return _read_stories(token_files, qrels[0], context, is_qrels_complete=False)


def read_download(context: ReaderContext) -> Iterator[Document]:
    """A token file is fetched only if the files before it lack a selected story."""
    token_files = (
        fetch_file(remote, context, [REMOTE_QRELS, *REMOTE_TOKENS[: max(index + 1, 2)]])
        for index, remote in enumerate(REMOTE_TOKENS)
    )
    qrels = fetch_file(REMOTE_QRELS, context, [REMOTE_QRELS, *REMOTE_TOKENS[:2]])
    return _read_stories(token_files, qrels, context, is_qrels_complete=True)


def _read_stories(
    token_files: Iterable[Path], qrels: Path, context: ReaderContext, *, is_qrels_complete: bool
) -> Iterator[Document]:
    index = _TopicIndex(qrels)
    context.add_note(
        "LYRL2004 tokens come stemmed by a variant of Porter, with no stop words or numbers. "
        "The paper stemmed whole stories, so its terms differ."
    )
    first, within = context.settings.first, context.settings.within
    # The qrels tell which stories `first` selects, so reading can stop at the last of them.
    selected_ids = index.find_lowest_ids(within, first) if first and (within or is_qrels_complete) else set()
    loaders = _iterate_loaders(token_files, index, selected_ids, context)
    unlisted_count = 0
    for document in select_lowest_ids(loaders, context):
        unlisted_count += not document.topics
        yield document
    if unlisted_count:
        context.add_note(f"stories that {qrels.name} does not list, kept with no topic: {unlisted_count:,}.")


def _iterate_loaders(
    token_files: Iterable[Path], index: "_TopicIndex", selected_ids: set[int], context: ReaderContext
) -> Iterator[DocumentLoader]:
    def create_document(number: int, stems: str) -> Document:
        topics = index.get_topics(number)
        is_selected = context.settings.within in (None, *topics)
        return Document(str(number), topics=topics, counts=Counter(stems.split()) if is_selected else None)

    seen_ids: set[int] = set()
    remaining_count = len(selected_ids)
    for path in token_files:
        for line, number, stems in _iterate_records(path):
            if number in seen_ids:
                raise ProbtextError(
                    f"{path}, line {line}: story {number} is repeated. Is a file there twice?"
                )
            seen_ids.add(number)
            context.advance_progress()
            yield number, partial(create_document, number, stems)
            if number in selected_ids and not (remaining_count := remaining_count - 1):
                return


def _read_first_id(path: Path) -> int:
    for _, number, _ in _iterate_records(path):
        return number
    raise ProbtextError(f"{path} is empty. Get a fresh copy.")


def _iterate_records(path: Path) -> Iterator[tuple[int, int, str]]:
    """Each story's first line, id and stems."""
    start: tuple[int, int] | None = None
    stems: list[str] | None = None
    length = 0
    for number, line in iterate_lines(path, "utf_8"):
        if stems is not None and not line.startswith(".I"):
            stems.append(line)
            if (length := length + len(line)) > MAX_DOCUMENT_CHARACTERS:
                raise create_length_error(f"{path}, line {number}")
        elif line.isspace():
            continue
        elif start and stems is None:
            if line.strip() != ".W":
                raise ProbtextError(f"{path}, line {number}: expected .W, not {line.strip()!r:.60}.")
            stems = []
        elif match := _STORY_START.fullmatch(line):
            if start and stems is not None:
                yield *start, "".join(stems)
            start, stems, length = (number, int(match[1])), None, 0
        else:
            raise ProbtextError(f"{path}, line {number}: expected .I and an id, not {line.strip()!r:.60}.")
    if start:
        if stems is None:
            raise ProbtextError(f"{path} is truncated after line {start[0]}. Get a fresh copy.")
        yield *start, "".join(stems)


class _TopicIndex:
    """A qrels file in flat arrays: the real one has 2.6 million lines."""

    def __init__(self, path: Path) -> None:
        ids, codes = array("q"), array("I")
        code_by_name: dict[str, int] = {}
        for number, line in iterate_lines(path, "utf_8"):
            if match := _QRELS_LINE.fullmatch(line):
                ids.append(int(match[2]))
                codes.append(code_by_name.setdefault(match[1], len(code_by_name)))
            elif not line.isspace():
                raise ProbtextError(
                    f"{path}, line {number}: expected a line like 'E11 2286 1', not {line.strip()!r:.60}."
                )
        if not ids:
            raise ProbtextError(f"{path} is empty. Get a fresh copy.")
        if any(earlier > later for earlier, later in pairwise(ids)):
            order = sorted(range(len(ids)), key=ids.__getitem__)
            ids, codes = array("q", (ids[i] for i in order)), array("I", (codes[i] for i in order))
        self._ids, self._codes, self._names = ids, codes, list(code_by_name)

    def get_topics(self, story: int) -> tuple[str, ...]:
        codes = self._codes[bisect_left(self._ids, story) : bisect_right(self._ids, story)]
        return tuple(sorted({self._names[code] for code in codes}))

    def find_lowest_ids(self, topic: str | None, count: int) -> set[int]:
        """The `count` lowest ids that have `topic`, or any topic if it is None."""
        pairs = zip(self._ids, self._codes, strict=True)
        ids = (story for story, code in pairs if topic in (None, self._names[code]))
        return {story for story, _ in islice(groupby(ids), count)}
