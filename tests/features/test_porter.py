from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer

from probtext.datasets import CorpusSettings, read_documents
from probtext.features.porter import compute_porter_stem
from probtext.features.tokenizer import split_words

NLTK_STEMMER = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS)
SUFFIXES = (
    "sses ies ss s eed ed ing at bl iz y ational tional enci anci izer bli alli entli eli ousli ization "
    "ation ator alism iveness fulness ousness aliti iviti biliti logi icate ative alize iciti ical ful ness "
    "al ance ence er ic able ible ant ement ment ent sion tion ion ou ism ate iti ous ive ize e ll"
)


@settings(max_examples=150)
@given(st.text("aeyyblstwxzé1", max_size=6), st.sampled_from(["", "", "s", "ed", "ing", "ly", "ness"]))
def test_every_rule_agrees_with_nltk(prefix, inflection):
    for suffix in ["", *SUFFIXES.split()]:
        word = prefix + suffix + inflection
        assert compute_porter_stem(word) == NLTK_STEMMER.stem(word)


def test_reuters_vocabulary_agrees_with_nltk(find_data):
    documents = read_documents(CorpusSettings(source=find_data("reuters21578.tar.gz"), first=5000))
    words = sorted({word for document in documents for word in split_words(document.text)})
    assert len(words) > 20_000
    assert list(map(compute_porter_stem, words)) == list(map(NLTK_STEMMER.stem, words))
