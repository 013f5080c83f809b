"""Running many jobs in parallel, so that an interrupted run resumes where it stopped."""

import hashlib
import json
import sys
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

import pyro_survlda
from pyro_survlda.atomic import atomic_path

CACHE_DIR = Path(__file__).parent / "cache"


@dataclass(frozen=True)
class Job:
    """One piece of work.

    Attributes
    ----------
    name : str
        Unique, and the path of the result within the cache, such as `"paper/aml/forest-0"`.
    compute : callable
        Takes no arguments, and returns what JSON can hold.
    version : str
        The job runs again when this changes. Include `package_version()` if it uses the package.
    """

    name: str
    compute: Callable[[], Any]
    version: str = ""


@dataclass(frozen=True)
class Saved:
    """A job's result, and whether it was made under the job's present version."""

    result: Any
    current: bool


@cache
def package_version() -> str:
    """A digest of the package's source."""
    digest = hashlib.sha256()
    for path in sorted(Path(pyro_survlda.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def saved(job: Job, cache_dir: Path = CACHE_DIR) -> Saved | None:
    """The last result of a job, if it has ever finished."""
    path = _path(job, cache_dir)
    if not path.is_file():
        return None
    record = json.loads(path.read_text())
    return Saved(record["result"], record["version"] == job.version)


def run(jobs: Sequence[Job], n_jobs: int = 1, cache_dir: Path = CACHE_DIR) -> list[str]:
    """Run, in order and on one thread each, the jobs that have no current result.

    A failure is printed and does not stop the others. Returns the names of the failed jobs.
    """
    pending = [job for job in jobs if not ((last := saved(job, cache_dir)) and last.current)]
    print(f"{len(jobs) - len(pending)} of {len(jobs)} jobs are cached", file=sys.stderr)
    finished = Parallel(n_jobs, batch_size=1, return_as="generator_unordered")(
        delayed(_attempt)(job, cache_dir) for job in pending
    )
    failed = []
    for count, (name, error) in enumerate(finished, start=1):
        print(f"[{count}/{len(pending)}] {name}", file=sys.stderr)
        if error:
            print(error, file=sys.stderr)
            failed.append(name)
    return failed


def _attempt(job: Job, cache_dir: Path) -> tuple[str, str | None]:
    try:
        with threadpool_limits(1):
            record = json.dumps({"version": job.version, "result": job.compute()})
    except Exception:
        return job.name, traceback.format_exc()
    path = _path(job, cache_dir)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as scratch:
        scratch.write_text(record)
    return job.name, None


def _path(job: Job, cache_dir: Path) -> Path:
    return cache_dir / f"{job.name}.json"
