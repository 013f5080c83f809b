"""Ctrl-C and its kin, as an exception that lets scratch files be removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

_STOPS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Stopped(KeyboardInterrupt):
    """A signal asked the program to end."""

    def __init__(self, number: int) -> None:
        self.number = number


def raise_stopped(number: int, frame: object) -> NoReturn:
    raise Stopped(number)


@contextmanager
def on_stop(handler: Any) -> Iterator[None]:
    """Handle the signals that end a program, except those that are ignored, as under `nohup`."""
    is_allowed = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _STOPS if is_allowed and signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
