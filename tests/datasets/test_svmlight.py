import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from probtext.errors import ProbtextError
from tests.datasets.samples import read_corpus, write_file


@pytest.mark.parametrize("zero_based", [True, False])
def test_scikit_learn_dump_round_trips(tmp_path, zero_based):
    random = np.random.default_rng(0)
    counts, labels = random.poisson(0.4, (60, 4)), random.integers(2, size=(60, 3))
    counts[7] = labels[7] = 0
    path = tmp_path / "counts.svm"
    dump_svmlight_file(counts, labels, str(path), zero_based=zero_based, multilabel=True, comment="made here")
    documents = read_corpus(path)
    first = 0 if zero_based else 1
    assert [[d.counts.get(str(first + j), 0) for j in range(4)] for d in documents] == counts.tolist()
    assert [[str(j) in d.topics for j in range(3)] for d in documents] == labels.astype(bool).tolist()


def test_format_is_detected_without_suffix(tmp_path):
    documents = read_corpus(write_file(tmp_path / "train", "+1 qid:3 2:1e-3 10:2 # note\n\n-1.0 02:4\n"))
    assert [(d.topics, d.counts) for d in documents] == [(("1",), {"2": 0.001, "10": 2}), (("-1",), {"2": 4})]


@pytest.mark.parametrize("fields", ["3:-1", "3:nan", "3:inf", "3:1e40", "3:1,5", "3", "x:1", "3:1 3:2"])
def test_invalid_count_error_names_line(tmp_path, fields):
    with pytest.raises(ProbtextError, match=r"a\.svm, line 2"):
        read_corpus(write_file(tmp_path / "a.svm", f"1 1:1\n1 {fields}\n"))


@pytest.mark.parametrize(
    "content",
    [
        "3,7 1:2\n9 4:1\n",
        "3, 7 1:2\n9 4:1\n",
        "3 7 1:2\n9 4:1\n",
        "3,7\t1:2\r\n9\t4:1",
        "2 5 10\n3,7 1:2\n9 4:1\n",
        "# made here\n3.0,7.0 qid:1 cost:2 1:2 # a\n+9 sid:4 4:1\n",
    ],
)
def test_format_variants_give_same_documents(tmp_path, content):
    documents = read_corpus(write_file(tmp_path / "train.txt", content))
    assert [(d.id, d.topics, d.counts) for d in documents] == [
        ("1", ("3", "7"), {"1": 2}),
        ("2", ("9",), {"4": 1}),
    ]
