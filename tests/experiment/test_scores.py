import pytest
from hypothesis import given
from hypothesis import strategies as st

from probtext.errors import ProbtextError
from probtext.experiment.scores import FoldScore, format_scores, group_scores, read_scores

CLEAN = """\
kernel,topic,fold,C,tp,fp,fn,f1
"k2(p=0.5, weighting=idf)",café,0,0.3,3,1,1,75.00
linear,café,1,10,0,2,4,0.00
"""
SCORES = [
    FoldScore(3, 1, 1, kernel="k2(p=0.5, weighting=idf)", topic="café", fold=0, C=0.3),
    FoldScore(0, 2, 4, kernel="linear", topic="café", fold=1, C=10),
]
SEMICOLONS = """\
kernel;topic;fold;C;tp;fp;fn;f1
k2(p=0.5, weighting=idf);café;0;0,3;3;1;1;75,00
linear;café;1;10;0;2;4;0
"""
COUNTS = st.integers(0, 30)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("scores") / "scores.csv"


def test_cell_has_the_mean_and_sample_deviation_of_its_folds():
    scores = [
        FoldScore(tp, 10 - tp, 10 - tp, kernel="k", topic="t", fold=fold, C=1)
        for fold, tp in [(2, 9), (0, 5), (1, 7)]
    ]
    cell = group_scores(scores)["k", "t"]
    assert (cell.f1, cell.sd, [score.fold for score in cell.folds]) == (70, 20, [0, 1, 2])


@given(st.text("aé経=+-@'\",;\n 1", min_size=1).map(str.strip).filter(bool), COUNTS, COUNTS, COUNTS)
def test_any_name_survives_a_round_trip(path, name, tp, fp, fn):
    scores = [FoldScore(tp, fp, fn, kernel=name, topic=name, fold=0, C=1e-3, corpus=name, train_size="50")]
    path.write_bytes(format_scores(scores).encode())
    assert read_scores(path) == scores


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("kernel,topic,fold,C", '"Kernel", Topic ,FOLD,c').encode(),
        CLEAN.replace("\n", "\n\n,,,,,,,\n").encode(),
        CLEAN.replace(",3,1,1,", ", 3.0 ,1,1,").replace("0.3", "3E-1").encode(),
        CLEAN.replace("\n", ",remark\n").encode(),
        f"My scores\n\n{CLEAN}".encode(),
        SEMICOLONS.encode(),
        f"sep=;\n{SEMICOLONS}".encode(),
        SEMICOLONS.replace(";", "\t").encode(),
    ],
    ids=range(12),
)
def test_file_saved_by_a_spreadsheet_gives_the_same_scores(path, content):
    path.write_bytes(content)
    assert read_scores(path) == SCORES


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("linear,café,1,3,1,0,0,100", "fold 1 of linear on café is already on line 3"),
        ("linear,t,0,1,many,0,0,0", "tp should be a number"),
        ("linear,t,0,1,1,-1,0,100", "fp should be a number, 0 or more"),
        ("linear,t,0,1,1.5,0,0,100", "tp should be a whole number"),
        ("linear,t,0,1,1e308,0,0,100", "tp should be a whole number"),
        ("linear,t,0,nan,1,0,0,100", "C should be a number"),
        ("linear,t,0,1,1,1,1,nan", "f1 should be a number"),
        ("linear,t,0,1,1,1,1,90", "f1 is 90, but tp, fp and fn give 50.00"),
        ("linear,t,0,1,1", "fp is empty"),
        (",t,0,1,1,0,0,100", "kernel is empty"),
        ('"linear,t,0,1,1,0,0,100', "a quote is left open"),
    ],
)
def test_invalid_row_is_reported_with_its_line(path, row, message):
    path.write_text(f"{CLEAN}{row}\n", encoding="utf-8")
    with pytest.raises(ProbtextError, match=f"scores.csv, line 4: {message}"):
        read_scores(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header"),
        (b"kernel,topic,f1,sd\nlinear,E11,57.1,1.8\n", "line 1: one column should be named fold"),
        (b"kernel,topic,fold,C,tp,tp,fp,fn,f1\n", "one column should be named tp"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "scores.csv"),
    ],
)
def test_file_of_another_kind_is_rejected(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ProbtextError, match=message):
        read_scores(path)


@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.binary(max_size=4))
def test_corrupt_file_gives_scores_or_an_error(path, start, deleted_count, noise):
    path.write_bytes(CLEAN.encode()[:start] + noise + CLEAN.encode()[start + deleted_count :])
    try:
        assert all(0 <= score.f1 <= 100 for score in read_scores(path))
    except ProbtextError as error:
        assert "scores.csv" in str(error)
