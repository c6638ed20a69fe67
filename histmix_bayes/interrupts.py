"""Carries Ctrl-C past libraries that would swallow it."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Interrupted(BaseException):
    """A Ctrl-C that `except KeyboardInterrupt` does not catch."""


@contextmanager
def interruptible() -> Iterator[None]:
    """Raises `KeyboardInterrupt` after a Ctrl-C in the block, whatever became of it there."""
    usual: Any = signal.getsignal(signal.SIGINT)
    listening = callable(usual) and threading.current_thread() is threading.main_thread()
    interrupted = False

    def disguise(*arguments: Any) -> None:
        nonlocal interrupted
        try:
            usual(*arguments)
        except KeyboardInterrupt:
            interrupted = True
            raise Interrupted from None

    try:
        if listening:
            signal.signal(signal.SIGINT, disguise)
        yield
    except Interrupted:
        interrupted = True
    finally:
        if listening:
            signal.signal(signal.SIGINT, usual)
        if interrupted:
            raise KeyboardInterrupt from None
