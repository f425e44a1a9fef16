"""A kernel as a scikit-learn transformer."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from probtext.arrays import Floats, Mask
from probtext.backends.cpu.gram import GramEvaluator
from probtext.errors import ProbtextError
from probtext.features import FeatureSettings, TextSettings, build_dataset
from probtext.features.statistics import TermStatistics
from probtext.kernels import KERNELS, BaseKernel, create_kernel
from probtext.kernels.registry import KernelSpec
from probtext.resources import resolve_job_count
from probtext.tagger.conversion import convert_job_count, iterate_documents
from probtext.tagger.views import FittedView, apply_kernel

_KERNEL_PARAMETERS = sorted(
    {"features", *(name for kernel in KERNELS.values() for name in kernel.get_parameter_names())}
)


def _declare_kernel_parameters[Function: Callable[..., None]](function: Function) -> Function:
    """scikit-learn reads parameters from the signature: list the kernels' there, in place of `**`."""
    *declared, _ = signature(function).parameters.values()
    declared += [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in _KERNEL_PARAMETERS]
    function.__signature__ = signature(function).replace(parameters=declared)  # type: ignore[attr-defined]
    return function


class GramTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns counts or texts into kernel values against the documents given to `fit`.

    The result suits `SVC(kernel="precomputed")`. Each parameter of a built-in kernel is an argument, and
    None keeps the kernel's value. `text` has the keys of a config's `text` section, and applies to raw text.
    """

    @_declare_kernel_parameters
    def __init__(
        self,
        kernel: KernelSpec = "k2",
        *,
        text: Mapping[str, Any] | None = None,
        jobs: int | None = None,
        **parameters: Any,
    ) -> None:
        self.kernel = kernel
        self.text = text
        self.jobs = jobs
        for name in _KERNEL_PARAMETERS:
            setattr(self, name, parameters.pop(name, None))
        if parameters:
            raise TypeError(f"GramTransformer got an unexpected keyword argument {min(parameters)!r}")

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is read only by a kernel that takes its weights from binary labels."""
        kernel, X = self._create_kernel(), _materialize_iterator(X)
        features = list(dict.fromkeys(part.feature_settings for part in kernel.get_parts()))
        if any(settings.vectors for settings in features):
            raise ProbtextError(
                "GramTransformer cannot use `vectors`: the file has no rows for new documents."
            )
        self._reads_text = _is_raw_text(X)
        fit_views = self._fit_text_views if self._reads_text else self._fit_count_views
        self._views = fit_views(X, features, y, _uses_labels(kernel))
        self.gram_ = GramEvaluator(apply_kernel(kernel, self._views))
        self._n_features_out = self.gram_.size
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        if self._reads_text:
            documents = list(iterate_documents(X))
            if not documents:
                return np.empty((0, self.gram_.size), np.float32)
            matrices = {settings: view.transform(documents) for settings, view in self._views.items()}
        else:
            matrices = dict.fromkeys(self._views, self._validate_counts(X, reset=False))
        query = apply_kernel(self.gram_.kernel.kernel, self._views, matrices)
        return self.gram_.compute_cross_matrix(query, resolve_job_count(convert_job_count(self.jobs)))

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Computes only one triangle."""
        return self.fit(X, y).gram_.compute_matrix(resolve_job_count(convert_job_count(self.jobs)))

    def _create_kernel(self) -> BaseKernel:
        parameters = {name: getattr(self, name) for name in _KERNEL_PARAMETERS}
        kernel = create_kernel(
            self.kernel, {k: value for k, value in parameters.items() if value is not None}
        )
        if kernel.count_candidates() > 1:
            raise ProbtextError(f"{kernel.label} has parameters to tune. Tune them with GridSearchCV.")
        return kernel.list_candidates()[0]

    def _fit_text_views(
        self, X: Any, features: list[FeatureSettings], y: Any, uses_labels: bool
    ) -> dict[FeatureSettings, FittedView]:
        text = TextSettings.parse(dict(self.text or {}), "text")
        dataset = build_dataset(iterate_documents(X), "X", text, features)
        positive = _parse_binary_labels(y, len(dataset)) if uses_labels else None
        return {s: FittedView.fit(s, text, dataset.get_view(s.view_name), positive) for s in features}

    def _fit_count_views(
        self, X: Any, features: list[FeatureSettings], y: Any, uses_labels: bool
    ) -> dict[FeatureSettings, FittedView]:
        if named_views := {settings.view_name for settings in features} - {FeatureSettings().view_name}:
            raise ProbtextError(f"The view {min(named_views)} is computed from raw text, and X holds counts.")
        if self.text:
            raise ProbtextError("`text` applies to raw text, and X holds counts.")
        counts = self._validate_counts(X, reset=True)
        positive = _parse_binary_labels(y, counts.shape[0]) if uses_labels else None
        return {
            settings: FittedView(
                settings, TextSettings(), counts, [], TermStatistics.fit(counts, settings, positive)
            )
            for settings in features
        }

    def _validate_counts(self, X: Any, reset: bool) -> csr_array:
        validated = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float32)
        check_non_negative(validated, type(self).__name__)
        counts = csr_array(validated, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        return counts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        with suppress(ProbtextError):  # `fit` reports an invalid kernel
            if _uses_labels(self._create_kernel()):
                tags.target_tags.required, tags.classifier_tags = True, ClassifierTags(multi_class=False)
        return tags


def _materialize_iterator(X: Any) -> Any:
    return list(X) if isinstance(X, Iterable) and not hasattr(X, "__len__") else X


def _is_raw_text(X: Any) -> bool:
    if issparse(X) or not isinstance(X, Iterable):
        return False
    is_column = getattr(X, "shape", ())[1:] == (1,)
    return getattr(X, "ndim", 1) == 1 + is_column and any(
        isinstance(item, str) for item in (np.asarray(X)[:, 0] if is_column else X)
    )


def _uses_labels(kernel: BaseKernel) -> bool:
    return any("labels" in part.find_dependencies() for part in kernel.get_parts())


def _parse_binary_labels(y: Any, document_count: int) -> Mask:
    if y is None:
        raise ProbtextError("This kernel requires y to be passed, but the target y is None.")
    labels = np.ravel(np.asarray(y))
    classes = np.unique(labels)
    if len(labels) != document_count or len(classes) > 2:
        raise ProbtextError(
            f"This kernel takes its weights from one binary label for each of {document_count:,} documents, "
            f"and y has {len(labels):,} values in {len(classes):,} classes. Use OneVsRestClassifier."
        )
    positive: Mask = labels == classes[-1]
    return positive
