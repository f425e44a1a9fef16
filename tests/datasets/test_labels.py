import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from probtext.datasets import parse_label_column
from probtext.errors import ProbtextError
from tests.datasets.samples import read_corpus, summarize_documents, write_file

PRINTED_PAIRS = [
    *("['oil', 'income tax']", "('oil', 'income tax')", "{'oil', 'income tax'}", '["oil","income tax"]'),
    *("['oil'\n 'income tax']", "array(['oil', 'income tax'], dtype='<U10')", "[u'oil', b'income tax']"),
    *("[np.str_('oil'), np.str_('income tax')]", "frozenset({'oil', 'income tax'})"),
    *("Index(['oil', 'income tax'], dtype='object')", "dict_keys(['oil', 'income tax'])"),
    *('c("oil", "income tax")', 'list("oil", "income tax", NA)', "'oil', 'income tax'"),
    *('{oil,"income tax"}', '{oil,"income tax",NULL}', "ARRAY['oil','income tax']", "[oil, income tax]"),
    *("WrappedArray(oil, income tax)", "[['oil', 'income tax']]", "['oil', None, 'income tax', nan]"),
    *('{"choices": ["oil", "income tax"]}', '{"oil": 1.0, "income tax": 1, "rye": 0}'),
    *("{'oil': True, 'income tax': True, 'rye': False}", "[{'name': 'oil'}, {'name': 'income tax'}]"),
    '[{"id": 4, "label": "oil"}, {"id": 5, "label": "income tax"}]',
]


@pytest.fixture
def read_topics(tmp_path):
    """A function from rows of label cells to the topics that a CSV file of them gives, joined by "+"."""

    def read_column(cells, header=("labels",), **settings):
        content = io.StringIO()
        rows = (["x", *([cell] if isinstance(cell, str) else cell)] for cell in cells)
        csv.writer(content).writerows([["text", *header], *rows])
        path = write_file(tmp_path / "t.csv", content.getvalue())
        return ["+".join(d.topics) for d in read_corpus(path, label_column=header, **settings)]

    return read_column


@pytest.mark.parametrize("cell", PRINTED_PAIRS)
def test_printed_collection_is_parsed(read_topics, cell):
    assert read_topics([cell, "rye"]) == ["income tax+oil", "rye"]
    assert parse_label_column([cell]) == [("income tax", "oil")]


@pytest.mark.parametrize(
    "cell", ["[]", "()", "{}", "set()", "character(0)", "array([], dtype=int64)", "NA", "nan", "[nan]"]
)
def test_empty_collection_has_no_topics(read_topics, cell):
    assert read_topics([cell, "['a']"]) == ["", "a"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["[ 2 11]", "[0]", "(3,)", "c(1L, 2L)", "{4,5}", "tensor([6, 7])"],
            ["11+2", "0", "3", "1+2", "4+5", "6+7"],
        ),
        (["1", "1.0", "1.000000000000000000e+00", "NA", "2.5", "01"], ["1", "1", "1", "", "2.5", "01"]),
        (["c(1, 3)", "2:4"], ["1+3", "2+3+4"]),
        (["[0, 1]", "[]"], ["0+1", ""]),
        (["0 2", "1"], ["0+2", "1"]),
        (["[0]", "[1]", "[0, 1]"], ["0", "1", "0+1"]),
        (["[1, 0]", "[0, 1]"], ["0", "1"]),
        (["[1. 0. 1.]", "[0. 0. 0.]", ""], ["0+2", "", ""]),
        (["[ True False  True]", "[False, True, False]", "c(TRUE, FALSE, FALSE)"], ["0+2", "1", "0"]),
        (["[[1 0 0]]", "{f,t,t}"], ["0", "1+2"]),
        (["1,0,0", "0,1,1"], ["0", "1+2"]),
        (["1 0 0", "0 1 1"], ["0", "1+2"]),
        (["[1, -1, -1]", "[-1, 1, 1]"], ["0", "1+2"]),
        (["[bug]", "[new feature]", "[bug, new feature]"], ["bug", "new feature", "bug+new feature"]),
        (["(a, b)", "(a)"], ["a+b", "a"]),
        (["[a; b]", "[a]"], ["a+b", "a"]),
        (["[a|b]", "[c, d]"], ["a+b", "c+d"]),
        (["<c><java>", "<c>", "#a #b"], ["<c>+<java>", "<c>", "#a+#b"]),
        (["a\nb", "a"], ["a+b", "a"]),
        (["[deleted]", "(none)", "None", "NA", "C#", "list(s) of x"], None),
        (["very good", "good", "very bad", "bad", "Sci/Tech", "R&D", "'90s", "Health (general)"], None),
    ],
)
def test_column_syntax_is_inferred(read_topics, cells, expected):
    assert read_topics(cells) == (expected or cells)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["oil", "tax", "oil tax"], "line 4.*' '.*`label_separator`"),
        (["oil", "tax", "oil#tax"], "line 4.*'#'.*`label_separator`"),
        (["[oil]", "[tax]", "[oil tax]"], "line 4.*`label_separator`"),
        ([f"t{a} t{b}" for a in range(12) for b in range(a)], "`label_separator`"),
        (["health (diet, sport)", "tax"], "line 2.*`label_separator`"),
        (["farm bank", "bank", "bank sport"], "line 2.*`label_separator`"),
        (['[[0, 5, "PER"]]'], "nested"),
        (["Counter({'a': 2})"], "unknown notation"),
        (["1,0", "2,0"], "decimal commas"),
        (["[1, 0, 0]", "[0, 1]"], "line 3.*length 3"),
        (["[0.2, 0.8]", "[1, 0]"], "line 2.*scores or counts"),
        (["[1, 0, 0]", "[3, 0, 0]"], "line 3.*scores or counts"),
        (["[0 0 1 ... 0 0 0]"], "ellipsis"),
        (["['oil', 'ta"], "line 2.*incomplete"),
        (['[[0, 5, "PER"], [6, 9, "ORG"]]'], "nested"),
        (['{"oil": 0.9, "tax": 0.1}'], "objects"),
        (['[{"label": "oil", "score": 0.1}]'], "objects"),
    ],
)
def test_ambiguous_column_is_rejected(read_topics, cells, message):
    with pytest.raises(ProbtextError, match=message):
        read_topics(cells)


