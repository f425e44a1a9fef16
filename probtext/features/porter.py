"""Porter's algorithm (1980) as in his own programs, which is NLTK's `MARTIN_EXTENSIONS` mode.

Importing NLTK imports scikit-learn, which takes longer than a whole short command. So NLTK's stemmer is the
tests' reference, and not a dependency.
"""

from collections.abc import Mapping

_PLURALS = {"sses": "ss", "ies": "i", "ss": "ss", "s": ""}
_DOUBLE_SUFFIXES = {
    "ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize", "bli": "ble",
    "alli": "al", "entli": "ent", "eli": "e", "ousli": "ous", "ization": "ize", "ation": "ate", "ator": "ate",
    "alism": "al", "iveness": "ive", "fulness": "ful", "ousness": "ous", "aliti": "al", "iviti": "ive",
    "biliti": "ble", "logi": "log",
}  # fmt: skip
_DERIVATIONS = {"icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": ""}
_FINAL_SUFFIXES = dict.fromkeys(
    (
        "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ou", "ism", "ate",
        "iti", "ous", "ive", "ize",
    ),
    "",
)  # fmt: skip


def compute_porter_stem(word: str) -> str:
    """`word` is in lower case."""
    if len(word) <= 2:
        return word
    word = _remove_inflection(_replace_suffix(word, _PLURALS, 0))  # steps 1a and 1b
    if word.endswith("y") and "v" in _classify_letters(word[:-1]):  # step 1c
        word = word[:-1] + "i"
    word = _replace_suffix(_replace_suffix(word, _DOUBLE_SUFFIXES, 1), _DERIVATIONS, 1)  # steps 2 and 3
    word = _replace_suffix(word, {"ion": ""} if word.endswith(("sion", "tion")) else _FINAL_SUFFIXES, 2)
    if word.endswith("e") and _compute_measure(word[:-1]) > 0 and not _is_short_stem(word[:-1]):  # step 5
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _compute_measure(word) > 1 else word


def _remove_inflection(word: str) -> str:
    if word.endswith("eed"):
        return _replace_suffix(word, {"eed": "ee"}, 1)
    stem = word.removesuffix("ed" if word.endswith("ed") else "ing")
    if stem == word or "v" not in (classes := _classify_letters(stem)):
        return word
    if stem.endswith(("at", "bl", "iz")):
        return stem + "e"
    if stem[-2:-1] == stem[-1] and classes[-1] == "c":
        return stem if stem[-1] in "lsz" else stem[:-1]
    return stem + "e" if _is_short_stem(stem) else stem


def _replace_suffix(word: str, replacements: Mapping[str, str], min_measure: int) -> str:
    """Only the first suffix that matches is considered."""
    for suffix in filter(word.endswith, replacements):
        stem = word.removesuffix(suffix)
        return stem + replacements[suffix] if _compute_measure(stem) >= min_measure else word
    return word


def _is_short_stem(stem: str) -> bool:
    """Porter's condition (m = 1 and *o)."""
    classes = _classify_letters(stem)
    return classes.count("vc") == 1 and classes.endswith("cvc") and stem[-1] not in "wxy"


def _compute_measure(stem: str) -> int:
    return _classify_letters(stem).count("vc")


def _classify_letters(word: str) -> str:
    """A "v" for each vowel and a "c" for each consonant. After a consonant, y is a vowel."""
    classes = ""
    for letter in word:
        classes += "v" if letter in "aeiou" or (letter == "y" and classes.endswith("c")) else "c"
    return classes
