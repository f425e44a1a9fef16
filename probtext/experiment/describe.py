"""The manifest of a run that is about to start."""

import hashlib
import inspect
import marshal
import platform
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil

from probtext.backends.cpu.gram import GramEvaluator
from probtext.datasets.dataset import WORD_VIEW
from probtext.experiment.config import Config
from probtext.experiment.corpus import CorpusInputs
from probtext.experiment.manifest import METHOD, CorpusRecord, KernelRecord, Manifest
from probtext.features import FeatureSettings
from probtext.features.embeddings import load_encoder
from probtext.kernels import BaseKernel, Kernel, export_kernel
from probtext.kernels.fitted import Fitting, fit_kernel, list_feature_settings
from probtext.kernels.registry import list_plugin_parts
from probtext.model_selection.decision import infer_topics_per_document
from probtext.resources import count_usable_cores
from probtext.version import __version__

_LIBRARIES = ("libsvm-official", "numba", "numpy", "scikit-learn", "scipy")
_PROBE_ROW_COUNT = 256
_PROBE_LENGTH = 16


def describe_run(config: Config, corpora: Sequence[CorpusInputs], device: str) -> Manifest:
    return Manifest(
        method=METHOD,
        config=config.export_values({inputs.key: inputs.topics for inputs in corpora}),
        kernels=[_describe_kernel(kernel) for kernel in config.kernels],
        corpora=[_describe_corpus(inputs, config.kernels, device) for inputs in corpora],
        versions={
            "probtext": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
        },
        machine={
            "system": platform.system(),
            "architecture": platform.machine(),
            "cores": count_usable_cores(),
            "memory_bytes": psutil.virtual_memory().total,
        },
    )


def _describe_kernel(kernel: BaseKernel) -> KernelRecord:
    parameters = export_kernel(kernel)
    return KernelRecord(
        label=kernel.label, name=parameters.pop("name"), parameters=parameters, code=_hash_code(kernel)
    )


def _describe_corpus(inputs: CorpusInputs, all_kernels: Sequence[BaseKernel], device: str) -> CorpusRecord:
    dataset = inputs.dataset
    kernels = [kernel for kernel in all_kernels if inputs.can_run(kernel)]
    views = [view for view in list_feature_settings(kernels) if view.view_name != WORD_VIEW]
    digests = {view.view_name: _hash_view(inputs, view, device) for view in views}
    view_digests = {
        kernel.label: " ".join(digests.get(view.view_name, "") for view in list_feature_settings([kernel]))
        for kernel in kernels
    }
    return CorpusRecord(
        name=dataset.name,
        fingerprint=dataset.fingerprint,
        documents=len(dataset),
        terms=len(dataset.terms),
        empty_documents=dataset.empty_document_count,
        topic_counts={topic: dataset.topic_counts[topic] for topic in inputs.topics},
        notes=list(dataset.notes),
        test_documents=inputs.test_count,
        test_overlap=inputs.count_test_overlap(),
        duplicates=dataset.duplicate_count,
        is_single_label=infer_topics_per_document(inputs.labels[~inputs.is_test]) == "exactly one",
        train_sizes=inputs.train_sizes,
        skipped_kernels=[kernel.label for kernel in all_kernels if not inputs.can_run(kernel)],
        view_digests={label: digest for label, digest in view_digests.items() if digest.strip()},
        plugin_probes={
            kernel.label: _probe_plugins(inputs, kernel) for kernel in kernels if list_plugin_parts(kernel)
        },
    )


def _hash_view(inputs: CorpusInputs, view: FeatureSettings, device: str) -> str:
    matrix = inputs.dataset.views[view.view_name].matrix
    if view.embeddings:  # the vectors round differently on each device
        return (
            load_encoder(view.embeddings, device).fingerprint
            + hashlib.sha256(inputs.dataset.text_digests.data).hexdigest()
        )
    digest = hashlib.sha256()
    for array in [matrix] if isinstance(matrix, np.ndarray) else [matrix.indices.astype("<i4"), matrix.data]:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _probe_plugins(inputs: CorpusInputs, kernel: BaseKernel) -> list[float]:
    """Random projections of some Gram rows. They change with anything that a plug-in imports or reads."""
    size = len(inputs.dataset)
    rows = np.unique(np.linspace(0, size - 1, _PROBE_ROW_COUNT, dtype=np.intp))
    random = np.random.RandomState(0)
    left, right = random.normal(size=(_PROBE_LENGTH, len(rows))), random.normal(size=size)
    parts = {
        part.cache_key: part
        for candidate in kernel.list_candidates()
        for part in list_plugin_parts(candidate)
    }
    probe = np.zeros(_PROBE_LENGTH)
    for part in parts.values():
        evaluator = GramEvaluator(fit_kernel(part, inputs.dataset, Fitting(None, inputs.labels[:, 0])))
        probe += left @ np.concatenate(
            [evaluator.compute_rows(block) @ right for block in np.array_split(rows, 8)]
        )
    return list(probe.tolist())


def _hash_code(kernel: BaseKernel) -> str | None:
    """A digest of the modules that define a kernel's plug-in classes."""
    if not (parts := list_plugin_parts(kernel)):
        return None
    digest = hashlib.sha256()
    for base in (base for part in parts for base in type(part).__mro__):
        if not issubclass(base, Kernel) or base.__module__.startswith("probtext."):
            continue
        file = Path(getattr(sys.modules.get(base.__module__), "__file__", ""))
        if file.is_file():
            digest.update(file.read_bytes())
        else:  # defined at a prompt or in a notebook
            methods = filter(inspect.isfunction, vars(base).values())
            digest.update(marshal.dumps([method.__code__ for method in methods], 2))
    return digest.hexdigest()
