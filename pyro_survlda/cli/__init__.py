"""The `pyro-survlda` command.

Only the standard library is imported until the arguments are parsed, and torch only once the
files have been checked, so that help and refusals come at once.
"""

import atexit
import gc
import signal
from collections.abc import Sequence
from importlib import import_module

from pyro_survlda.cli.arguments import parse
from pyro_survlda.cli.flags import with_flags
from pyro_survlda.cli.signals import Stopped, on_stop, raise_stopped
from pyro_survlda.cli.terminal import complain, plain_warnings

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 2 for bad input, 128 + n for signal n."""
    if argv is None:
        # The process is ours. Searching torch's modules for cycles, as they load and again at
        # exit, would take a fifth of a `predict`.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        with on_stop(raise_stopped), plain_warnings():
            args = parse(argv)
            import_module(f"{__name__}.{args.command}").run(args)
    except Stopped as stop:
        complain(f"Stopped by {signal.Signals(stop.number).name}.")
        return 128 + stop.number
    except ValueError as error:
        complain(f"Error: {with_flags(error)}")
        return 2
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else error
        complain(f"Error: {cause}")
        return 2
    except MemoryError:
        complain("Error: out of memory. Use fewer rows or columns, or a larger machine.")
        return 1
    return 0
