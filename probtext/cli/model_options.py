"""The arguments of the commands that apply a model to a corpus."""

from pathlib import Path

import click

from probtext.cli.option_group import CommandFunction


def add_model_arguments(function: CommandFunction) -> CommandFunction:
    """Pass `model_path`, `source` and `embeddings`."""
    function = click.option(
        "--embeddings",
        metavar="DIRECTORY",
        help="Load the embedding model that MODEL was trained with from here. Another model is refused.",
    )(function)
    function = click.argument("source", metavar="CORPUS", type=click.Path(allow_dash=True))(function)
    return click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))(function)
