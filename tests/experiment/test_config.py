import contextlib
import csv
import random

import pytest

from probtext import ProbtextError
from probtext.experiment.config import BUNDLED_DIRECTORY, load_config
from probtext.experiment.yaml_parser import parse_yaml

CLEAN = """corpus: {source: demo, first: 100}
topics: [café, no]
kernels:
  - {name: k2, p: [0.001, 0.5], weighting: idf}
evaluation: {C: [1, 10], seed: 10}
"""
FULL = """corpora:
  banking: {source: train.csv, test: test.csv, label_column: category, first: 500}
  news: {source: reuters21578, split: train, test: {split: test}, topics: [earn]}
kernels:
  - {name: k2, weighting: idf, tune: {p: [0.3, 0.5, 0.7]}}
  - {name: k2, features: [{analyzer: char, ngram_range: [1, 4]}, {stop_words: english, min_df: 2}]}
  - name: sum
    label: hybrid
    weights: [0.5, 0.5]
    kernels:
      - {name: k2, tune: {features: [{ngram_range: [1, 2]}, {stem: false}]}}
      - {name: gaussian, gamma: 1, features: {vectors: vectors.npy}}
evaluation: {protocol: standard, train_sizes: [2000, all, 500]}
"""
ALIAS_EXPANSION = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40)
)


@pytest.fixture
def load_text(tmp_path):
    def load_text(content, *settings):
        path = tmp_path / "my café.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        pairs = (setting.split("=") for setting in settings)
        return load_config(path, {key: parse_yaml(value, key) for key, value in pairs})

    return load_text


def test_clean_config_is_loaded(load_text):
    config = load_text(CLEAN)
    assert [k.label for k in config.kernels] == ["k2(p=0.001, weighting=idf)", "k2(p=0.5, weighting=idf)"]
    assert (config.topics, config.evaluation.C, config.evaluation.seed) == (["café", "no"], [1, 10], 10)
    assert (config.evaluation.protocol, config.evaluation.document_frequencies) == ("standard", "training")


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("0.001", "1e-3").replace("0.5", ".5").replace("seed: 10", "seed: 010"),
        CLEAN.replace("C:", "c:").replace("kernels", "Kernels").replace("k2", "K2").replace("idf", "IDF"),
        CLEAN.replace("[café, no]", "café, no").replace("[1, 10]", "[10, 1.0]"),
        f"# A title\n---\n{CLEAN}text:\n",
    ],
)
def test_spelling_variant_gives_the_same_config(load_text, variant):
    assert load_text(variant) == load_text(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("seed", "sead"), r"evaluation\.sead: unknown key\. Did you mean seed"),
        (CLEAN.replace("kernels", "kernel"), "kernel: unknown key. Did you mean kernels"),
        (CLEAN + "topics: [a]\n", "line 6: the key topics is repeated"),
        (CLEAN + "Topics: [a]\n", "the key topics is repeated"),
        (CLEAN.replace("0.5", "1"), "kernel k2: p: should be less than 1"),
        (CLEAN.replace("0.5", "0"), "kernel k2: p: should be greater than 0"),
        (CLEAN.replace("0.5", "nan"), "p: should be a finite number"),
        (CLEAN.replace("0.5", "0.001"), "listed 2 times"),
        (CLEAN.replace("[0.001, 0.5]", "[]"), "list is empty"),
        (CLEAN.replace("k2", "intersection"), "intersection: p: unknown key"),
        (CLEAN.replace("k2", "k3"), "no kernel 'k3'"),
        (CLEAN.replace("k2", "'nowhere:Kernel'"), "Cannot import the kernel nowhere:Kernel"),
        (CLEAN.replace("k2", "'os:system'"), "must be a subclass"),
        (CLEAN.replace("[1, 10]", "[-1]"), r"evaluation\.C\.0"),
        (CLEAN.replace("seed: 10", "baseline: linear"), "linear is not run"),
        (CLEAN.replace("  - ", "\t- "), "line 4.*tabs"),
        (CLEAN.replace("demo", "!!python/name:os.system"), "no YAML tags"),
        (FULL + "corpus: demo", "corpus or corpora, not both"),
        ("corpora: [a.csv]\nkernels: k2", "should map names to corpora"),
        (FULL.replace("{split: test}", "{spilt: test}"), "test.spilt: unknown key. Did you mean split"),
        (FULL.replace("standard", "standrad"), "protocol: should be 'standard' or 'paper'"),
        (FULL.replace("2000", "0.5"), "train_sizes: each is a number of documents"),
        (FULL.replace("{p: [0.3,", "{gamma: [0.3,"), "tune: there is no parameter gamma"),
        (FULL.replace("0.7]", "7]"), "kernel k2: tune: p: should be less than 1"),
        (FULL.replace("[0.3, 0.5, 0.7]", "0.3"), "tune.p: should be a valid list"),
        (FULL.replace("idf, tune", "idf, p: [0.1, 0.2], tune"), "p=tuned.* is listed 2 times"),
        (FULL.replace("[0.5, 0.5]", "[1]"), "weights has 1 values for 2 kernels"),
        (FULL.replace("[0.5, 0.5]", "[1, -1]"), "weights.1: should be greater than or equal to 0"),
        (FULL.replace("[0.5, 0.5]", "[0, 0]"), "at least one weight"),
        (FULL.replace("gamma: 1", "gamma: [1, 2]"), "gamma.*sweep.*tune"),
        (FULL.replace("gaussian, gamma: 1", "k2"), "needs term counts"),
        (FULL.replace("npy", "npy, min_df: 2"), "cannot be combined"),
        (FULL.replace("[1, 4]", "[4, 1]"), "shortest length first"),
        (FULL.replace("[1, 4]", "[1, 400]"), "less than or equal to 10"),
        (FULL.replace("analyzer", "analyser"), "Did you mean analyzer"),
        (FULL.replace("char,", "char, stem: true,"), "only to the word analyzer"),
        ("corpus: demo\nkernels: [{name: sum}]", "kernels: this key is required"),
        ("corpus: demo\nkernels: [{p: 0.5}]", "needs one name"),
        ("kernels: [k2]", "corpus: this key is required"),
        ("text,labels\nhello,world\n", "not a config"),
        (ALIAS_EXPANSION, "once aliases are expanded"),
        ("corpus: &me [*me]", "once aliases are expanded"),
        ("corpus: " + "[" * 5000, "nested more than"),
        ("#" * 600_000, "limit"),
        (CLEAN.replace("[0.001, 0.5]", f"&p {list(range(3000))}, a: *p, b: *p"), "limit of 1,000 kernels"),
    ],
    ids=lambda value: value[-30:],
)
def test_invalid_config_names_the_cause(load_text, content, cause):
    with pytest.raises(ProbtextError, match=f"my café.yaml.*{cause}"):
        load_text(content)


