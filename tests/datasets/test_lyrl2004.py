import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probtext.datasets import CorpusSettings
from probtext.errors import ProbtextError
from probtext.features import TextSettings, load_dataset
from tests.datasets.samples import create_qrels, create_tokens, read_corpus, write_directory

FILES = {
    "tokens_test_pt0.dat.gz": create_tokens({30: "tax", 31: ""}),
    "tokens_train.dat.gz": create_tokens({9: "running running\noil", 10: "bank"}),
    "topics.qrels.gz": create_qrels(("E11", 30), ("E11", 9), ("ECAT", 9), ("ECAT", 30), ("C15", 10)),
}


def test_token_files_are_read_in_id_order_without_stemming(tmp_path):
    notes = []
    assert [(d.id, d.counts, d.topics) for d in read_corpus(write_directory(tmp_path, FILES), notes)] == [
        ("9", {"running": 2, "oil": 1}, ("E11", "ECAT")),
        ("10", {"bank": 1}, ("C15",)),
        ("30", {"tax": 1}, ("E11", "ECAT")),
        ("31", {}, ()),
    ]
    assert "no stop words or numbers" in notes[0]
    assert "kept with no topic: 1" in notes[1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tokens_train.dat.gz": FILES["tokens_train.dat.gz"][:-5]}, "tokens_train.dat.gz is truncated"),
        ({"topics.qrels.gz": FILES["topics.qrels.gz"][:30]}, "topics.qrels.gz is truncated"),
        ({"tokens_train.dat.gz": b""}, "tokens_train.dat.gz is empty"),
        ({"tokens_train.dat.gz": gzip.compress(b".I 1\n.W\na\n\n.I 2\n")}, "truncated after line 5"),
        ({"tokens_train.dat.gz": gzip.compress(b".I 1\na\n")}, "line 2: expected .W"),
        ({"topics.qrels.gz": gzip.compress(b"E11 9 1\nE11 nine\n")}, "topics.qrels.gz, line 2"),
        ({"copy.dat.gz": FILES["tokens_train.dat.gz"]}, "story 9 is repeated"),
        ({"regions.qrels.gz": create_qrels(("UK", 9))}, "has 2 and 2"),
    ],
)
def test_invalid_file_error_names_cause(tmp_path, changes, message):
    with pytest.raises(ProbtextError, match=message):
        read_corpus(write_directory(tmp_path, FILES | changes))


def test_single_token_file_is_rejected(tmp_path):
    with pytest.raises(ProbtextError, match="Give the directory"):
        read_corpus(write_directory(tmp_path, FILES) / "tokens_train.dat.gz")


@given(st.permutations(range(1, 13)), st.integers(1, 11), st.integers(1, 8), st.sampled_from([None, "ECAT"]))
def test_first_selects_lowest_ids_in_any_storage_order(tmp_path_factory, ids, split_index, first, within):
    files = {
        "a.dat.gz": create_tokens(dict.fromkeys(ids[:split_index], "oil")),
        "b.dat.gz": create_tokens(dict.fromkeys(ids[split_index:], "tax")),
        # Story 0 is listed but absent, and story 1 is present but not listed.
        "t.qrels.gz": create_qrels(
            *(("CCAT" if n % 2 else "ECAT", n) for n in [*ids, 0][first % 2 :] if n != 1)
        ),
    }
    listed_ids = set([*ids, 0][first % 2 :])
    expected = [n for n in range(1, 13) if not within or (n % 2 == 0 and n in listed_ids)][:first]
    documents = read_corpus(
        write_directory(tmp_path_factory.mktemp("lyrl"), files), first=first, within=within
    )
    assert [int(document.id) for document in documents] == expected
    assert all(document.counts for document in documents)


def test_dataset_rows_are_sorted_by_id(tmp_path):
    files = FILES | {"tokens_train.dat.gz": create_tokens({100: "oil", 10: "bank", 9: "tax"})}
    dataset = load_dataset(CorpusSettings(source=write_directory(tmp_path, files)), TextSettings())
    assert dataset.ids == ["9", "10", "30", "31", "100"]
