"""The command line: each command parses its options, calls one function and prints."""

import atexit
import gc
import sys

import click

from probtext.cli.check import check
from probtext.cli.command import CommandGroup, format_examples, quiet_option
from probtext.cli.corpus import corpus
from probtext.cli.evaluate import evaluate
from probtext.cli.gram import gram
from probtext.cli.predict import predict
from probtext.cli.report import report
from probtext.cli.run import run
from probtext.cli.train import train
from probtext.version import __version__

_ALLOCATIONS_PER_COLLECTION = 100_000  # with Python's 2,000, collections take a sixth of the imports' time


@click.group(
    cls=CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=format_examples("probtext run demo", "probtext train mine.csv --out mine.model"),
)
@click.version_option(__version__, prog_name="probtext", message="%(prog)s %(version)s")
@quiet_option
def main() -> None:
    """Compare text kernels by nested cross-validation, and tag text with the best."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    """The final garbage collection takes a fifth of a short command's time."""
    if "torch" not in sys.modules:  # its extension modules print each uncollected object as a leak
        gc.freeze()


main.add_command(check)
main.add_command(corpus)
main.add_command(evaluate)
main.add_command(gram)
main.add_command(predict)
main.add_command(report)
main.add_command(run)
main.add_command(train)
