"""An experiment's config: located, overridden and validated, with its sweeps expanded."""

import copy
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from probtext.datasets import NAMED_SOURCES, STDIN, CorpusSettings, iterate_lines
from probtext.errors import ProbtextError
from probtext.experiment.settings import EvaluationSettings
from probtext.experiment.yaml_parser import parse_yaml
from probtext.features import TextSettings, read_stop_words
from probtext.kernels import BaseKernel, create_kernel, export_kernel
from probtext.kernels.registry import extend_import_path
from probtext.settings import Settings, suggest_choices

MAX_CONFIG_BYTES = 2**19
MAX_KERNELS = 1000
MAX_CORPORA = 1000

ConfigSource = str | Path | Mapping[str, Any]

_PACKAGE = Path(__file__).parent.parent
# A wheel has the configs inside the package, and a checkout beside it.
BUNDLED_DIRECTORY = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def _convert_to_list(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    return [value] if isinstance(value, dict | BaseKernel) else value


_Topics = Annotated[list[str], Field(min_length=1), BeforeValidator(_convert_to_list)]


class CorpusEntry(CorpusSettings):
    """A corpus in a config. `test` replaces the outer folds, and `topics` overrides the config's."""

    test: CorpusSettings | None = None
    topics: _Topics | None = None

    @model_validator(mode="before")
    @classmethod
    def _inherit_test_keys(cls, values: Any) -> Any:
        """A mapping overrides the corpus's own keys. A path keeps all but those that limit the selection."""
        if not isinstance(values, dict) or (test := values.get(_find_key(values, "test"))) is None:
            return values
        inherited = {str(key).lower(): value for key, value in values.items()}
        excluded = (
            ("test", "topics") if isinstance(test, dict) else ("test", "topics", "first", "until", "split")
        )
        own = {
            str(key).lower(): value
            for key, value in (test if isinstance(test, dict) else {"source": test}).items()
        }
        test = {key: value for key, value in inherited.items() if key not in excluded} | own
        return values | {_find_key(values, "test"): test}

    @property
    def training(self) -> CorpusSettings:
        return CorpusSettings.parse(self.model_dump(exclude={"test", "topics"}))


class _ConfigFile(Settings):
    corpus: CorpusEntry | None = None
    corpora: dict[Annotated[str, Field(min_length=1)], CorpusEntry] | None = Field(
        None, min_length=1, max_length=MAX_CORPORA
    )
    text: TextSettings = TextSettings()
    topics: _Topics | None = None
    kernels: Annotated[list[Any], Field(min_length=1), BeforeValidator(_convert_to_list)]
    evaluation: EvaluationSettings = EvaluationSettings()

    @field_validator("corpora", mode="before")
    @classmethod
    def _check_mapping(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError("should map names to corpora, as in {news: {source: news.csv}}")
        return value


@dataclass(frozen=True)
class Config:
    name: str
    corpora: dict[str, CorpusEntry]  # the key of a lone `corpus` is empty
    text: TextSettings
    topics: list[str] | None
    kernels: list[BaseKernel]
    evaluation: EvaluationSettings

    def export_values(self, topics: Mapping[str, list[str]]) -> dict[str, Any]:
        """An equivalent config with every default filled in. `topics` has those of each corpus."""
        corpora = {key: entry.model_dump(mode="json") for key, entry in self.corpora.items()}
        if "" in corpora:
            selection = {"corpus": corpora[""], "topics": topics[""]}
        else:
            selection = {
                "corpora": {key: values | {"topics": topics[key]} for key, values in corpora.items()}
            }
        return {
            **selection,
            "text": self.text.model_dump(mode="json"),
            "kernels": [export_kernel(kernel) for kernel in self.kernels],
            "evaluation": self.evaluation.model_dump(mode="json"),
        }


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """`source` is a file, a bundled config's name, or a config's values. `overrides` has dotted keys."""
    if isinstance(source, Mapping):
        name, where, directory, values = "run", "config", Path(), copy.deepcopy(dict(source))
    elif isinstance(source, str | Path):
        path = _find_config(source)
        name, where, directory, values = path.stem, str(source), path.parent, _read_config(path)
    else:
        raise ProbtextError(
            f"`config` is a path, a name or a dict, not a {type(source).__name__}. Data goes in `corpus`."
        )
    _resolve_paths(values, directory)
    if overrides and "corpus.source" in overrides:
        values.pop(_find_key(values, "corpora"), None)
    for key, value in (overrides or {}).items():
        _apply_override(values, key, copy.deepcopy(value))
    _resolve_paths(values, Path())

    file = _ConfigFile.parse({key: value for key, value in values.items() if value is not None}, where)
    if file.corpus and file.corpora:
        raise ProbtextError(
            f"{where}: give corpus or corpora, not both. Set one corpus's key as corpora.NAME.KEY."
        )
    if not (corpora := {"": file.corpus} if file.corpus else file.corpora):
        raise ProbtextError(f"{where}: corpus: this key is required, or else corpora")
    try:
        with extend_import_path(directory):
            kernels = _expand_kernels(file.kernels)
    except ProbtextError as error:
        raise ProbtextError(f"{where}: {error}") from error.__cause__
    labels = [kernel.label for kernel in kernels]
    if (baseline := file.evaluation.baseline) and baseline not in labels:
        raise ProbtextError(
            f"{where}: evaluation.baseline: {baseline} is not run. {suggest_choices(baseline, labels)}"
        )
    return Config(name, corpora, file.text, file.topics, kernels, file.evaluation)


def _find_config(source: str | Path) -> Path:
    bundled = {path.stem: path for path in sorted(BUNDLED_DIRECTORY.glob("*.yaml"))}
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if str(source) not in bundled:
        choices = suggest_choices(path.stem, list(bundled))
        raise ProbtextError(f"{source} is neither a file nor the name of a bundled config. {choices}")
    return bundled[str(source)]


def _read_config(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise ProbtextError(
            f"{path} is over a config's limit of {MAX_CONFIG_BYTES:,} bytes. Give data as `corpus`."
        )
    values = parse_yaml("".join(line for _, line in iterate_lines(path)), str(path))
    if not isinstance(values, dict):
        raise ProbtextError(
            f"{path} is not a config: it needs the keys corpus and kernels. Give data as `corpus`."
        )
    return values


def _find_key(section: dict[str, Any], key: str) -> str:
    """`key` in the letter case that `section` uses."""
    return next((spelling for spelling in section if str(spelling).lower() == key.lower()), key)


def _resolve_paths(values: dict[str, Any], directory: Path) -> None:
    """Interpret the config's relative paths from `directory`."""
    corpora = values.get(_find_key(values, "corpora"))
    entries = [(values, _find_key(values, "corpus"))]
    entries += [(corpora, name) for name in corpora] if isinstance(corpora, dict) else []
    for parent, key in entries:
        if isinstance(parent.get(key), str | Path):
            parent[key] = {"source": parent[key]}
        if isinstance(corpus := parent.get(key), dict):
            test = corpus.get(_find_key(corpus, "test"))
            _resolve_source(corpus, "source", directory)
            _resolve_source(*((test, "source") if isinstance(test, dict) else (corpus, "test")), directory)
    for section in ("text", "kernels"):
        _resolve_feature_paths(values.get(_find_key(values, section)), directory)


def _resolve_source(section: dict[str, Any], key: str, directory: Path) -> None:
    source = section.get(key := _find_key(section, key))
    if isinstance(source, str) and source not in (*NAMED_SOURCES, STDIN, ""):
        section[key] = directory / Path(source).expanduser()


def _resolve_feature_paths(node: Any, directory: Path) -> None:
    """Stop lists, vector files and model directories, at any depth of nested kernels."""
    for key, value in (
        node.items() if isinstance(node, dict) else enumerate(node if isinstance(node, list) else [])
    ):
        name = str(key).lower() if isinstance(value, str | Path) else None
        if name == "stop_words":
            node[key] = read_stop_words(value, directory)
        elif name == "vectors" or (name == "embeddings" and (directory / value).is_dir()):
            node[key] = value if isinstance(value, Path) else directory / Path(value).expanduser()
        else:
            _resolve_feature_paths(value, directory)


def _apply_override(values: dict[str, Any], dotted_key: str, value: Any) -> None:
    node: Any = values
    steps = dotted_key.split(".")
    for depth, step in enumerate(steps, 1):
        if isinstance(node, dict):
            key: str | int = _find_key(node, step)
            node.setdefault(key, None)
        elif isinstance(node, list) and step.isdecimal() and int(step) < len(node):
            key = int(step)
        else:
            raise ProbtextError(
                f"Cannot set {dotted_key}: there is no {step} there. A list's items are 0, 1, 2 and so on."
            )
        if depth == len(steps):
            node[key] = value
        elif node[key] is None:
            node[key] = {}
        node = node[key]


def _expand_kernels(entries: list[Any]) -> list[BaseKernel]:
    kernels: list[BaseKernel] = []
    for entry in entries:
        is_sweep = isinstance(entry, dict)
        kernels += _expand_sweep(entry, MAX_KERNELS - len(kernels)) if is_sweep else [create_kernel(entry)]
    label, count = Counter(kernel.label for kernel in kernels).most_common(1)[0]
    if count > 1:
        raise ProbtextError(
            f"kernels: {label} is listed {count} times. Keep one, or give each its own label."
        )
    return kernels


def _expand_sweep(entry: dict[str, Any], max_count: int) -> list[BaseKernel]:
    """A kernel for each combination of the entry's lists of values."""
    choices = [list(value) if _is_sweep(key, value) else [value] for key, value in entry.items()]
    count = math.prod(map(len, choices))
    if not count:
        raise ProbtextError(f"kernel {entry.get(_find_key(entry, 'name'))}: a sweep's list is empty.")
    if count > max_count:
        raise ProbtextError(f"kernels: the sweeps make more than the limit of {MAX_KERNELS:,} kernels.")
    return [create_kernel(dict(zip(entry, values, strict=True))) for values in product(*choices)]


def _is_sweep(key: object, value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return False
    if str(key).lower() == "weights":  # one value is a list already
        return any(isinstance(item, list | tuple) for item in value)
    return str(key).lower() not in ("name", "kernels")
