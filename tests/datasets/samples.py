"""Small corpora written for these tests, and helpers to read them."""

import gzip
import io
import tarfile
import zipfile

import openpyxl
import pyarrow
from pyarrow import parquet

from probtext.datasets import CorpusSettings, read_documents


def read_corpus(source, notes=None, **settings):
    return list(read_documents(CorpusSettings.parse({"source": source, **settings}), notes=notes))


def summarize_documents(documents):
    return [(document.id, document.text, document.topics) for document in documents]


def encode_content(content):
    return content.encode() if isinstance(content, str) else content


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_content(content))
    return path


def write_directory(directory, files):
    for name, content in files.items():
        write_file(directory / name, content)
    return directory


def create_tar(files, compression=""):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(encode_content(content))
            archive.addfile(entry, io.BytesIO(encode_content(content)))
    return buffer.getvalue()


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def create_newsml(
    number, day="1996-08-20", codes=("E11",), headline="Rates rise", body="<p>Café bills grew.</p>"
):
    topics = "".join(f'<code code="{code}"><editdetail action="confirmed"/></code>' for code in codes)
    block = f'<codes class="bip:topics:1.0">{topics}</codes>' if codes else ""
    return f"""<?xml version="1.0" encoding="iso-8859-1" ?>
<newsitem itemid="{number}" id="root" date="{day}" xml:lang="en">
<title>UK: {headline}</title><headline>{headline}</headline>
<byline>A Writer</byline><dateline>LONDON</dateline>
<text>{body}</text>
<copyright>Nobody</copyright>
<metadata><codes class="bip:countries:1.0"><code code="UK"/></codes>{block}</metadata>
</newsitem>""".encode("iso-8859-1")


def create_sgml(number, half="TRAIN", topics=("oil",), text="<TITLE>OIL UP</TITLE><BODY>It rose.&#3;</BODY>"):
    return f"""<REUTERS TOPICS="YES" LEWISSPLIT="{half}" OLDID="9" NEWID="{number}">
<DATE>{number}-MAR-1987 15:01:01.79</DATE>
<TOPICS>{"".join(f"<D>{topic}</D>" for topic in topics)}</TOPICS><PLACES><D>usa</D></PLACES>
<TEXT>&#2;{text}</TEXT>
</REUTERS>
"""


def create_tokens(stories):
    return gzip.compress("".join(f".I {n}\n.W\n{stems}\n\n" for n, stems in stories.items()).encode())


def create_qrels(*pairs):
    return gzip.compress("".join(f"{topic} {number} 1\n" for topic, number in pairs).encode())


def create_parquet(columns, **options):
    buffer = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), buffer, **options)
    return buffer.getvalue()


def create_workbook(sheets, edit_sheet=lambda sheet: None):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        edit_sheet(sheet)
    workbook.save(buffer)
    return buffer.getvalue()
