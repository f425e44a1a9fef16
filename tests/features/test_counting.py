import math
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer
from sklearn.feature_extraction.text import CountVectorizer

from probtext.datasets import Document
from probtext.errors import ProbtextError
from probtext.features import FeatureSettings, TextSettings, counting, read_stop_words
from probtext.features.counting import TermCounter
from probtext.features.statistics import TermStatistics
from tests.stories import count_texts, generate_stories

WORDS = st.sampled_from(["oil", "oils", "Taxing", "the", "7", "été", "a"])
TEXTS = st.lists(st.lists(WORDS, max_size=9).map(" ".join), min_size=1, max_size=9)


def build_view(texts, features=None, vocabulary=None, **text_settings):
    counter = TermCounter(TextSettings(**text_settings), FeatureSettings(**features or {}), vocabulary)
    for text in texts:
        counter.add_document(text if isinstance(text, Document) else Document("", text))
    return counter.build_view()


def count_terms(text, features=None, **text_settings):
    view = build_view([text], features, **text_settings)
    return dict(zip(view.terms, view.matrix.toarray()[0].tolist(), strict=True))


def test_each_text_setting_applies():
    text = "The 2 banks banked the 2 bank q4"
    assert count_terms(text) == {"the": 2, "2": 2, "bank": 3, "q4": 1}
    assert count_terms(text, numbers=False) == {"the": 2, "bank": 3, "q4": 1}
    assert count_terms(text, stem=False) == {"the": 2, "2": 2, "banks": 1, "banked": 1, "bank": 1, "q4": 1}
    assert count_terms(text, stop_words=("THE", "banks")) == {"2": 2, "bank": 2, "q4": 1}
    assert count_terms(text, stop_words="english") == {"2": 2, "bank": 3, "q4": 1}
    assert count_terms("a b b b", log_counts=True) == pytest.approx({"a": 1, "b": 1 + math.log(3)})


def test_view_overrides_the_text_settings():
    features = {"stem": False, "stop_words": []}
    assert count_terms("the 2 banks", features, stop_words="english", numbers=False) == {"the": 1, "banks": 1}
    assert count_terms("banks of oil", {"max_characters": 8}) == {"bank": 1, "of": 1}


def test_log_counts_keeps_small_weights_positive():
    document = Document("1", counts={"a": 0.25, "b": math.e, "c": 0})
    assert count_terms(document, log_counts=True) == pytest.approx({"a": 0.25, "b": 2})


def test_stop_words_are_read_from_a_file(tmp_path):
    (tmp_path / "stop.txt").write_text("# mine\nThe, Über\r\ndon't\n", encoding="utf-16")
    text_settings = TextSettings(stop_words=read_stop_words("stop.txt", tmp_path))
    assert text_settings.stop_words == ("don", "t", "the", "über")
    with pytest.raises(ProbtextError, match=r"absent\.txt does not exist"):
        read_stop_words("absent.txt", Path())


def test_unknown_terms_follow_the_vocabulary_in_sorted_order():
    vocabulary = {"tax": 0, "oil": 1}
    view = build_view(["zoo oil", "ant zoo zoo"], vocabulary=vocabulary)
    assert (view.matrix.toarray().tolist(), view.terms) == ([[0, 1, 0, 1], [0, 0, 1, 2]], ["ant", "zoo"])
    assert vocabulary == {"tax": 0, "oil": 1}


@given(TEXTS)
def test_counts_match_a_plain_loop_across_blocks(texts):
    stem = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS).stem
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_ENTRIES_PER_BLOCK", 5)
        view = build_view(texts, stop_words=("the",))
    expected = [Counter(stem(word) for word in text.split() if word != "the") for text in texts]
    assert view.terms == sorted(set().union(*expected))
    assert view.matrix.toarray().tolist() == [[row[term] for term in view.terms] for row in expected]
    assert view.matrix.nnz == sum(map(len, expected))


