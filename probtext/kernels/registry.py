"""Kernels by name: those built in, and a user's own as `module:Class`."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from probtext.errors import ProbtextError
from probtext.kernels.base import MAX_PARTS, BaseKernel, CompositeKernel, Product, Sum
from probtext.kernels.baselines import Bm25, ChiSquared, Hellinger, NbSvm, SublinearTfidf
from probtext.kernels.pairwise import Kernel
from probtext.kernels.probabilistic import K1, K2, Intersection, PKernel
from probtext.kernels.vector import Gaussian, Linear, Polynomial
from probtext.settings import suggest_choices

KERNELS: dict[str, type[BaseKernel]] = {
    kernel_class.name: kernel_class
    for kernel_class in (
        *(Linear, Gaussian, Polynomial),
        *(PKernel, K1, K2, Intersection),
        *(SublinearTfidf, Bm25, Hellinger, ChiSquared, NbSvm),
        *(Sum, Product),
    )
}

KernelSpec = str | BaseKernel | Mapping[str, Any]  # a name, a kernel, or a config's entry


def create_kernel(
    spec: KernelSpec, parameters: Mapping[str, Any] | None = None, depth: int = 0
) -> BaseKernel:
    """The kernel that `spec` describes, with `parameters` in place of its own."""
    if isinstance(spec, BaseKernel):
        return spec.replace(parameters) if parameters else spec
    values = {**(spec if isinstance(spec, Mapping) else {"name": spec}), **(parameters or {})}
    keys = {str(key).lower(): key for key in values}
    name = values.pop(keys.get("name", "name"), None)
    if not isinstance(name, str):
        raise ProbtextError(f"The kernel {spec!r:.60} needs one name, as in {{name: k2, p: 0.5}}.")
    if depth > MAX_PARTS:
        raise ProbtextError(f"Sums and products may be nested at most {MAX_PARTS} deep.")
    kernel_class = _find_kernel_class(name)
    parts = values.get(keys.get("kernels", "kernels"))
    if issubclass(kernel_class, CompositeKernel) and isinstance(parts, list | tuple):
        values[keys["kernels"]] = [create_kernel(part, depth=depth + 1) for part in parts]
    for key, value in values.items():
        if depth and isinstance(value, list) and _is_scalar_parameter(kernel_class, key):
            raise ProbtextError(
                f"kernel {name}: {key}: a sweep is not possible inside a sum or product. "
                "Give one value, or list the values under tune."
            )
    return kernel_class.parse(values, where=f"kernel {name}")


def export_kernel(kernel: BaseKernel) -> dict[str, Any]:
    """The config entry from which `create_kernel` makes this kernel, with every parameter filled in."""
    entry = {"name": get_kernel_reference(kernel), **kernel.get_parameters()}
    entry |= kernel.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, include={"custom_label", "tune"}
    )
    if isinstance(kernel, CompositeKernel):
        entry["kernels"] = [export_kernel(part) for part in kernel.kernels]
    elif isinstance(kernel, Kernel) and kernel.feature_settings.describe_changes():
        entry["features"] = kernel.feature_settings.model_dump(mode="json", exclude_defaults=True)
    return entry


def get_kernel_reference(kernel: BaseKernel) -> str:
    """The name by which `create_kernel` finds this kernel's class."""
    kernel_class = type(kernel)
    is_built_in = kernel_class in KERNELS.values()
    return kernel_class.name if is_built_in else f"{kernel_class.__module__}:{kernel_class.__qualname__}"


def list_plugin_parts(kernel: BaseKernel) -> list[Kernel]:
    return [part for part in kernel.get_parts() if type(part) not in KERNELS.values()]


@contextmanager
def extend_import_path(directory: Path) -> Iterator[None]:
    """Let plug-in kernels be imported from `directory`. Installed modules come first."""
    entry = str(directory.resolve())
    sys.path.append(entry)
    try:
        yield
    finally:
        sys.path.remove(entry)


def _is_scalar_parameter(kernel_class: type[BaseKernel], key: str) -> bool:
    return key in kernel_class.model_fields and kernel_class.model_fields[key].annotation in (int, float)


def _find_kernel_class(name: str) -> type[BaseKernel]:
    if ":" not in name:
        if name.lower() not in KERNELS:
            choices = suggest_choices(name, [*KERNELS, "module:Class"])
            raise ProbtextError(f"There is no kernel {name!r}. {choices}")
        return KERNELS[name.lower()]
    try:
        with extend_import_path(Path()):
            found = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's module, which can raise anything
        raise ProbtextError(f"Cannot import the kernel {name}: {type(error).__name__}: {error}.") from error
    if not (isinstance(found, type) and issubclass(found, Kernel)) or inspect.isabstract(found):
        raise ProbtextError(
            f"{name} must be a subclass of probtext.Kernel that defines features and formula."
        )
    return found
