"""Time the package beside its peers, warm and on one thread each.

Seconds are processor time, except for n_jobs. Peak memory is the whole process's, with its
libraries and data. Concordance is Harrell's, on test rows. A run of some rows replaces only those.
"""

import argparse
import os
import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path
from subprocess import CalledProcessError

import pandas as pd

from experiments.data import RESULTS_DIR
from experiments.markdown import markdown
from experiments.speed.targets import COMPARISONS, by_table, compare
from experiments.speed.timing import in_new_process

_MANUAL_PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
_MARK = "<!-- written by the benchmark -->"
_SIZES = {"small": "support1", "large": "50,000 x 49"}
_TITLES = {
    "peers": "Our time as a ratio to a peer's",
    "tables": "The whole default fit beside tuned XGBoost, on the first split of each table",
    "calls": "Seconds of the other calls",
    "risk_sets": "Minibatch against whole-cohort risk sets: β by topic, on 20,000 subjects",
    "n_jobs": "Elapsed seconds of a search over 2 to 9 topics on support1",
}
ROWS = [*COMPARISONS, "tables", *_SIZES, "risk_sets", "n_jobs"]


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS, help="the rows to run")
    parser.add_argument("--skip", nargs="+", choices=ROWS, default=[], help="rows to leave out")
    parser.add_argument("--quick", action="store_true", help="tiny data, to check that it runs")
    parser.add_argument("--out", type=Path, help="default: experiments/results; none if --quick")
    options = parser.parse_args(argv)
    out, failed = options.out or (None if options.quick else RESULTS_DIR), []
    for row in (row for row in options.only if row not in options.skip):
        try:
            name, table = run(row, options.quick)
        except CalledProcessError:  # its traceback has been printed
            failed.append(row)
            continue
        print(markdown(table), flush=True)
        if out is not None:
            save(out, name, table.assign(row=row, hardware=hardware(options.quick)))
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


def run(row: str, quick: bool) -> tuple[str, pd.DataFrame]:
    """The name of the table that a row belongs to, and its lines."""
    if row in COMPARISONS:
        return "peers", pd.DataFrame([compare(row, quick)])
    if row == "tables":
        return row, pd.DataFrame(by_table(quick))
    if row in _SIZES:
        seconds = in_new_process("calls.time_calls", quick=quick, large=row == "large")
        lines = {"call": list(seconds), "data": _SIZES[row], "seconds": list(seconds.values())}
        return "calls", pd.DataFrame(lines)
    function = "scale.risk_sets" if row == "risk_sets" else "scale.processes"
    return row, pd.DataFrame(in_new_process(function, quick=quick))


def save(folder: Path, name: str, table: pd.DataFrame) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"speed_{name}.csv"
    if path.exists():
        before = pd.read_csv(path).to_dict("records")
        kept = [line for line in before if line["row"] not in set(table["row"])]
        lines = sorted(kept + table.to_dict("records"), key=lambda line: ROWS.index(line["row"]))
        table = pd.DataFrame(lines)
    table.to_csv(path, index=False, float_format="%.4g")
    machines = "; ".join(table["hardware"].unique())
    table = table.drop(columns=["row", "hardware"])
    if name == "calls":
        table = table.pivot_table("seconds", "call", "data", sort=False).reset_index()
    body = f"{markdown(table)}\n`python -m experiments.speed` on {machines}.\n"
    if name == "peers" and folder == RESULTS_DIR:  # the manual shows this one
        before, _, after = _MANUAL_PAGE.read_text(encoding="utf-8").split(_MARK)
        _MANUAL_PAGE.write_text(_MARK.join([before, f"\n\n{body}\n", after]), encoding="utf-8")
    else:
        path.with_suffix(".md").write_text(f"# {_TITLES[name]}\n\n{body}", encoding="utf-8")


def hardware(quick: bool) -> str:
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text() if details.exists() else "")
    processor = model[1] if model else platform.machine()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "pyro-ppl"))
    software = f"{platform.system()}, Python {platform.python_version()}, {libraries}"
    return f"{processor}, {os.cpu_count()} cores, {software}" + " (--quick: tiny data)" * quick


if __name__ == "__main__":
    sys.exit(main())
