"""Running a study: a few named tables, each summarising many cached jobs."""

import argparse
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd

from experiments import jobs
from experiments.data import RESULTS_DIR
from experiments.markdown import markdown


@dataclass(frozen=True)
class Table:
    """`measure(**case)` gives each case's rows, and `summarise` turns them all into the table.

    A table that is `measured_as` another, by its key, takes that one's rows.
    """

    title: str
    method: str
    measure: Callable[..., list[dict]]
    cases: list[dict]
    summarise: Callable[[pd.DataFrame], pd.DataFrame]
    measured_as: str = ""


def main(name: str, title: str, tables: dict[str, Table]) -> int:
    """Run what has no current result, then write `results/<name>.md` from all cached results."""
    parser = argparse.ArgumentParser(f"python -m experiments.{name}", description=title)
    parser.add_argument("--only", nargs="*", choices=tables, default=list(tables), help="tables")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one per core)")
    options = parser.parse_args()

    def job(key: str, case: dict) -> jobs.Job:
        label = "-".join(map(str, case.values()))
        work = partial(_quietly, tables[key].measure, case)
        return jobs.Job(
            f"{name}/{tables[key].measured_as or key}/{label}", work, jobs.package_version()
        )

    wanted = [job(key, case) for key in options.only for case in tables[key].cases]
    failed = jobs.run(list({one.name: one for one in wanted}.values()), options.jobs)

    page = [f"# {title}\n\nWritten by `python -m experiments.{name}`.\n"]
    for key, table in tables.items():
        done = [(case, saved) for case in table.cases if (saved := jobs.saved(job(key, case)))]
        if stale := sum(not saved.current for _, saved in done):
            print(f"{key}: {stale} results predate the package's source", file=sys.stderr)
        if done:
            rows = pd.DataFrame([case | row for case, saved in done for row in saved.result])
            page.append(f"## {table.title}\n\n{table.method}\n\n{markdown(table.summarise(rows))}")
    RESULTS_DIR.mkdir(exist_ok=True)
    (RESULTS_DIR / f"{name}.md").write_text("\n".join(page), encoding="utf-8")
    print("\n".join(page))
    return int(bool(failed))


def _quietly(measure: Callable[..., list[dict]], case: dict) -> list[dict]:
    with warnings.catch_warnings(action="ignore"):  # rare levels, spare topics and tempering
        return measure(**case)
