"""--kernel, and an option for each of the kernel's parameters."""

__lazy_modules__ = ["probtext.experiment.yaml_parser", "probtext.kernels"]

import re
from collections.abc import Iterator
from functools import wraps
from typing import Any

import click

from probtext.cli.option_group import CommandFunction
from probtext.experiment.yaml_parser import parse_yaml
from probtext.kernels import KERNELS

_PREFIX = "kernel_parameter_"
_PLUGIN_REFERENCE = re.compile(r"\w:[^\W\d]")  # module:Class


def add_kernel_options(function: CommandFunction) -> CommandFunction:
    """Pass `kernel_spec`, which is None without --kernel, and the `parameters` that were given."""

    @wraps(function)
    def call_with_kernel(*arguments: Any, kernel: str | None, **values: Any) -> None:
        given = {key: values.pop(key) for key in list(values) if key.startswith(_PREFIX)}
        parameters = {
            key.removeprefix(_PREFIX): _parse_value(value, key)
            for key, value in given.items()
            if value is not None
        }
        function(
            *arguments, **values, kernel_spec=kernel and _parse_value(kernel, "kernel"), parameters=parameters
        )

    return click.option(
        "--kernel",
        metavar="NAME",
        cls=_KernelOption,
        help="A kernel's name, such as linear, gaussian, pk, k1 or k2; your own module:Class; or a "
        "config's entry in braces. Each parameter is an option too, such as --p 0.5, --weighting idf, "
        "--gamma, --mixing, --degree or --features '{analyzer: char, ngram_range: [1, 4]}'.",
    )(call_with_kernel)


class _KernelOption(click.Option):
    def create_related_options(
        self, unknown_flags: list[str], arguments: list[str]
    ) -> Iterator[click.Option]:
        """Options come from the kernel classes, which are imported only for a flag that is not declared."""
        names = {name for kernel in KERNELS.values() for name in kernel.get_parameter_names()}
        names |= {"features", "tune"}
        has_plugin = any(map(_PLUGIN_REFERENCE.search, arguments))  # it may have any parameter
        for flag in unknown_flags:
            name = flag.removeprefix("--").replace("-", "_")
            if name in names or (has_plugin and name.isidentifier()):
                yield click.Option([flag, f"{_PREFIX}{name}"], hidden=True)


def _parse_value(text: str, name: str) -> Any:
    return (
        parse_yaml(text, f"--{name.removeprefix(_PREFIX)}") if text.lstrip().startswith(("{", "[")) else text
    )
