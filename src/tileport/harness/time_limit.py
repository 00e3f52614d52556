"""Stops a kernel that runs in the interpreter for too long."""

import contextlib
import signal
from collections.abc import Iterator


class TooSlow(BaseException):
    """Not an Exception, which the interpreter would wrap."""


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """In CPU time, so that a busy machine finds the same launches."""

    def expire(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
