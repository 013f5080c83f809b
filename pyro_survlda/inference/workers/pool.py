"""Running independent blocks of replicas through joblib."""

import pickle
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing
from functools import partial
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from pyro_survlda.errors import InputError, Option
from pyro_survlda.inference.workers.remote import pack, run_block

_MOST_RESTARTS = 2
_LOCAL_BACKENDS = ("LokyBackend", "MultiprocessingBackend")

# From packed calls to their packed outcomes, in order.
Runner = Callable[[list[bytes]], Generator[bytes, None, None]]


class Workers:
    """Calls `function(shared, *block)` for each block. Results never depend on where they ran.

    `n_jobs` is joblib's, so None follows `joblib.parallel_config`. Each local process or Dask
    worker receives `shared` once, and `report` is called as each block finishes.
    """

    def __init__(self, shared: Any, n_jobs: int | None, report: Callable[[], Any]) -> None:
        is_whole = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
        if n_jobs is not None and not (is_whole and n_jobs):
            raise InputError(
                Option("n_jobs"),
                f" must be a number of processes, -1 for all cores, or None; got {n_jobs!r}.",
            )
        self.shared, self.report = shared, report
        self._backend, configured = get_active_backend()
        self.n_jobs = configured if n_jobs is None else int(n_jobs)
        self._on_dask = type(self._backend).__name__ == "DaskDistributedBackend"
        # Threads would only take turns, since Pyro's state belongs to the process.
        self._serial = (
            self.n_jobs == 1
            or getattr(self._backend, "uses_threads", False)
            or (not self._on_dask and effective_n_jobs(self.n_jobs) == 1)
        )
        self._runner: Runner | None = None
        self._cleanup = ExitStack()
        self._warned: dict[Any, Any] = {}

    def __enter__(self) -> "Workers":
        # Packed now, before blocks that run in this process fill its caches.
        self._content = b"" if self._serial else pack(self.shared)
        return self

    def __exit__(self, *details: object) -> None:
        self._cleanup.close()

    def map(self, function: Callable[..., Any], blocks: Sequence[tuple[Any, ...]]) -> list[Any]:
        """`function` must not hold `isolated` while it waits for other blocks."""
        results = []
        # A lone block gains nothing from another local process, but a cluster was asked for.
        if self._serial or (len(blocks) < 2 and not self._on_dask):
            for block in blocks:
                results.append(function(self.shared, *block))
                self.report()
            return results
        self._runner = self._runner or self._start()
        with closing(self._runner([pack((function, block)) for block in blocks])) as outcomes:
            for outcome in outcomes:
                results.append(pickle.loads(outcome).replay(self._warned))
                self.report()
        return results

    def _start(self) -> Runner:
        key, content, self._content = f"survlda-{uuid4().hex}", self._content, b""
        if self._on_dask:
            from pyro_survlda.inference.workers.dask import run_on_cluster, shared_on_cluster

            self._cleanup.enter_context(shared_on_cluster(self._backend, key, content))
            return partial(run_on_cluster, self._backend, key)
        if type(self._backend).__name__ not in _LOCAL_BACKENDS:  # it may not see our files
            return partial(self._run_in_pool, key, content)
        path = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="survlda-"))) / "shared"
        path.write_bytes(content)  # only this user can open the folder
        return partial(self._run_in_pool, key, path)

    def _run_in_pool(
        self, key: str, source: Path | bytes, calls: list[bytes]
    ) -> Generator[bytes, None, None]:
        """One lost process breaks joblib's pool, so the remaining blocks go to a new one."""
        return_as = "generator" if self._backend.supports_return_generator else "list"
        done = 0
        for restarts in range(_MOST_RESTARTS + 1):
            outcomes = None
            try:
                pool = Parallel(self.n_jobs, batch_size=1, return_as=return_as)
                outcomes = pool(delayed(run_block)(key, source, call) for call in calls[done:])
                for outcome in outcomes:
                    done += 1
                    yield outcome
                return
            except BrokenExecutor:
                if restarts == _MOST_RESTARTS:
                    raise
            finally:
                if isinstance(outcomes, Generator):
                    with warnings.catch_warnings(action="ignore"):  # of blocks cut short
                        outcomes.close()
