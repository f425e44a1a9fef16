"""Reuters-21578, with its ModApte split. The files are SGML that no XML parser accepts."""

import gzip
import html
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from probtext.datasets.context import ReaderContext
from probtext.datasets.dates import parse_date
from probtext.datasets.document import Document, normalize_topics
from probtext.datasets.download import RemoteFile, fetch_file
from probtext.datasets.storage import Member, iterate_members, iterate_tar_members
from probtext.errors import ProbtextError

REMOTE = RemoteFile(
    "reuters21578.tar.gz",
    ("https://kdd.ics.uci.edu/databases/reuters21578/reuters21578.tar.gz",),
    sha256="3bae43c9b14e387f76a61b6d82bf98a4fb5d3ef99ef7e7075ff2ccbcf59f9d30",
)
_STORY_COUNT = 21_578
_NEWID = re.compile(r'NEWID="([0-9]{1,18})"')
_SPLIT = re.compile(r'LEWISSPLIT="(TRAIN|TEST)"')
_DAY = re.compile(r"[0-9]{1,2}-[A-Z]{3}-[0-9]{4}")
_TAG = re.compile(r"<[^<>]*>")
_ENTITY = re.compile(r"&#?\w{1,8};")


class _Story(NamedTuple):
    document: Document
    split: str | None  # "train" or "test" in ModApte


def read_corpus(path: Path, context: ReaderContext) -> Iterator[Document]:
    """The collection is small and of fixed size, so it is read whole and sorted by id."""
    stories = []
    for member in _iterate_sgml_files(path):
        for story in _parse_stories(member):
            stories.append(story)
            context.advance_progress()
    stories.sort(key=lambda story: int(story.document.id))
    if stories and len(stories) != _STORY_COUNT:
        context.add_note(f"found {len(stories):,} stories; the whole of Reuters-21578 has {_STORY_COUNT:,}.")
    if context.settings.split:
        yield from _select_modapte(stories, context)
    else:
        yield from (story.document for story in stories)


def read_download(context: ReaderContext) -> Iterator[Document]:
    return read_corpus(fetch_file(REMOTE, context, [REMOTE]), context)


def _iterate_sgml_files(path: Path) -> Iterator[Member]:
    """UCI's zip holds the tar archive. A directory may hold it beside its unpacked files."""
    archive, has_sgml_files = None, False
    for member in iterate_members(path):
        if member.location.lower().endswith(".sgm"):
            has_sgml_files = True
            yield member
        elif member.location.lower().endswith(REMOTE.name):
            archive = member.location, member.load()
    if archive and not has_sgml_files:
        location, content = archive
        file: Any = gzip.open(io.BytesIO(content))  # noqa: SIM115 (in memory)
        yield from (m for m in iterate_tar_members(file, location) if m.location.lower().endswith(".sgm"))


def _select_modapte(stories: list[_Story], context: ReaderContext) -> Iterator[Document]:
    train, test = (
        {topic for story in stories if story.split == split for topic in story.document.topics}
        for split in ("train", "test")
    )
    shared_topics = train & test
    context.add_note(
        f"ModApte's {context.settings.split} half, with the {len(shared_topics)} topics of both halves."
    )
    for document, split in stories:
        if split == context.settings.split:
            if topics := tuple(topic for topic in document.topics if topic in shared_topics):
                yield replace(document, topics=topics)
            else:
                context.record_skipped("stories with none of those topics", document.id)


def _parse_stories(file: Member) -> Iterator[_Story]:
    preamble, *records = file.load().decode("latin-1").split("<REUTERS")
    if not records:
        raise ProbtextError(f"{file.location} has no <REUTERS> story. Get a fresh copy.")
    line = preamble.count("\n") + 1
    for record in records:
        attributes, _, content = record.partition(">")
        number = _NEWID.search(attributes)
        if not number or not content.rstrip().endswith("</REUTERS>"):
            raise ProbtextError(
                f"{file.location}, line {line}: this story is truncated or damaged. Get a fresh copy."
            )
        line += record.count("\n")
        topics = normalize_topics(_TAG.split(_extract_element("TOPICS", content)))
        date = None
        if day := _DAY.search(_extract_element("DATE", content)):
            with suppress(ValueError):
                date = parse_date(day[0])
        split = _SPLIT.search(attributes) if 'TOPICS="YES"' in attributes else None
        yield _Story(
            Document(number[1], _extract_text(content), topics, date), split[1].lower() if split else None
        )


def _extract_element(tag: str, content: str) -> str:
    return content.partition(f"<{tag}")[2].partition(">")[2].partition(f"</{tag}>")[0]


def _extract_text(content: str) -> str:
    """Title and body. A story that was never marked up has neither, and is taken whole."""
    text = (
        f"{_extract_element('TITLE', content)}\n{_extract_element('BODY', content)}".strip()
        or _extract_element("TEXT", content)
    )
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]) or " ", text).strip()
