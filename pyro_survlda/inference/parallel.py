"""Running independent blocks of replicas through joblib."""

from collections.abc import Callable, Sequence
from typing import Any


class Workers:
    """Calls `function(shared, *block)` for each block. Results never depend on where they ran."""

    def __init__(self, shared: Any, n_jobs: int | None, report: Callable[[], Any]) -> None:
        self.shared, self.n_jobs, self.report = shared, n_jobs, report

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *details: object) -> None:
        pass

    def map(self, function: Callable[..., Any], blocks: Sequence[tuple[Any, ...]]) -> list[Any]:
        """`function` must not hold `isolated` while it waits for other blocks."""
        results = []
        for block in blocks:
            results.append(function(self.shared, *block))
            self.report()
        return results
