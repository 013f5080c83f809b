"""What happens in a worker process.

Everything travels as bytes. Otherwise joblib would turn arrays into read-only memory maps, and
torch would move tensors into shared memory.
"""

import pickle
import sys
import threading
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joblib import wrap_non_picklable_objects

from pyro_survlda.inference.isolation import one_thread

# By fit: its shared data, as bytes until a block first needs it.
HELD: dict[str, Any] = {}
_LATEST = "latest"
# Warning filters belong to the process, and a Dask worker has several threads.
_TURN = threading.Lock()


class RemoteTraceback(Exception):
    """Where in a worker an error was raised."""


@dataclass
class Outcome:
    """What a block returned or raised, and its warnings as arguments of `warn_explicit`."""

    value: Any = None
    error: Exception | None = None
    traceback: str = ""
    warned: list[tuple[Any, ...]] = field(default_factory=list)

    def replay(self, registry: dict[Any, Any]) -> Any:
        """Warn, then return or raise, as the block would have in this process."""
        for message, category, filename, line, module in self.warned:
            warnings.warn_explicit(message, category, filename, line, module, registry)
        if self.error is not None:
            raise self.error from RemoteTraceback(self.traceback)
        return self.value


def pack(value: Any) -> bytes:
    """Pickle, including lambdas and the classes of a script or notebook."""
    return pickle.dumps(wrap_non_picklable_objects(value, keep_wrapper=False))


def run_block(key: str, source: Path | bytes | None, call: bytes) -> bytes:
    """Run a packed `(function, block)`. Without a `source`, the shared data is already held."""
    outcome = Outcome()
    with _TURN, one_thread():
        shared, (function, block) = _shared(key, source), pickle.loads(call)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                outcome.value = function(shared, *block)
            except Exception as error:
                outcome.error, outcome.traceback = error, traceback.format_exc()
    outcome.warned = [
        (w.message, w.category, w.filename, w.lineno, _module_of(w.filename)) for w in caught
    ]
    return pack(outcome)


def _shared(key: str, source: Path | bytes | None) -> Any:
    if source is None:
        if isinstance(HELD[key], Packed):
            HELD[key] = pickle.loads(HELD[key].content)
        return HELD[key]
    # A pool's process is never told that a fit is over, so it keeps only the latest.
    if HELD.get(_LATEST, (None,))[0] != key:
        HELD.pop(_LATEST, None)
        HELD[_LATEST] = (
            key,
            pickle.loads(source.read_bytes() if isinstance(source, Path) else source),
        )
    return HELD[_LATEST][1]


@dataclass(frozen=True)
class Packed:
    content: bytes


def _module_of(filename: str) -> str:
    """The name that warning filters match."""
    modules = list(sys.modules.items())
    found = (name for name, m in modules if getattr(m, "__dict__", {}).get("__file__") == filename)
    return next(found, filename)
