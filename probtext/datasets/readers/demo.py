"""A corpus that needs no download: the installed SciPy's docstrings, labelled by subpackage."""

import importlib
import inspect
import re
import warnings
from collections.abc import Iterator

from probtext.datasets.context import ReaderContext
from probtext.datasets.document import Document

_SUBPACKAGES = "fft integrate interpolate linalg ndimage optimize signal sparse spatial special stats"
_EXAMPLES = re.compile(r"^ *Examples\n *-+$", re.MULTILINE)


def read_corpus(context: ReaderContext) -> Iterator[Document]:
    """In order of name, so that `first` takes from every topic."""
    seen_texts = set()
    for name, topic, text in sorted(_collect_docstrings(), key=lambda entry: (entry[0].lower(), entry)):
        if text and text not in seen_texts:  # aliases share a docstring
            seen_texts.add(text)
            yield Document(f"{topic}.{name}", text, (topic,))


def _collect_docstrings() -> list[tuple[str, str, str]]:
    docstrings = []
    with warnings.catch_warnings(action="ignore"):  # some public names are deprecated
        for topic in _SUBPACKAGES.split():
            package = importlib.import_module(f"scipy.{topic}")
            for name in package.__all__:
                if callable(member := getattr(package, name)):
                    # Examples import the subpackage by name, which leaks the label.
                    docstrings.append(
                        (name, topic, _EXAMPLES.split(inspect.cleandoc(member.__doc__ or ""))[0])
                    )
    return docstrings