def test_overrides_replace_values(load_text):
    config = load_text(CLEAN, "evaluation.c=3", "kernels.0.p=0.25", "corpus.first=", "text.stem=no")
    assert (config.evaluation.C, config.corpora[""].first, config.text.stem) == ([3], None, False)
    assert [kernel.p for kernel in config.kernels] == [0.25]
    for setting in ("kernels.7.p=1", "evaluation.seed.x=1"):
        with pytest.raises(ProbtextError, match=setting.partition("=")[0]):
            load_text(CLEAN, setting)


def test_path_is_relative_to_the_config_or_the_working_directory(load_text, tmp_path):
    (tmp_path / "stop.txt").write_text("The\n")
    content = CLEAN.replace("demo", "data/mine.csv") + "text: {stop_words: stop.txt}"
    assert load_text(content).corpora[""].source == str(tmp_path / "data" / "mine.csv")
    assert load_text(content).text.stop_words == ("the",)
    assert load_text(content, "corpus.source=other.csv").corpora[""].source == "other.csv"


def test_test_corpus_inherits_the_keys_of_its_corpus(load_text, tmp_path):
    config = load_text(FULL)
    banking, news = (entry.test for entry in config.corpora.values())
    assert (banking.source, banking.label_column, banking.first) == (
        str(tmp_path / "test.csv"),
        "category",
        None,
    )
    assert (news.source, news.split) == ("reuters21578", "test")
    assert config.evaluation.train_sizes == ["500", "2000", "all"]


def test_spelling_of_a_tuned_value_does_not_change_the_kernel(load_text):
    assert load_text(FULL.replace("0.3, 0.5,", "3e-1, .50,").replace("false", "no")) == load_text(FULL)


def test_exported_config_is_equivalent(load_text):
    paper, full = load_config("paper"), load_text(FULL, "corpora.banking.topics=[a]")
    for config, topics in ((paper, {"": paper.topics}), (full, {"banking": ["a"], "news": ["earn"]})):
        assert vars(load_config(config.export_values(topics))) == vars(config) | {"name": "run"}


def test_bundled_configs_match_the_papers_table(find_data):
    table2, full_year, paper = map(load_config, ["table2", "full-year", "paper"])
    with find_data("../reference/table2.csv").open() as file:
        expected = [(row["kernel"], row["topic"]) for row in csv.DictReader(file)]
    assert [(kernel.label, topic) for kernel in table2.kernels for topic in table2.topics] == expected
    assert (full_year.kernels, full_year.evaluation) == (table2.kernels, table2.evaluation)
    assert (table2.corpora[""].first, full_year.corpora[""].first) == (23_360, None)
    assert all(kernel in paper.kernels for kernel in table2.kernels)
    assert table2.evaluation.protocol == paper.evaluation.protocol == "paper"


def test_fuzzed_config_loads_or_is_rejected(load_text):
    generator = random.Random(0)
    seeds = [CLEAN, FULL, *(path.read_text() for path in sorted(BUNDLED_DIRECTORY.glob("*.yaml")))]
    pieces = [
        *"[]{}:,-&*!|>'\"%@#?~\n\t \0\x85",
        "<<: ",
        "*sweep",
        "1e999",
        "-1",
        '"\\UFFFFFFFF"',
        "~x",
        "9" * 5000,
    ]
    loaded_count = 0
    for _ in range(600):
        text = generator.choice(seeds)
        for _ in range(generator.randint(1, 3)):
            index = generator.randrange(len(text))
            text = text[:index] + generator.choice(pieces) + text[index + generator.randint(0, 6) :]
        with contextlib.suppress(ProbtextError):
            loaded_count += bool(load_text(text).kernels)
    assert 30 < loaded_count < 550
