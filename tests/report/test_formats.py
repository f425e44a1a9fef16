import re
import shutil
import subprocess
from dataclasses import replace

import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from probtext.files import escape_control_characters
from probtext.report.blocks import Entry, Row, Table
from probtext.report.latex import format_latex
from probtext.report.markdown import format_markdown
from probtext.report.topics import create_f1_table, orient_table
from tests.report.runs import ALL_KERNELS, SPECIAL_NAMES, create_results, create_summary

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def create_table(results):
    return orient_table(create_f1_table(create_summary(results), ""))


def render_markdown(table):
    return lxml.html.fromstring(MarkdownIt("commonmark").enable("table").render(format_markdown([table])))


def compile_latex(table, directory):
    """The PDF's text and LaTeX's log."""
    (directory / "table.tex").write_text(format_latex([table], "test"), encoding="utf-8")
    (directory / "main.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    latex = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main"], cwd=directory, capture_output=True
    )
    log = latex.stdout.decode(errors="replace")
    assert latex.returncode == 0, log
    return subprocess.check_output(
        ["pdftotext", "-layout", "main.pdf", "-"], cwd=directory, encoding="utf-8"
    ), log


@given(
    st.text("ab1\\`*_[]()<>&;|$~#!+-.:/\n", min_size=1) | st.sampled_from([*SPECIAL_NAMES, "&amp;", "`a|b`"])
)
def test_any_name_stays_text_in_markdown(name):
    page = render_markdown(Table(f"On {name} here", "kernel", [name], [Row(name, [Entry("1")])]))
    cells = page.xpath("//th | //td")
    assert [cell.text_content() for cell in cells] == [
        "kernel",
        escape_control_characters(name),
        escape_control_characters(name),
        "1",
    ]
    assert not any(len(cell) for cell in cells)


def test_best_score_is_bold_and_marked():
    table = create_table(
        create_results(kernels=["a", "b"], topics=["t"], true_f1=lambda k, t: 70 + 9 * (k == "b"))
    )
    best = table.rows[1].entries[0].value
    assert render_markdown(table).xpath("//td/strong/text()") == [best, best]
    assert render_markdown(table).xpath("//td/sup/text()") == ["+", "+"]
    assert format_latex([table], "test").count(rf"\textbf{{{best}}}") == 2


@needs_latex
def test_any_name_compiles_and_stays_text(tmp_path):
    alphabet = "".join(map(chr, [*range(1, 0x250), *range(0x2010, 0x2030), 0x20AC, 0x1F600]))
    chunks = [alphabet[start : start + 20] for start in range(0, len(alphabet), 20)]
    names = [*SPECIAL_NAMES, r"\input{x}", "^^5cend", *chunks]
    table = create_table(create_results(kernels=["linear", "[a]", "*b"], topics=names, name="50% & <more>"))
    text, _ = compile_latex(table, tmp_path)
    for expected_text in [
        "R&D",
        "50%",
        "<b>",
        "=1+1",
        "a|b",
        "[x](y)",
        "-1--2",
        r"\input{x}",
        "U+7D4C",
        "50% & <more>",
    ]:
        assert expected_text in text


@needs_latex
@pytest.mark.parametrize("topics", [None, [f"topic {i}" for i in range(90)]])
def test_large_tables_fit_the_page(tmp_path, topics):
    results = create_results(kernels=ALL_KERNELS, noise=9, **({"topics": topics} if topics else {}))
    table = create_table(replace(results, scores=results.scores[5:]))
    text, log = compile_latex(table, tmp_path)
    assert "Overfull" not in log and "too large" not in log and "multiply defined" not in log
    assert text.count("±") > sum(bool(entry.deviation) for row in table.rows for entry in row.entries)


def test_every_latex_float_has_its_own_label():
    table = create_table(create_results(kernels=["a"], topics=[f"t{index}" for index in range(50)]))
    source = format_latex([table, table], "f1")
    labels = re.findall(r"\\caption\{.*\}\n\\label\{(.+)\}", source)
    assert labels == ["tab:f1", "tab:f1-part-2", "tab:f1-2", "tab:f1-2-part-2"]
    assert source.count(r"\begin{table}") == 4


@given(st.lists(st.integers(1, 20), min_size=1, max_size=30), st.integers(30, 120))
def test_split_columns_fit_and_keep_every_entry(widths, limit):
    table = Table(
        "", "name", ["c" * width for width in widths], [Row("row", [Entry(str(w)) for w in widths])]
    )
    parts = table.split_columns(limit)
    assert [entry for part in parts for entry in part.rows[0].entries] == table.rows[0].entries
    assert all(len("  ".join([part.row_heading, *part.columns])) <= limit for part in parts)
