"""Training the final SVM of each binary problem."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from probtext.arrays import Doubles, Indices
from probtext.backends.final_fit import fit_final_models
from probtext.kernels import BaseKernel
from probtext.model_selection.gram_cache import GramCache
from probtext.model_selection.problems import (
    BinaryProblem,
    find_complements,
    group_by_fitting,
    read_decision_values,
    stack_problems,
)


class BinaryModel(NamedTuple):
    support: Indices
    coefficients: Doubles  # of the support vectors
    bias: float
    held_out_values: Doubles
    by_libsvm: bool  # false only where libsvm's copy of the matrix did not fit in memory

    def swap_classes(self) -> Self:
        return self._replace(
            coefficients=-self.coefficients, bias=-self.bias, held_out_values=-self.held_out_values
        )


def stack_coefficients(models: Sequence[BinaryModel], document_count: int) -> csr_array:
    """[model, document]"""
    row_starts = np.cumsum([0, *(len(model.support) for model in models)], dtype=np.int32)
    columns = np.concatenate([model.support for model in models], dtype=np.int32)
    values = np.concatenate([model.coefficients for model in models], dtype=np.float64)
    return csr_array((values, columns, row_starts), (len(models), document_count))


def train_models(
    grams: GramCache,
    kernel: BaseKernel,
    problems: Sequence[BinaryProblem],
    C: Sequence[float],
    advance: Callable[[float], None] = lambda share: None,
) -> list[BinaryModel]:
    """`C` has a value for each problem. The shares passed to `advance` add up to 1."""
    backend, models = grams.backend, {}
    for index, problem in enumerate(problems):
        if (value := problem.find_constant_value()) is not None:
            values = np.full(np.count_nonzero(problem.split.held_out), value)
            models[index] = BinaryModel(np.empty(0, np.intp), np.empty(0), value, values, True)
    with_svm = [index for index in range(len(problems)) if index not in models]
    complements = {i for i in find_complements(problems, with_svm, [kernel]) if C[i] == C[i - 1]}
    advance((len(models) + len(complements)) / len(problems))
    unsolved = [index for index in with_svm if index not in complements]
    for fitting, group in group_by_fitting(problems, unsolved, [kernel]):
        with grams.acquire_gram(kernel, fitting) as gram:
            for indices in batched(group, backend.plan.batch_size):
                batch, held_out = stack_problems([problems[index] for index in indices])
                solutions, by_libsvm = fit_final_models(
                    backend, gram, batch, np.take(C, indices).astype(float)
                )
                all_coefficients = backend.to_host(solutions.coefficients)
                for position, values in enumerate(read_decision_values(backend, solutions, held_out)):
                    support = np.flatnonzero(coefficients := all_coefficients[position])
                    bias = float(solutions.bias[position])
                    models[indices[position]] = BinaryModel(
                        support, coefficients[support], bias, values, bool(by_libsvm[position])
                    )
                advance(len(indices) / len(problems))
    models |= {index: models[index - 1].swap_classes() for index in complements}
    return [models[index] for index in range(len(problems))]
