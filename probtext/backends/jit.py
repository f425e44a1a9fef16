"""Compilation of inner loops with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba


def jit[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL, and cache the machine code between runs.

    numba's cache misses edits to other files, so a compiled function calls only those in its own module.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # no directory is writable
        dispatcher.enable_caching()
    return cast(Function, dispatcher)
