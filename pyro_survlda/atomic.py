"""Writing files so that they appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyro_survlda.errors import InputError

UNFINISHED = ".unfinished-"


def scratch_beside(target: Path) -> Path:
    """An unused path on the target's disk, where a rename is atomic.

    It is in plain sight, in case a kill leaves it behind. `tempfile` would make it private, and
    on Windows the result would stay so.
    """
    return target.with_name(f"{target.stem[:50]}{UNFINISHED}{secrets.token_hex(4)}{target.suffix}")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error."""
    target = Path(path)
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    scratch = scratch_beside(target)
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
