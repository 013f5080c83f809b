"""Running a study: a few named tables, each summarising many cached jobs."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from experiments import jobs
from experiments.data import RESULTS_DIR
from experiments.markdown import markdown


@dataclass(frozen=True)
class Table:
    """`measure(**case)` gives each case's rows, and `summarise` turns them all into the table.

    A table that is `measured_as` another, by its key, takes that one's rows. The rows of
    `measure_peer` follow, and are not measured again when the package changes.
    """

    title: str
    method: str
    measure: Callable[..., list[dict]]
    cases: list[dict]
    summarise: Callable[[pd.DataFrame], pd.DataFrame]
    measured_as: str = ""
    measure_peer: Callable[..., list[dict]] | None = None
    peer_cases: list[dict] = field(default_factory=list)

    def planned(self, folder: str) -> list[tuple[dict, jobs.Job]]:
        """Each case with its job, whose result is cached in `folder`."""
        ours = _jobs(folder, self.measure, self.cases, jobs.package_version())
        return ours + _jobs(f"{folder}/peers", self.measure_peer, self.peer_cases, "")


def cases(**values: Iterable) -> list[dict]:
    """Every combination of the values."""
    return [dict(zip(values, case, strict=True)) for case in product(*values.values())]


def means(
    by: list[str], measures: list[str] | None = None, pooled: bool = False
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """A summary that averages over seeds and splits. `pooled` adds a row for all groups."""

    def summarise(rows: pd.DataFrame) -> pd.DataFrame:
        rows = pd.concat([rows, rows.assign(**dict.fromkeys(by, "all"))]) if pooled else rows
        rows = rows[by + measures] if measures else rows
        groups = rows.drop(columns=["seed", "split"], errors="ignore").groupby(by, sort=False)
        return groups.mean().round(3).assign(fits=groups.size()).reset_index()

    return summarise


def main(name: str, title: str, tables: dict[str, Table]) -> int:
    """Run what has no current result, then write `results/<name>.md` from all cached results."""
    parser = argparse.ArgumentParser(f"python -m experiments.{name}", description=title)
    parser.add_argument("--only", nargs="*", choices=tables, default=list(tables), help="tables")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one per core)")
    options = parser.parse_args()

    def planned(key: str) -> list[tuple[dict, jobs.Job]]:
        return tables[key].planned(f"{name}/{tables[key].measured_as or key}")

    wanted = [job for key in options.only for _, job in planned(key)]
    failed = jobs.run(list({one.name: one for one in wanted}.values()), options.jobs)

    page = [f"# {title}\n\nWritten by `python -m experiments.{name}`.\n"]
    for key, table in tables.items():
        done = [(case, saved) for case, job in planned(key) if (saved := jobs.saved(job))]
        if stale := sum(not saved.current for _, saved in done):
            print(f"{key}: {stale} results predate the package's source", file=sys.stderr)
        if done:
            rows = pd.DataFrame([case | row for case, saved in done for row in saved.result])
            page.append(f"## {table.title}\n\n{table.method}\n\n{markdown(table.summarise(rows))}")
    RESULTS_DIR.mkdir(exist_ok=True)
    (RESULTS_DIR / f"{name}.md").write_text("\n".join(page), encoding="utf-8")
    print("\n".join(page))
    return int(bool(failed))


def _jobs(
    folder: str, measure: Any, cases: list[dict], version: str
) -> list[tuple[dict, jobs.Job]]:
    def job(case: dict) -> jobs.Job:
        label = "-".join(map(str, case.values()))
        return jobs.Job(f"{folder}/{label}", partial(_quietly, measure, case), version)

    return [(case, job(case)) for case in cases]


def _quietly(measure: Callable[..., list[dict]], case: dict) -> list[dict]:
    with warnings.catch_warnings(action="ignore"):  # rare levels, spare topics and tempering
        return measure(**case)
