"""Compilation of device code with cupyx.jit, and reductions over a warp.

In device code a float literal is a float32, and a variable keeps the type of its first assignment.
"""

import warnings
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from cupyx import jit

WARP_SIZE = 32
ALL_LANES = 0xFFFFFFFF

type Launcher = Callable[[tuple[int, ...], tuple[int, ...], tuple[Any, ...]], None]  # grid, block, arguments


# cupyx.jit warns of a decorator whose name does not contain "rawkernel".
def rawkernel(function: Callable[..., None]) -> Launcher:
    """A CUDA kernel. CuPy compiles it at its first launch, and caches the machine code between runs."""
    return cast(Launcher, _wrap_function(function, is_device_function=False))


def device_rawkernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only device code calls."""
    return cast(Function, _wrap_function(function, is_device_function=True))


def _wrap_function(function: Callable[..., Any], is_device_function: bool) -> Any:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # cupyx.jit is experimental
        return jit.rawkernel(device=is_device_function)(function)


@device_rawkernel
def get_lane() -> Any:
    return np.int32(jit.threadIdx.x) & (WARP_SIZE - 1)


@device_rawkernel
def read_lane[Value](value: Value, lane: int) -> Value:
    """The `value` that another lane of the warp holds."""
    return jit.shfl_sync(ALL_LANES, value, lane)  # type: ignore[no-any-return]


@device_rawkernel
def reduce_argmax(value: Any, index: int) -> tuple[Any, int]:
    """In every lane, the warp's largest `value` and its `index`. Of equal values, the smallest index."""
    for level in jit.range(5, unroll=True):
        other_value = jit.shfl_xor_sync(ALL_LANES, value, 1 << level)
        other_index = jit.shfl_xor_sync(ALL_LANES, index, 1 << level)
        if other_value > value or (other_value == value and other_index < index):
            value = other_value
            index = other_index
    return value, index


@device_rawkernel
def reduce_max(value: Any) -> Any:
    for level in jit.range(5, unroll=True):
        other_value = jit.shfl_xor_sync(ALL_LANES, value, 1 << level)
        value = other_value if other_value > value else value
    return value


@device_rawkernel
def count_lower_lanes(flag: bool) -> int:
    """How many lanes below this one have `flag` set."""
    count = 0
    count += flag
    for level in jit.range(5, unroll=True):
        lower_count = jit.shfl_up_sync(ALL_LANES, count, np.uint32(1 << level))
        if get_lane() >= 1 << level:
            count += lower_count
    return count - flag
