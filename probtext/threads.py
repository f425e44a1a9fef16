"""Thread pools with cooperative cancellation."""

__lazy_modules__ = ["threadpoolctl"]

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache

from threadpoolctl import ThreadpoolController

_cancellation_events: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancellation_events", default=())


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """Apply `function` on a pool of `jobs` threads that concurrent callers share.

    `function` must not call `map_in_parallel` with more than one job: it would wait for its own pool.
    """
    items = list(items)
    if jobs == 1 or len(items) == 1:
        return [_call_unless_cancelled(function, item) for item in items]
    results = dict(_iterate_futures(_get_pool(jobs), lambda index: function(items[index]), range(len(items))))
    return [results[index] for index in range(len(items))]


def call_on_pool[Result](function: Callable[[], Result], jobs: int) -> Result:
    """Call `function` on the pool of `map_in_parallel`, and wait for it."""
    return _get_pool(jobs).submit(copy_context().run, function).result()


def iterate_completed[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int
) -> Iterator[tuple[Item, Result]]:
    """Start the items in order on threads of their own, and yield each with its result as it finishes."""
    pool = ThreadPoolExecutor(thread_count)
    try:
        yield from _iterate_futures(pool, function, items)
    finally:
        pool.shutdown(wait=False)


def raise_if_cancelled() -> None:
    """Long computations call this often, so that they end soon after Ctrl-C or another item's error."""
    if any(event.is_set() for event in _cancellation_events.get()):
        raise CancelledError


def _call_unless_cancelled[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    raise_if_cancelled()
    return function(item)


def _iterate_futures[Item, Result](
    pool: Executor, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    cancelled = threading.Event()

    def call(item: Item) -> Result:
        _cancellation_events.set((*_cancellation_events.get(), cancelled))
        return _call_unless_cancelled(function, item)

    try:
        futures = {pool.submit(copy_context().run, call, item): item for item in items}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        cancelled.set()


@cache
def _get_pool(jobs: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(jobs)


if hasattr(os, "register_at_fork"):  # a child process inherits the pools without their threads
    os.register_at_fork(after_in_child=_get_pool.cache_clear)


class _BlasLimit:
    """The limit is global to the process, so the last of overlapping users restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._user_count = 0
        self._limit = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._user_count:
                self._limit.enter_context(_get_blas_controller().limit(limits=1))
            self._user_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._user_count -= 1
                if not self._user_count:
                    self._limit.close()


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


limit_blas_threads = _BlasLimit()  # for matrix products on the threads of a pool
