import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probtext.features.tokenizer import split_words, stem_word


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("U.S. rates_rose 3.5% in Q4", "u s rates rose 3 5 in q4"),
        ("CAFÉ cafe\u0301 naïve", "café café naïve"),
        ("Привет, ΚΌΣΜΕ", "привет κόσμε"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("東京タワーへGo、한국어 말", "東 京 タ ワ ー へ go 한국어 말"),
        ("it’s\u00a0ok ❤\ufe0f —", "it s ok"),
        ("zero\u200bwidth", "zero width"),
    ],
)
def test_text_is_split_into_words(version, text, expected):
    assert split_words(text, version) == expected.split()


@pytest.mark.parametrize("character", "\u200c\u200d\u00ad\u2060\ufeff\u200e")
def test_format_character_splits_a_word_only_in_version_1(character):
    assert split_words(f"co{character}operate") == ["cooperate"]
    assert split_words(f"co{character}operate", 1) == ["co", "operate"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("น้ำมันแพง", "น้ำ ำมั มัน นแ แพ พง"),
        ("ราคา100บาท OK ก็", "รา าค คา 100 บา าท ok ก็"),
        ("ສະບາຍດີ", "ສະ ະບ ບາ າຍ ຍດີ"),
        ("កម្ពុជា", "កម្ ម្ពុ ពុជា"),
        ("မြန်မာ။", "မြန် န်မာ"),
    ],
    ids=["Thai", "Thai and Latin", "Lao", "Khmer", "Burmese"],
)
def test_unspaced_script_gives_character_pairs(text, expected):
    assert split_words(text) == expected.split()


def test_version_1_keeps_an_unspaced_run_whole():
    assert split_words("น้ำมันแพง มาก", 1) == ["น้ำมันแพง", "มาก"]


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_fast_path_matches_the_general_path(text):
    assert split_words(f"{text} é") == [*split_words(text), "é"]


@given(st.text())
def test_words_are_independent_of_the_normal_form(text):
    assert split_words(unicodedata.normalize("NFD", text)) == split_words(unicodedata.normalize("NFC", text))


def test_stems_follow_porters_programs():
    # NLTK's default mode gives "die" and "sky" here.
    words = ["caresses", "ponies", "dying", "skies", "s", "oed", "y" * 1200]
    assert list(map(stem_word, words)) == ["caress", "poni", "dy", "ski", "s", "o", "y" * 1200]
