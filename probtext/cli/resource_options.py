"""--jobs, --memory and --device."""

__lazy_modules__ = ["probtext.resources"]

import click

from probtext.cli.option_group import create_converter
from probtext.resources import parse_size

jobs_option = click.option(
    "--jobs", metavar="N", type=click.IntRange(min=1), help="Threads to use.  [default: every usable core]"
)
memory_option = click.option(
    "--memory",
    metavar="SIZE",
    callback=create_converter(lambda size: parse_size(size)),  # the lambda defers the import
    help="The most memory to use, as in 8G or 1500M.  [default: what is available]",
)
device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"], case_sensitive=False),
    default="auto",
    show_default=True,
    help="Where to compute. cuda needs probtext[cuda] and an NVIDIA GPU.",
)
