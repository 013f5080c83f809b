"""Run the benchmark, then write tables and figures from every cached result.

An interrupted run resumes. SurvLDA's trials run again when the package's source changes. A
baseline keeps its rows in the committed trials.csv, unless it is named in --methods.
"""

import argparse
import sys
from pathlib import Path
from typing import get_args

from experiments import data, jobs
from experiments.paper.methods import GROUPS, METHODS
from experiments.paper.plan import collect, plan, recorded_baselines
from experiments.paper.registry import REGISTRY, simulate_registry
from experiments.paper.report import write_heatmap, write_report

_COHORTS = [*data.KINDS, REGISTRY]
_QUICK_METHODS = ["baselines", "default", "sage+weibull"]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m experiments.paper", description=__doc__)
    option = parser.add_argument
    source = parser.add_mutually_exclusive_group().add_argument
    source("--data", nargs="+", choices=_COHORTS, help="the cohorts to run (default: all)")
    source("--file", type=Path, help="a CSV file of time, event and features, in their place")
    source("--quick", action="store_true", help="one split of lifelines' GBSG2 cohort")
    option("--kind", choices=get_args(data.Kind), default="table", help="the features of --file")
    option(
        "--methods",
        nargs="+",
        choices=[*GROUPS, *METHODS],
        metavar="NAME",
        help=f"the methods to run (default: all): {', '.join([*GROUPS, *METHODS])}",
    )
    option("--splits", type=int, help=f"splits of each cohort (default: {data.N_SPLITS})")
    option("--jobs", type=int, default=-1, help="worker processes (default: one per core)")
    option("--cached", action="store_true", help="fit nothing; only write the tables")
    option("--cache", type=Path, default=jobs.CACHE_DIR, help="where finished trials are kept")
    option("--out", type=Path, help="default: results/paper, or in the cache for other data")
    return parser


def _datasets(options: argparse.Namespace) -> list[data.Dataset]:
    if options.quick:
        from lifelines.datasets import load_gbsg2

        return [data.Dataset("gbsg2", load_gbsg2().rename(columns={"cens": "event"}))]
    if options.file:
        # The prefix keeps its trials apart from those of a public cohort of the same name.
        return [data.read(options.file, options.kind, f"file_{options.file.name.split('.')[0]}")]
    wanted = options.data or _COHORTS
    # Cohorts that are not being run still belong in the tables, if they are here.
    names = [name for name in data.KINDS if name in wanted or (data.DATA_DIR / name).is_dir()]
    return [*map(data.load, names), simulate_registry()]


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.splits is None:
        options.splits = 1 if options.quick else data.N_SPLITS
    if options.splits < 1 or options.jobs == 0:
        parser.error("--splits and --jobs must be at least 1")
    try:
        datasets = _datasets(options)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    public = not (options.quick or options.file)
    out = options.out or (
        data.RESULTS_DIR / "paper" if public else options.cache / "results" / datasets[0].name
    )
    asked = options.methods or (_QUICK_METHODS if options.quick else list(GROUPS))
    methods = {name for choice in asked for name in GROUPS.get(choice, [choice])}
    cohorts = options.data or [dataset.name for dataset in datasets]

    everything = plan(datasets, max(options.splits, data.N_SPLITS))
    recorded = recorded_baselines(data.RESULTS_DIR / "paper" / "trials.csv")
    trials = [
        trial
        for trial in plan(datasets, options.splits)
        if trial.method in methods and trial.data in cohorts and not options.cached
        if options.methods or trial.key not in recorded
    ]
    failed = jobs.run([trial.job for trial in trials], options.jobs, options.cache)

    results = collect(everything, options.cache, recorded)
    if results.empty:
        print("No trial has finished, so there are no tables.", file=sys.stderr)
        return 1
    write_report(results, out)
    pictured = next((d for d in datasets if d.name == "support3"), None) if public else datasets[0]
    if pictured and any(
        (trial.data, trial.method) == (pictured.name, "default") for trial in trials
    ):
        write_heatmap(pictured, out)
    print(f"Wrote {out / 'README.md'}")
    if failed:
        print(f"{len(failed)} trials failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
