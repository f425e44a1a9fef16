"""The algebra of kernels: what every kernel shares, and their sums and products."""

from __future__ import annotations

import math
import operator
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, InstanceOf, model_validator

from probtext.settings import Settings, suggest_choices

if TYPE_CHECKING:
    from probtext.kernels.pairwise import Kernel

Sums = NDArray[np.floating[Any]]

MAX_CANDIDATES = 1000
MAX_PARTS = 64
_STRUCTURAL_FIELDS = {"custom_label", "tune", "feature_settings", "kernels"}
_HIDDEN_AT_DEFAULT = ("weighting", "mixing")


class BaseKernel(Settings):
    """`tune` maps parameters to the values among which cross-validation chooses."""

    name: ClassVar[str]
    custom_label: str | None = Field(default=None, alias="label", min_length=1)
    tune: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}  # noqa: RUF012 (pydantic copies it)

    @abstractmethod
    def get_parts(self) -> list[Kernel]:
        """The single kernels that this one is made of, depth first."""

    @abstractmethod
    def combine_parts(self, values: Iterator[Sums]) -> Sums:
        """This kernel's values, from the values of its parts in the order of `get_parts`."""

    @classmethod
    def get_parameter_names(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in _STRUCTURAL_FIELDS]

    def get_parameters(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(self.get_parameter_names()))

    def replace(self, changes: Mapping[str, Any], where: str = "") -> Self:
        """A validated copy. `changes` has the keys of a config's entry."""
        values = {field.alias or name: getattr(self, name) for name, field in type(self).model_fields.items()}
        return self.parse({**values, **changes}, where or f"kernel {self.get_class_name()}")

    def list_candidates(self) -> list[BaseKernel]:
        """A kernel for each combination of the values in `tune`. None has anything left to tune."""
        if not self.tune:
            return [self]
        combinations = [dict(zip(self.tune, values, strict=True)) for values in product(*self.tune.values())]
        return [self.replace({**values, "tune": {}, "label": None}) for values in combinations]

    def iterate_summands(self, weight: float = 1.0) -> Iterator[tuple[BaseKernel, float]]:
        """The kernels that nested sums add, each with its overall weight if that is above 0."""
        if weight:
            yield self, weight

    def count_candidates(self) -> int:
        return math.prod(map(len, self.tune.values()))

    @property
    def label(self) -> str:
        """The kernel's name in tables, as in `k2(p=0.5, weighting=idf)`."""
        arguments = ", ".join(self._describe_arguments())
        return self.custom_label or self.get_class_name() + (f"({arguments})" if arguments else "")

    @property
    def cache_key(self) -> tuple[type, str]:
        return type(self), repr(self)

    @classmethod
    def get_class_name(cls) -> str:
        return str(vars(cls).get("name", cls.__name__))  # a subclass does not inherit its parent's name

    def _describe_arguments(self) -> list[str]:
        fields = type(self).model_fields
        return [
            f"{name}={'tuned' if name in self.tune else getattr(self, name)}"
            for name in sorted(self.get_parameter_names(), key=lambda name: name in _HIDDEN_AT_DEFAULT)
            if name in self.tune
            or name not in _HIDDEN_AT_DEFAULT
            or getattr(self, name) != fields[name].default
        ]

    @model_validator(mode="after")
    def _check_tuning(self) -> Self:
        tunable = self.get_parameter_names() + ["features"] * ("feature_settings" in type(self).model_fields)
        if unknown := [name for name in self.tune if name not in tunable]:
            raise ValueError(
                f"tune: there is no parameter {unknown[0]}. {suggest_choices(unknown[0], tunable)}"
            )
        if (count := self.count_candidates()) > MAX_CANDIDATES:
            raise ValueError(f"tune gives {count:,} combinations, and the limit is {MAX_CANDIDATES:,}")
        for name, values in self.tune.items():
            self.tune[name] = [self._validate_tuned_value(name, value) for value in values]
        if self.tune:
            self.list_candidates()  # validates each combination
        return self

    def _validate_tuned_value(self, name: str, value: Any) -> Any:
        """The value in its canonical form, so that 0.5 and ".5" define the same kernel."""
        kernel = self.replace({name: value, "tune": {}}, where="tune")
        value = getattr(kernel, "feature_settings" if name == "features" else name)
        return value.model_dump(mode="json", exclude_defaults=True) if isinstance(value, Settings) else value

    def __add__(self, other: BaseKernel) -> BaseKernel:
        if not isinstance(other, BaseKernel):
            return NotImplemented
        return Sum.merge_terms([self, other])

    def __radd__(self, other: int) -> BaseKernel:
        return self if other == 0 else NotImplemented  # the built-in `sum` starts from 0

    def __mul__(self, other: BaseKernel | float) -> BaseKernel:
        if isinstance(other, BaseKernel):
            return Product.parse({"kernels": [self, other]})
        return Sum.parse({"kernels": [self], "weights": [other]})

    __rmul__ = __mul__


