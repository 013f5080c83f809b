"""Printing text that may hold a user's cells and column names."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from pyro_survlda.cli.flags import with_flags

# Control codes other than the line break, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with everything that a terminal would obey spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    _print(text, sys.stdout)


def complain(text: str) -> None:
    _print(text, sys.stderr)


@contextmanager
def until_closed(stream: TextIO) -> Iterator[None]:
    """Write to a stream whose reader may leave early, as `head` does."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        # Later writes, and Python's own flush at exit, would fail again.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print each distinct warning once, without the place in the code."""
    shown = set()

    def show(message: Warning | str, *origin: object, **more: object) -> None:
        for line in with_flags(message).splitlines():
            if line not in shown:
                shown.add(line)
                complain(f"Warning: {line}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", FutureWarning)
        warnings.showwarning = show
        yield


def _print(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    with until_closed(stream):
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)
