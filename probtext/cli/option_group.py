"""Declaring options: in groups that reach a command as one dict, and with conversions."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from probtext.cli.command import exit_with_error
from probtext.errors import ProbtextError

CommandFunction = Callable[..., None]


def add_option_group(
    function: CommandFunction, options: dict[str, dict[str, Any]], keyword: str
) -> CommandFunction:
    """Add `options`, and pass those that were given to `function` under `keyword`."""

    @wraps(function)
    def call_with_group(*arguments: Any, **values: Any) -> None:
        given_values = {field: value for field in options if (value := values.pop(field)) not in (None, ())}
        function(*arguments, **values, **{keyword: given_values})

    for field, details in reversed(options.items()):
        name = field.replace("_", "-")
        has_negation = details.get("is_flag") and not name.startswith("no-")
        flags = f"--{name}/--no-{name}" if has_negation else f"--{name}"
        click.option(flags, field, default=None, **details)(call_with_group)
    return call_with_group


def create_converter(
    convert: Callable[[str], Any],
) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    """A callback that converts an option's value, if it was given."""

    def convert_value(context: click.Context, _: click.Parameter, value: str | None) -> Any:
        try:
            return None if value is None or context.resilient_parsing else convert(value)
        except ProbtextError as error:
            exit_with_error(context, error)

    return convert_value
