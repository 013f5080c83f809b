"""Timing one piece of work, in a process of its own and on one thread."""

import json
import os
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import pandas as pd

from pyro_survlda.metrics import harrell_concordance

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENOUGH_SECONDS = 3
_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of `ru_maxrss`


@dataclass(frozen=True)
class Work:
    """A call to time, with its data ready.

    Attributes
    ----------
    accuracy : from what `run` returns to the concordance on test rows. It is not timed.
    factor : how many times larger the whole job is than `run`.
    most_runs : the median of up to this many runs is kept, stopping after three seconds.
    """

    run: Callable[[], Any]
    accuracy: Callable[[Any], float] | None = None
    factor: float = 1
    most_runs: int = 5


def concordance(outcomes: pd.DataFrame, risk: Any) -> float:
    return harrell_concordance(outcomes["time"], outcomes["event"], risk)


def command(*arguments: Any) -> None:
    """Run Python, as a new process."""
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MEGABYTE


def clock(run: Callable[[], Any]) -> tuple[float, Any]:
    """A call's processor seconds, those of its finished subprocesses included, and its result."""

    def now() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, result = now(), run()
    return now() - start, result


def measure(job: str, quick: bool, tables: Sequence[str] = (), **options: Any) -> dict[str, Any]:
    """Time the `Work` that the function `job` gives, after warming up on its quick version.

    Over several `tables`, seconds are the geometric mean, and `each` has every table's figures.
    """
    if tables:
        each = [measure(job, quick, table=name) for name in tables]
        overall = {"seconds": geometric_mean, "peak_mb": max, "concordance": fmean}
        return {key: of([one[key] for one in each]) for key, of in overall.items()} | {"each": each}
    prepare = _find(job)
    if not quick:
        prepare(True, **options).run()
    work, seconds = prepare(quick, **options), list[float]()
    while len(seconds) < (1 if quick else work.most_runs) and sum(seconds) < _ENOUGH_SECONDS:
        result = None  # or the last run's result would count towards this one's memory
        elapsed, result = clock(work.run)
        seconds.append(elapsed)
    return {
        "seconds": work.factor * float(pd.Series(seconds).median()),
        "peak_mb": peak_megabytes(),
        "concordance": work.accuracy(result) if work.accuracy else None,
    }


def in_new_process(function: str, **arguments: Any) -> Any:
    """Call a function of this package, such as "timing.measure", through JSON."""
    finished = subprocess.run(
        [sys.executable, "-m", __name__, function, json.dumps(arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | _ONE_THREAD | {"MPLBACKEND": "Agg"},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(finished.stdout.splitlines()[-1])


def _find(function: str) -> Any:
    module, name = function.split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(_find(sys.argv[1])(**json.loads(sys.argv[2]))))
