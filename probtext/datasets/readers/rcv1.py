"""RCV1 as NIST ships it: one NewsML file per story, in directories, daily zips or a tar file."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

from lxml import etree

from probtext.datasets.context import ReaderContext
from probtext.datasets.dates import parse_date
from probtext.datasets.document import Document, normalize_topics
from probtext.datasets.selection import DocumentLoader, select_lowest_ids
from probtext.datasets.storage import Member, iterate_members
from probtext.errors import ProbtextError

_STORY_NAME = re.compile(r"([0-9]{1,18})newsML\.xml", re.IGNORECASE)
_NUMBERED_CODE = re.compile(r"[CEGM][0-9]{2,4}")


def read_corpus(path: Path, context: ReaderContext) -> Iterator[Document]:
    """Neither the days nor the archives are in order of id."""
    # Leave collect_ids on: without it libxml2 loads external DTDs, whatever load_dtd says.
    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
    return select_lowest_ids(_iterate_loaders(path, parser, context), context)


def _iterate_loaders(path: Path, parser: etree.XMLParser, context: ReaderContext) -> Iterator[DocumentLoader]:
    """A file's name gives its id, so a story that `first` excludes is not parsed."""
    for member in iterate_members(path):
        name = member.location.rpartition("/")[2]
        if match := _STORY_NAME.fullmatch(name):
            context.advance_progress()
            yield int(match[1]), partial(_parse_story, int(match[1]), member, parser)
        else:
            context.record_skipped("files not named like 2286newsML.xml", name)


def _parse_story(number: int, file: Member, parser: etree.XMLParser) -> Document:
    try:
        root = etree.fromstring(file.load(), parser)
    except etree.XMLSyntaxError as error:
        raise ProbtextError(
            f"{file.location} is truncated or not well-formed XML: {error.msg}. Get a fresh copy."
        ) from None
    if root.tag != "newsitem":
        raise ProbtextError(
            f"{file.location} is not an RCV1 story: its root is <{root.tag}>, not <newsitem>."
        )
    if (entity := next(root.iter(etree.Entity), None)) is not None:
        raise ProbtextError(
            f"{file.location}, line {entity.sourceline}: entities such as {entity.text} are never expanded. "
            "Replace it with its text."
        )
    try:
        date = parse_date(day) if (day := root.get("date")) else None
    except ValueError as error:
        raise ProbtextError(f"{file.location}, line {root.sourceline}: {error}") from None
    # The title only repeats the headline.
    text = "\n".join(
        str(piece) for part in root.iterchildren("headline", "text") for piece in part.itertext()
    )
    blocks = (block for block in root.iter("codes") if block.get("class") == "bip:topics:1.0")
    codes = tuple(code.get("code", "") for block in blocks for code in block.iterchildren("code"))
    return Document(str(number), text, _add_ancestors(codes), date)


@lru_cache(maxsize=1 << 14)
def _add_ancestors(codes: tuple[str, ...]) -> tuple[str, ...]:
    """E121 implies E12 and ECAT, and GSPO implies GCAT. Editors sometimes left those out."""
    topics = list(codes)
    for code in codes:
        if _NUMBERED_CODE.fullmatch(code):
            topics += [f"{code[0]}CAT", *(code[:length] for length in range(3, len(code)))]
        elif code.startswith("G"):
            topics.append("GCAT")
    return normalize_topics(topics)