def test_label_separator_resolves_ambiguity(read_topics):
    cells = ["oil", "tax", "oil tax"]
    assert read_topics(cells, label_separator=" ") == ["oil", "tax", "oil+tax"]
    assert read_topics([f"[{cell}]" for cell in cells], label_separator=" ") == ["oil", "tax", "oil+tax"]
    assert read_topics([*cells, "[a, b]"], label_separator="none") == [*cells, "[a, b]"]


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        (("oil", "tax"), [("1", "0"), ("1.0", "TRUE"), ("", "no"), ("", "x")], ["oil", "oil+tax", "", "tax"]),
        (("label_0", "label_1"), [("1", "0"), ("0", "1")], ["label_0", "label_1"]),
        (("main", "other"), [("oil", "tax"), ("rye", "")], ["oil+tax", "rye"]),
        (("label1", "label2"), [("0", "3"), ("1", "")], ["0+3", "1"]),
    ],
)
def test_several_label_columns_are_combined(read_topics, header, rows, expected):
    assert read_topics(rows, header) == expected


@pytest.mark.parametrize("header", [("oil", "tax"), ("c1", "c2")])
@pytest.mark.parametrize("value", ["0.7", "2", "maybe"])
def test_invalid_indicator_is_rejected(read_topics, header, value):
    with pytest.raises(ProbtextError, match=f"line 3: the label column '{header[1]}' holds '{value}'"):
        read_topics([("0", "0"), ("1", value)], header)


def test_rows_of_one_document_are_merged(tmp_path):
    content = "id,text,label\n1,a,oil\n2,b,oil\n2,b,oil\n3,c,oil\n1,a,tax\n3,d,tax\n,e,oil\n,e,tax\n"
    assert summarize_documents(read_corpus(write_file(tmp_path / "t.csv", content))) == [
        ("1", "a", ("oil", "tax")),
        *[("2", "b", ("oil",))] * 2,
        *[("3", "c", ("oil",)), ("3", "d", ("tax",)), ("7", "e", ("oil",)), ("8", "e", ("tax",))],
    ]


def test_repeated_texts_without_id_are_reported(tmp_path):
    notes = []
    assert len(read_corpus(write_file(tmp_path / "t.csv", "key,text,label\n1,a,oil\n1,a,tax\n"), notes)) == 2
    assert "give `id_column`" in notes[0]


LABEL = st.text(st.sampled_from("ab é,;|\"'\\[](){}:日"), max_size=8).map("x{}x".format)
PRINTERS = [repr, json.dumps, lambda labels: repr(tuple(labels)), lambda labels: str(np.array(labels))]


@given(st.lists(st.lists(LABEL, max_size=4), min_size=1, max_size=4), st.sampled_from(PRINTERS))
def test_printed_labels_round_trip(label_lists, printer):
    expected = [tuple(sorted(set(labels))) for labels in label_lists]
    assert parse_label_column([printer(labels) for labels in label_lists]) == expected


MATRIX = [[1, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "values",
    [
        *(MATRIX, np.array(MATRIX, float), np.array(MATRIX, bool), sparse.csr_array(MATRIX)),
        *(sparse.coo_matrix(MATRIX), pd.DataFrame(MATRIX), pd.Series(list(np.array(MATRIX)), index=[7, 7])),
        *([{0, 2}, None], [(0.0, np.int64(2)), np.nan], [np.array([0, 2]), pd.NA], iter([["0", "2"], []])),
    ],
)
def test_in_memory_containers_give_same_topics(values):
    assert parse_label_column(values) == [("0", "2"), ()]


def test_in_memory_scalar_is_one_label():
    assert parse_label_column(["a, b", "a", "b", "a b", "0 2"]) == [
        ("a, b",),
        ("a",),
        ("b",),
        ("a b",),
        ("0 2",),
    ]
    assert parse_label_column(pd.Series([1, None, 2])) == [("1",), (), ("2",)]
    assert parse_label_column(np.array([[0], [1]])) == [("0",), ("1",)]


@pytest.mark.parametrize(
    "values",
    ["abc", 3, [0.5], [np.float32(0.5)], [object()], sparse.csr_array([[2, 0]]), np.full((2, 2), 0.5)],
)
def test_invalid_in_memory_labels_are_rejected(values):
    with pytest.raises(ProbtextError, match="labels"):
        parse_label_column(values)
