"""Mutated input gives documents or a ProbtextError. PROBTEXT_FUZZ_CASES sets the number of cases."""

import gzip
import json
import os
import random

import numpy as np
import pytest

from probtext.datasets import CorpusSettings, parse_label_column, read_documents
from probtext.errors import ProbtextError
from probtext.features import TextSettings, build_dataset
from tests.datasets.samples import (
    create_newsml,
    create_parquet,
    create_sgml,
    create_tar,
    create_workbook,
    create_zip,
    encode_content,
    write_directory,
    write_file,
)
from tests.datasets.test_labels import PRINTED_PAIRS

CASE_COUNT = int(os.environ.get("PROBTEXT_FUZZ_CASES", 150))
TABLE = 'id,date,text,labels\n1,1996-08-20,"Oil, ""é""\nup",a;b\n2,20 Aug 1996,NA,"[""a""]"\n'
STORIES = {"d/1newsML.xml": create_newsml(1), f"{'d' * 120}/2newsML.xml": create_newsml(2)}
LYRL2004 = {
    "lyrl/a.dat": ".I 1\n.W\noil oil\ntax\n\n.I 2\n.W\nbank\n\n",
    "lyrl/a.qrels": "E11 1 1\nC15 2 1\n",
}
DATED_SEEDS = {
    "a.csv": TABLE,
    "utf16.csv": TABLE.encode("utf-16"),
    "a.csv.gz": gzip.compress(TABLE.encode(), mtime=0),
    "a.tsv": TABLE.replace(",", "\t"),
    "a.jsonl": '{"id": 1, "date": "1996-08-20", "text": "\\u00e9", "labels": ["a", 2]}\n' * 2,
    "a.json": json.dumps([{"date": "1996-08-20", "text": "é", "label": [{"name": "a"}]}] * 2, indent=1),
    "pandas.json": '{"date": {"0": "1996-08-20"}, "text": {"0": "é"}, "label": {"0": [0, 1, 0]}}',
    "a.parquet": create_parquet({"date": ["1996-08-20"], "text": ["é"], "labels": [["a", "b"]]}),
    "a.xlsx": create_workbook({"a": [["date", "text", "label"], ["1996-08-20", "é", 1]]}),
    "1newsML.xml": create_newsml(1),
    "a.zip": create_zip(STORIES),
    "a.tar": create_tar(STORIES)[:5120],
    "a.tar.xz": create_tar(STORIES, "xz"),
    "a.sgm": create_sgml(1) + create_sgml(2, "TEST"),
}
SEEDS = (
    DATED_SEEDS
    | LYRL2004
    | {
        "a.train": "__label__a __label__b Oil é\n__label__a tax\n",
        "a.svm": "1,2 1:3 5:1e-3 # c\n 2:1\n",
        "a.txt": "Oil é\n",
        "labels/a/1": "Oil é\n",
    }
)
INSERTIONS = [
    *(bytes([byte]) for byte in b"\0\n\r\t \"',;|:#<>&[]{}\\-.0\x81\xff"),
    *(b"\xff\xfe", b"\xef\xbb\xbf", b"\\ud800", b"&#99999999;", b"nan", b"1e999", b"null", b"9" * 5000),
]


def mutate_content(content, generator):
    data = bytearray(encode_content(content))
    for _ in range(generator.randint(1, 4)):
        index = generator.randrange(len(data) + 1)
        match generator.randrange(8):
            case 0:
                del data[index:]
            case 1:
                del data[index : index + generator.randint(1, 12)]
            case 2:
                data[index:index] = data[generator.randrange(len(data) + 1) :][:40]
            case 3 | 4:
                data[index : index + 1] = generator.randbytes(1)
            case _:
                data[index : index + generator.randint(0, 1)] = generator.choice(INSERTIONS)
    return bytes(data)


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_input_yields_dataset_or_error(tmp_path, name):
    generator = random.Random(name)
    write_directory(tmp_path, LYRL2004)
    source = tmp_path / name.split("/")[0]
    for case in range(CASE_COUNT // 15 if name == "a.xlsx" else CASE_COUNT):  # a workbook needs a process
        write_file(tmp_path / name, mutate_content(SEEDS[name], generator) if case else SEEDS[name])
        until = "2000-01-01" if name in DATED_SEEDS and case % 2 else None
        documents = read_documents(CorpusSettings(source=source, until=until))
        try:
            dataset = build_dataset(documents, name, TextSettings())
        except ProbtextError as error:
            assert case and source.name in str(error)
        else:
            assert np.isfinite(dataset.counts.data).all() and (dataset.counts.data > 0).all()
            assert "".join([*dataset.ids, *dataset.topic_counts, *dataset.terms]).encode()


def test_mutated_label_cell_yields_topics_or_error():
    generator = random.Random(0)
    for cell in PRINTED_PAIRS * (CASE_COUNT // 2):
        mutated_cell = mutate_content(cell, generator).decode(errors="replace")
        try:
            (topics,) = parse_label_column([mutated_cell])
        except ProbtextError as error:
            assert "labels[0]" in str(error)
        else:
            assert all(topic and topic.encode() for topic in topics)
