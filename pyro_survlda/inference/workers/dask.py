"""Running blocks on the Dask cluster of joblib's active backend."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from distributed import WorkerPlugin

from pyro_survlda.inference.workers.remote import HELD, Packed, run_block


class _SharedData(WorkerPlugin):
    """The scheduler hands a plugin to each worker once, including those that join or restart.

    Scattered data would be lost with the last worker that held it.
    """

    def __init__(self, key: str, content: bytes) -> None:
        self.name, self.content = key, content

    def setup(self, worker: Any) -> None:
        HELD[self.name], self.content = Packed(self.content), b""

    def teardown(self, worker: Any) -> None:
        HELD.pop(self.name, None)


@contextmanager
def shared_on_cluster(backend: Any, key: str, content: bytes) -> Iterator[None]:
    try:
        backend.client.register_plugin(_SharedData(key, content), name=key)
        yield
    finally:
        backend.client.unregister_worker_plugin(key)


def run_on_cluster(backend: Any, key: str, calls: list[bytes]) -> Generator[bytes, None, None]:
    """Yield in order. Dask itself reruns a block whose worker is lost, and at last gives up.

    joblib's own loop is not told of that, and would wait for ever.
    """
    client, options = backend.client, backend.submit_kwargs | {"pure": False}
    futures = [client.submit(run_block, key, None, call, **options) for call in calls]
    try:
        for future in futures:
            with backend.retrieval_context():  # a fit that is itself a task frees its thread
                result = future.result()
            yield result
    finally:
        client.cancel(futures)