@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
@pytest.mark.parametrize("padding", [1, 60])  # long texts are counted with NumPy
@settings(max_examples=20)
@given(texts=TEXTS, ngram_range=st.lists(st.integers(1, 6), min_size=2, max_size=2).map(sorted).map(tuple))
def test_analyzer_matches_scikit_learn(analyzer, padding, texts, ngram_range):
    texts = [*texts, "Oil,  gas \n and tin: up by 3%!", "économie 😀 grows" * padding]
    options = {"stop_words": ["the"], "token_pattern": r"\w+"} if analyzer == "word" else {}
    vectorizer = CountVectorizer(analyzer=analyzer, ngram_range=ngram_range, **options)
    expected = vectorizer.fit_transform(texts)
    view = build_view(
        texts, {"analyzer": analyzer, "ngram_range": ngram_range}, stem=False, stop_words=["the"]
    )
    assert view.terms == vectorizer.get_feature_names_out().tolist()
    np.testing.assert_array_equal(view.matrix.toarray(), expected.toarray())


@pytest.mark.parametrize("cutoffs", [{"min_df": 3}, {"max_df": 0.2}, {"min_df": 2, "max_df": 0.25}])
def test_cutoffs_match_scikit_learn(cutoffs):
    texts = [text for text, _ in generate_stories(150)]
    counts = count_texts(texts)
    filtered = TermStatistics.fit(counts[:100], FeatureSettings(**cutoffs)).apply_cutoffs(counts)
    expected = CountVectorizer(**cutoffs).fit(texts[:100]).transform(texts)
    np.testing.assert_array_equal((filtered @ filtered.T).toarray(), (expected @ expected.T).toarray())


def test_term_at_exactly_max_df_is_kept():
    counts = count_texts(["a"] * 29 + ["b"] * 71)  # 0.29 * 100 is below 29 in floating point
    assert TermStatistics.fit(counts, FeatureSettings(max_df=0.29)).document_frequencies.tolist() == [29, 0]


def test_max_features_keeps_the_terms_in_most_documents():
    counts = count_texts(["a a a a b c d", "b c d", "d"])
    filtered = TermStatistics.fit(counts, FeatureSettings(max_features=2)).apply_cutoffs(counts)
    assert filtered.toarray()[0].tolist() == [0, 1, 0, 1]


def test_surface_forms_are_the_most_frequent_spellings():
    counter = TermCounter(TextSettings(stop_words=("the", "and")), FeatureSettings())
    forms = counter.find_surface_forms("The company, the Companies and 2 companies")
    assert forms == {"compani": "companies", "2": "2"}


def test_counting_without_stemming_defers_heavy_imports():
    script = """
import sys
from probtext.datasets import Document
from probtext.features import TextSettings, build_dataset
assert build_dataset([Document("1", "running")], "", TextSettings(stem=False)).terms == ["running"]
assert not {"nltk", "sklearn", "scipy.stats", "lxml", "torch"} & set(sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


@given(
    st.lists(st.text("ab c\né小😀\ud800", max_size=40), min_size=1, max_size=30),
    st.sampled_from([(1, 1), (1, 4), (3, 10)]),
    st.integers(1, 400),
)
def test_blocks_of_character_ngrams_equal_plain_counting(texts, ngram_range, block_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_MIN_VECTORIZED_CHARACTERS", 20)
        patch.setattr(counting, "_CHARACTERS_PER_BLOCK", block_size)
        view = build_view(texts, {"analyzer": "char", "ngram_range": ngram_range}, {"a": 0, "abc": 1})
    for text, row in zip(texts, view.matrix.toarray(), strict=True):
        text, lengths = " ".join(text.split()), range(ngram_range[0], ngram_range[1] + 1)
        expected = Counter(text[start : start + n] for n in lengths for start in range(len(text) - n + 1))
        assert Counter(dict(zip(["a", "abc", *view.terms], row, strict=True))) == expected
