"""Reading and stemming generated RCV1 stories: probtext beside a plain ElementTree and NLTK loop."""

import datetime
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from nltk.stem.porter import PorterStemmer

from benchmarks.common import create_temporary_directory, measure_call
from probtext.datasets import CorpusSettings
from probtext.datasets.dataset import Dataset
from probtext.features import TextSettings, load_dataset

STORIES_PER_DAY = 2_200
MEDIAN_WORDS = 200
VOCABULARY_SIZE = 400_000
ZIPF_EXPONENT = 1.3  # gives about the paper's 136,469 terms in 23,360 stories
SUFFIXES = ["", "", "", "", "s", "ed", "ing", "er", "ly", "ation", "ment", "ies", "al", "ness"]
STORY_TEMPLATE = """<?xml version="1.0" encoding="iso-8859-1" ?>
<newsitem itemid="{number}" id="root" date="{day}" xml:lang="en">
<title>UK: {headline}</title>
<headline>{headline}</headline>
<dateline>LONDON {day}</dateline>
<text>
{paragraphs}
</text>
<copyright>Generated text</copyright>
<metadata>
<codes class="bip:countries:1.0">
{country}</codes>
<codes class="bip:topics:1.0">
{topics}</codes>
<dc element="dc.date.created" value="{day}"/>
<dc element="dc.publisher" value="Generated"/>
<dc element="dc.date.published" value="{day}"/>
<dc element="dc.source" value="Generated"/>
<dc element="dc.creator.location" value="LONDON"/>
</metadata>
</newsitem>
"""
CODE_TEMPLATE = """  <code code="{code}">
    <editdetail attribution="Generated" action="confirmed" date="{day}"/>
  </code>
"""


def generate_words(random: np.random.Generator) -> list[str]:
    """Words in order of frequency: short ones first, then inflected ones, numbers and a few accents."""
    syllables = [onset + vowel for onset in "bcdfghlmnprstvw" for vowel in "aeiou"]
    words = []
    for rank, indices in enumerate(random.integers(len(syllables), size=(VOCABULARY_SIZE, 3)).tolist()):
        root = "".join(syllables[index] for index in indices[: 1 + (rank > 40) + (rank > 3_000)])
        if rank % 12 == 11:
            words.append(str(rank))
        else:
            words.append(root + ("é" if rank % 2_000 == 1_000 else SUFFIXES[rank % len(SUFFIXES)]))
    return words


def write_stories(directory: Path, count: int, seed: int = 0) -> list[Path]:
    """Stories in NIST's layout, with log-normal lengths and words that follow Zipf's law."""
    random = np.random.default_rng(seed)
    vocabulary = np.array(generate_words(random), dtype=object)
    shares = np.cumsum((np.arange(VOCABULARY_SIZE) + 2.7) ** -ZIPF_EXPONENT)
    files = []
    for index in range(count):
        number, day = 2286 + index, datetime.date(1996, 8, 20) + datetime.timedelta(index // STORIES_PER_DAY)
        length = int(random.lognormal(np.log(MEDIAN_WORDS), 0.7))
        words = vocabulary[np.searchsorted(shares, random.random(8 + length) * shares[-1])].tolist()
        sentences = (" ".join(words[start : start + 25]).capitalize() for start in range(8, len(words), 25))
        story = STORY_TEMPLATE.format(
            number=number,
            day=day,
            headline=" ".join(words[:8]).capitalize(),
            paragraphs="\n".join(f"<p>{sentence}.</p>" for sentence in sentences),
            country=CODE_TEMPLATE.format(code="UK", day=day),
            topics="".join(
                CODE_TEMPLATE.format(code=code, day=day) for code in (f"E{index % 5 + 1}1", "ECAT")
            ),
        )
        files.append(directory / f"{day:%Y%m%d}" / f"{number}newsML.xml")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        files[-1].write_text(story, encoding="iso-8859-1")
    return files


def count_with_plain_loop(
    files: list[Path], stem: Callable[[str], str]
) -> list[tuple[Counter[str], list[str]]]:
    """Each story's counts and topics."""
    word = re.compile(r"[^\W_]+")
    stories = []
    for file in files:
        root = ElementTree.parse(file).getroot()
        text = " ".join([root.findtext("headline", ""), *(p.text or "" for p in root.findall("text/p"))])
        codes = root.findall("metadata/codes[@class='bip:topics:1.0']/code")
        stories.append(
            (Counter(map(stem, word.findall(text.lower()))), [code.attrib["code"] for code in codes])
        )
    return stories


def check_agreement(dataset: Dataset, stories: list[tuple[Counter[str], list[str]]]) -> None:
    counts = dataset.counts
    for row, (expected, topics) in enumerate(stories):
        span = slice(counts.indptr[row], counts.indptr[row + 1])
        terms = (dataset.terms[column] for column in counts.indices[span].tolist())
        actual = dict(zip(terms, counts.data[span].tolist(), strict=True))
        if actual != expected or set(dataset.topics[row]) != set(topics):
            raise SystemExit(f"Story {dataset.ids[row]} differs from the plain loop's.")


def measure_ingestion(story_count: int = 100_000, peer_story_count: int = 20_000) -> None:
    """100,000 generated XML stories, beside a plain loop on a fifth of them, scaled up. About 2 minutes."""
    stem = PorterStemmer(PorterStemmer.MARTIN_EXTENSIONS).stem
    with create_temporary_directory() as directory:
        files = write_stories(directory / "rcv1", story_count)
        corpus = CorpusSettings(source=str(directory / "rcv1"))
        cold, dataset = measure_call(lambda: load_dataset(corpus, TextSettings()))
        warm, cached = measure_call(lambda: load_dataset(corpus, TextSettings()))
        plain, counted = measure_call(lambda: count_with_plain_loop(files[:peer_story_count], stem))
        check_agreement(dataset, counted)
        memoised, counted = measure_call(lambda: count_with_plain_loop(files, cache(stem)))
        check_agreement(cached, counted)

    plain *= story_count / peer_story_count
    scaled = f" (scaled up from {peer_story_count:,} stories)"
    words = dataset.counts.sum(dtype=np.float64) / story_count
    print(
        f"{story_count:,} generated XML stories of {words:.0f} words on average, {len(dataset.terms):,} terms"
    )
    print(f"probtext, cold cache            {cold:6.1f} s")
    print(f"probtext, warm cache            {warm:6.1f} s")
    print(f"plain loop                      {plain:6.1f} s  {plain / cold:.1f} times as long{scaled}")
    print(f"plain loop, stemming words once {memoised:6.1f} s  {memoised / cold:.1f} times as long")
    print("The counts and topics agree.")