class CompositeKernel(BaseKernel):
    """Each of `kernels` is multiplied by its weight before they are combined."""

    kernels: list[InstanceOf[BaseKernel]] = Field(min_length=1)
    weights: list[Annotated[float, Field(ge=0, le=1e6)]] | None = None

    @abstractmethod
    def get_weights(self) -> list[float]: ...

    def get_parts(self) -> list[Kernel]:
        return [part for kernel in self.kernels for part in kernel.get_parts()]

    def list_candidates(self) -> list[BaseKernel]:
        parts = [kernel.list_candidates() for kernel in self.kernels]
        if not self.tune and parts == [[kernel] for kernel in self.kernels]:
            return [self]
        return [
            candidate.replace({"kernels": list(kernels), "label": None})
            for candidate in super().list_candidates()
            for kernels in product(*parts)
        ]

    def count_candidates(self) -> int:
        return super().count_candidates() * math.prod(kernel.count_candidates() for kernel in self.kernels)

    def _iterate_weighted_values(self, values: Iterator[Sums]) -> Iterator[Sums]:
        for kernel, weight in zip(self.kernels, self.get_weights(), strict=True):
            yield weight * kernel.combine_parts(values)

    def _describe_arguments(self) -> list[str]:
        weights = super()._describe_arguments() if self.weights or self.tune else []
        return [*(kernel.label for kernel in self.kernels), *weights]

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights is not None and len(self.weights) != len(self.kernels):
            raise ValueError(f"weights has {len(self.weights)} values for {len(self.kernels)} kernels")
        if not any(self.get_weights()):
            raise ValueError("at least one weight must be above 0")
        if len(self.get_parts()) > MAX_PARTS:
            raise ValueError(f"a sum or product may hold at most {MAX_PARTS} kernels, nested ones included")
        return self


class Sum(CompositeKernel):
    """Σ wᵢ Kᵢ. By default the weights are equal and sum to 1."""

    name = "sum"

    @classmethod
    def merge_terms(cls, kernels: Sequence[BaseKernel]) -> Self:
        """The plain sum, with the terms of unnamed sums inlined so that `a + b + c` is one flat sum."""
        terms: list[tuple[BaseKernel, float]] = []
        for kernel in kernels:
            if isinstance(kernel, Sum) and not (kernel.tune or kernel.custom_label):
                terms += zip(kernel.kernels, kernel.get_weights(), strict=True)
            else:
                terms.append((kernel, 1.0))
        return cls.parse(dict(zip(("kernels", "weights"), zip(*terms, strict=True), strict=True)))

    @classmethod
    def from_summands(cls, summands: Sequence[tuple[BaseKernel, float]]) -> Self:
        """Without validation, because the product of nested weights may exceed the limit for one weight."""
        kernels, weights = map(list, zip(*summands, strict=True))
        return cls.model_construct(kernels=kernels, weights=weights)

    def get_weights(self) -> list[float]:
        return self.weights or [1 / len(self.kernels)] * len(self.kernels)

    def iterate_summands(self, weight: float = 1.0) -> Iterator[tuple[BaseKernel, float]]:
        for kernel, own_weight in zip(self.kernels, self.get_weights(), strict=True):
            yield from kernel.iterate_summands(weight * own_weight)

    def combine_parts(self, values: Iterator[Sums]) -> Sums:
        return reduce(operator.add, self._iterate_weighted_values(values))


class Product(CompositeKernel):
    """Π wᵢ Kᵢ. By default each weight is 1."""

    name = "product"

    def get_weights(self) -> list[float]:
        return self.weights or [1.0] * len(self.kernels)

    def combine_parts(self, values: Iterator[Sums]) -> Sums:
        return reduce(operator.mul, self._iterate_weighted_values(values))
