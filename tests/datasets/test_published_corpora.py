"""Public corpora, read as published and compared with an independent reader."""

import csv
import gzip
from collections import Counter

import pandas as pd
import pytest

from tests.datasets.samples import read_corpus

HEADERLESS_TSV = {"sep": "\t", "header": None}
GOEMOTIONS = (
    {"no_header": True, "text_column": 1, "label_column": 2, "id_column": 3},
    HEADERLESS_TSV,
    [0],
    1,
)
BANKING77 = ({"label_column": "category"}, {}, ["text"], "category")
TABLES = {
    "banking77/train.csv": (10_003, *BANKING77),
    "banking77/test.csv": (3_080, *BANKING77),
    "goemotions/train.tsv": (43_410, *GOEMOTIONS),
    "goemotions/test.tsv": (5_427, *GOEMOTIONS),
    "ag-news/test.csv": (
        7_600,
        {"no_header": True, "text_column": [2, 3], "label_column": 1},
        {"header": None},
        [1, 2],
        0,
    ),
    "waimai/waimai_10k.csv": (11_987, {"text_column": "review"}, {}, ["review"], "label"),
}


@pytest.mark.parametrize("name", TABLES)
def test_table_matches_pandas(find_data, name):
    row_count, settings, options, text_columns, label_column = TABLES[name]
    frame = pd.read_csv(find_data(name), dtype=str, keep_default_na=False, **options)
    documents = read_corpus(find_data(name), **settings)
    assert len(documents) == row_count
    assert [d.text.split() for d in documents] == [
        " ".join(row).split() for row in frame[text_columns].to_numpy()
    ]
    assert [set(d.topics) for d in documents] == [set(cell.split(",")) for cell in frame[label_column]]


@pytest.mark.parametrize(("name", "row_count"), [("cooking.train", 12_404), ("cooking.valid", 3_000)])
def test_cooking_matches_whitespace_tokenization(find_data, name, row_count):
    path = find_data(f"cooking/{name}")
    documents = read_corpus(path)
    assert len(documents) == row_count
    for document, line in zip(documents, path.read_text("utf-8").rstrip("\n").split("\n"), strict=True):
        tokens = line.split()
        assert set(document.topics) == {token[9:] for token in tokens if token.startswith("__label__")}
        assert document.text.split() == [token for token in tokens if not token.startswith("__label__")]


def test_rcv1_sample_matches_its_files(find_data):
    directory = find_data("rcv1-sample")
    documents = read_corpus(directory)
    with gzip.open(directory / "topics.qrels.gz", "rt") as file:
        expected_pairs = {(topic, story) for topic, story, _ in csv.reader(file, delimiter=" ")}
    tokens = gzip.decompress((directory / "tokens.dat.gz").read_bytes())
    assert len(documents) == tokens.count(b".I ") == 27_381
    assert {(topic, d.id) for d in documents for topic in d.topics} == expected_pairs
    assert sum(Counter(d.counts).total() for d in documents) == tokens.count(b"t")
