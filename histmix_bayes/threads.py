"""Shares long work among threads. The results never depend on how many there are."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

from joblib import cpu_count
from threadpoolctl import threadpool_limits

_MOST_BY_DEFAULT = 4  # each holds separate scratch arrays
_LEAST_SECONDS = 3e-3  # shorter tasks mostly wait for the interpreter's lock

available: ContextVar[int] = ContextVar("threads", default=1)


@contextmanager
def threads(most: int | None) -> Iterator[None]:
    """Lets the block use this many threads. BLAS gets one, since more would compete with ours."""
    token = available.set(most or min(cpu_count(), _MOST_BY_DEFAULT))
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        available.reset(token)


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Generator[R]:
    """A lazy `map`, which works a few items ahead. Each item needs a separate generator.

    The first is done here: that compiles the kernels, and shows whether threads would pay.
    """
    items, n_threads = iter(items), available.get()
    for item in items:
        started = time.perf_counter()
        result = function(item)
        slow = time.perf_counter() - started > _LEAST_SECONDS
        yield result
        if slow and n_threads > 1:
            break
    else:
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        ahead = deque(pool.submit(function, item) for item in islice(items, n_threads))
        while ahead:
            ahead.extend(pool.submit(function, item) for item in islice(items, 1))
            yield awaited(ahead.popleft())
    finally:
        pool.shutdown(cancel_futures=True)


def awaited[R](future: Future[R]) -> R:
    """The future's result, waited for in a way that Ctrl-C can interrupt."""
    while not future.done():
        wait([future], timeout=0.1)  # on Windows, an endless wait is deaf to Ctrl-C
    return future.result()
