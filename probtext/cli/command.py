"""What every command shares: --quiet, an example in its help, and one message for invalid input."""

import copy
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import click

from probtext.cli.console import print_notice
from probtext.cli.streams import configure_streams, discard_stdout
from probtext.errors import ProbtextError

USER_ERROR = 2
INTERRUPTED = 130


def _store_quiet(context: click.Context, _: click.Parameter, quiet: bool) -> None:
    context.meta["quiet"] = quiet or context.meta.get("quiet")


quiet_option = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=_store_quiet,
    help="Show no progress or notices.",
)


def exit_with_error(context: click.Context, cause: Exception | str) -> NoReturn:
    print_notice(f"Error: {cause}")
    context.exit(USER_ERROR)


def _reject_repeated_options(context: click.Context, arguments: list[str]) -> None:
    """Refuse different values for a single-valued option, of which click would keep only the last."""
    parameters = [copy.copy(parameter) for parameter in context.command.get_params(context)]
    options = [p for p in parameters if isinstance(p, click.Option) and not p.multiple and not p.count]
    for option in options:
        option.multiple = True
    parsed, _, _ = click.Command(None, params=parameters).make_parser(context).parse_args(list(arguments))
    for option in options:
        values = list(dict.fromkeys(parsed.get(option.name or "", [])))
        if len(values) > 1 and option.secondary_opts:
            exit_with_error(
                context, f"{option.opts[-1]} conflicts with {option.secondary_opts[-1]}. Give one of them."
            )
        if len(values) > 1:
            listed_values = " and ".join(map(repr, values))
            exit_with_error(context, f"{option.opts[-1]} takes one value, but was given {listed_values}.")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self._add_related_options(ctx, args)
        if not ctx.resilient_parsing:
            _reject_repeated_options(ctx, args)
        return super().parse_args(ctx, args)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *ctx.meta.get("related_options", [])]

    def _add_related_options(self, context: click.Context, arguments: list[str]) -> None:
        """An option with `create_related_options` may declare further ones for this invocation."""
        declared = {flag for p in self.get_params(context) for flag in (*p.opts, *p.secondary_opts)}
        flags = dict.fromkeys(
            argument.partition("=")[0] for argument in arguments if argument.startswith("--")
        )
        unknown_flags = [flag for flag in flags if flag not in declared]
        for parameter in self.params:
            if unknown_flags and hasattr(parameter, "create_related_options"):
                context.meta["related_options"] = list(
                    parameter.create_related_options(unknown_flags, arguments)
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently on this
        except (ProbtextError, OSError) as error:
            exit_with_error(ctx, error)
        except MemoryError:
            exit_with_error(ctx, "Out of memory. Give a lower --memory, or fewer documents with --first.")
        except KeyboardInterrupt as interrupt:
            print_notice(" ".join(["Stopped.", *getattr(interrupt, "__notes__", [])]))
            os._exit(INTERRUPTED)  # a normal exit would wait for threads inside libsvm


class CommandGroup(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        configure_streams()
        try:
            return super().main(*args, **kwargs)
        except OSError as error:  # from click's own output, such as --help; commands handle theirs
            print_notice(f"Error: {discard_stdout(error)}")
            sys.exit(USER_ERROR)


def format_examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def define_command(name: str, *example_lines: str) -> Callable[[Callable[..., None]], click.Command]:
    """Declare a subcommand. Its module lists slow imports in `__lazy_modules__`, to keep --help fast."""

    def create_command(function: Callable[..., None]) -> click.Command:
        return quiet_option(
            click.command(name, cls=_Command, epilog=format_examples(*example_lines))(function)
        )

    return create_command
