"""The comparisons with peers, and the ratios of time that each must reach and aims for."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from experiments.data import TABLES
from experiments.speed.timing import in_new_process

Job = dict[str, Any]  # the arguments of `timing.measure`

_GRID = [365 * years / 5 for years in range(1, 51)]
_TABLES = [name for name in TABLES if name != "support4"]  # those of 1000 rows or more


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: Job
    peer: str
    theirs: Job
    must: float
    aim: float | None


def _job(name: str, **options: Any) -> Job:
    return {"job": name, **options}


def _prediction(call: str, theirs: str, **arguments: Any) -> Comparison:
    work = f"{call}, 100,000 rows" + ", 50 times" * bool(arguments)
    peer = _job("peers.cox_prediction", call=theirs, **arguments)
    ours = _job("ours.prediction", call=call, **arguments)
    return Comparison(work, ours, f"lifelines' {theirs}", peer, 1, 0.5)


def _reports(peer: str, job: str, must: float) -> Comparison:
    work = "tcga_reports counts, 10 topics (concordance must reach .71)"
    return Comparison(work, _job("ours.reports_fit"), peer, _job(job), must, must / 2)


COMPARISONS = {
    "xgboost": Comparison(
        "the whole default fit; geometric mean of six tables",
        _job("ours.default_fit", tables=_TABLES),
        "XGBoost, tuned",
        _job("peers.xgboost", tables=_TABLES),
        1,
        0.5,
    ),
    "default": Comparison(
        "support1, default fit",
        _job("ours.default_fit"),
        "one random survival forest",
        _job("peers.forest"),
        1,
        0.5,
    ),
    "replicas": Comparison(
        "support1, 120 settings x 5 folds, 60 steps",
        _job("ours.replicas"),
        "a plain Pyro loop (10 of its 600 fits timed)",
        _job("ours.plain_loop"),
        0.1,
        0.05,
    ),
    "table": Comparison(
        "50,000 x 49 table, fixed settings",
        _job("ours.fixed_fit"),
        "lifelines' CoxPHFitter",
        _job("peers.cox_fit"),
        2.5,
        1,
    ),
    "tomotopy": _reports("tomotopy, 200 sweeps", "peers.gibbs_lda", 0.5),
    "sklearn": _reports("scikit-learn's LDA, 20 passes", "peers.variational_lda", 0.2),
    "sparse": Comparison(
        "500,000 x 20,000 counts (must stay in 3 GB; aim 120 s)",
        _job("ours.sparse_fit", size=500_000),
        "the same with 50,000",
        _job("ours.sparse_fit", size=50_000),
        12,
        None,
    ),
    "predict": _prediction("predict", "predict_log_partial_hazard"),
    "transform": _prediction("transform", "predict_log_partial_hazard"),
    "curves": _prediction("predict_survival_function", "predict_survival_function", times=_GRID),
    "help": Comparison(
        "pyro-survlda --help",
        _job("ours.show_help"),
        "import torch",
        _job("peers.import_torch"),
        0.1,
        None,
    ),
}


@cache
def _measure_once(job: str) -> dict[str, Any]:
    return in_new_process("timing.measure", **json.loads(job))


def compare(
    name: str, quick: bool, measure: Callable[[str], Any] = _measure_once
) -> dict[str, Any]:
    """One row of the table. Each side has its own process, and so its own peak memory."""
    row = COMPARISONS[name]
    ours, theirs = _sides(row, quick, measure)
    if name == "help":  # the memory would be that of the process that timed the command
        ours, theirs = ours | {"peak_mb": None}, theirs | {"peak_mb": None}
    head = {"work": row.work, "peer": row.peer, "ratio": None, "must": row.must, "aim": row.aim}
    return head | _side_by_side(ours, theirs, ["seconds", "peak_mb", "concordance"])


def by_table(quick: bool, measure: Callable[[str], Any] = _measure_once) -> list[dict[str, Any]]:
    """The figures behind the row for XGBoost."""
    ours, theirs = (side["each"] for side in _sides(COMPARISONS["xgboost"], quick, measure))
    return [
        {"table": name} | _side_by_side(*sides, ["seconds", "concordance"])
        for name, *sides in zip(_TABLES, ours, theirs, strict=True)
    ]


def _sides(row: Comparison, quick: bool, measure: Callable[[str], Any]) -> list[dict[str, Any]]:
    return [measure(json.dumps(job | {"quick": quick})) for job in (row.ours, row.theirs)]


def _side_by_side(ours: dict[str, Any], theirs: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    figures = {key: ours[key] for key in keys} | {f"peer_{key}": theirs[key] for key in keys}
    return {"ratio": ours["seconds"] / theirs["seconds"]} | figures
