"""The interface through which library code reports progress without printing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Discards notices and progress. The command line's subclass displays them."""

    def note(self, message: str) -> None:
        """Report `message` to the user."""

    @contextmanager
    def task(self, description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
        """Yield a thread-safe callback that takes each increment, possibly fractional, of `total`."""
        yield lambda amount: None


SILENT = Progress()
