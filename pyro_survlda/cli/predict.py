"""`pyro-survlda predict`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyro_survlda.cli import event_log
from pyro_survlda.cli.outputs import MODEL_FILE, Destination, csv_pieces, write_csv
from pyro_survlda.cli.tables import AbsentColumn, identified, read_file
from pyro_survlda.cli.terminal import printable, until_closed
from pyro_survlda.data.column_use import Use
from pyro_survlda.data.strata import UnseenStratum
from pyro_survlda.errors import InputError, warn

if TYPE_CHECKING:
    from pyro_survlda.results.result import Result

# Programs trust these endings, and would refuse a CSV file that had one.
_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".dta", ".json", ".tsv", ".gz", ".zip")


def run(args: Namespace) -> None:
    model_file = model_path(args.model)
    destination = None
    if args.out is not None and str(args.out) != "-":
        if args.out.suffix.lower() in _NOT_CSV:
            raise InputError(f"--out is written as CSV, so name it {args.out.stem}.csv.")
        target = args.out.resolve() if args.out.is_symlink() else args.out
        inputs = model_file, args.file, args.log
        destination = Destination(target.parent, [target.name], args.overwrite, inputs)
        destination.check()
    for path in filter(None, (model_file, args.file, args.log)):
        path.stat()
    times = list(dict.fromkeys(args.at or ()))
    if min(times, default=0) < 0 or (args.intervals and not times):
        raise InputError("Give the times with --at, from 0 up and in the units of the fit's time.")
    if args.kind and not args.intervals:
        raise InputError("--kind says which limits --intervals gives; add that, or leave it out.")
    kind = (args.kind or "findings") if args.intervals else None
    event_log.check_flags(args)

    # Not through `SurvLDA`, whose base class in scikit-learn takes as long to import as torch.
    from pyro_survlda.results.file import schema

    result, _ = schema.load(model_file, {})
    table, id_col = read_subjects(args, result.inputs.words.columns, result.extras)
    results = identified(_predictions(result, table, times, kind), table, id_col)
    if destination is None:
        _print(results)
    else:
        with destination.staged() as folder:
            write_csv(results, folder / destination.names[0])


def model_path(given: Path) -> Path:
    return given / MODEL_FILE if given.is_dir() else given


def read_subjects(
    args: Namespace, columns: pd.DataFrame, extras: dict[Any, Any]
) -> tuple[pd.DataFrame, str | None]:
    """The table that a model with these `columns_` and `extras_` wants, and its identifier."""
    log, id_col = extras.get("log"), args.id or extras.get("id")
    if (log is None) != (args.log is None):
        fitted = "on an event log; give one with" if log else "without an event log; remove"
        raise InputError(f"The model was fitted {fitted} --log.")
    uses = columns["use"]
    needed = uses.index[
        ~uses.isin([Use.LEFT_OUT, Use.OUTCOME, Use.CLUSTER, *[Use.COUNTS] * bool(log)])
    ]
    # A model fitted in Python may have numbers as labels.
    labels = {str(label): label for label in needed}
    wanted = dict.fromkeys(labels, "A fitted column is absent")
    wanted |= event_log.cutoff_column(log and (args.cutoff or log["cutoff"]))
    as_typed = extras.get("as_typed", [])
    try:
        identifier = {id_col: "--id"} if id_col else {}
        table = read_file(args.file, args.sheet, args, wanted | identifier, [id_col, *as_typed])
    except AbsentColumn:
        if args.id or log or not id_col:
            raise
        table = read_file(args.file, args.sheet, args, wanted, as_typed)
        warn(f"{args.file} has no column {id_col!r}, so rows are numbered; --id names another.")
        id_col = None
    if log and id_col:
        counts = event_log.count_again(args, table, id_col, log)
        table = event_log.with_counts(table.drop(columns=counts.columns, errors="ignore"), counts)
    return table.rename(columns=labels), id_col


def _predictions(
    result: "Result", table: pd.DataFrame, times: list[float], kind: str | None
) -> pd.DataFrame:
    from pyro_survlda.results import bands, predictions

    risks = pd.DataFrame({"risk": predictions.predict(result, table)}, table.index)
    try:
        risks["median"] = predictions.predict_median(result, table)
    except UnseenStratum as error:
        if times:
            raise InputError(*error.parts, " Without --at, their risks are given.") from None
        warn(*error.parts, " No medians are given.")

    curves: dict[str, np.ndarray] = {}  # each is (subjects, times)
    if kind:
        limits = bands.predict_survival_interval(result, table, times, kind=kind)
        parts = ("survival", "lower", "upper")
        curves = {part: limits[part].to_numpy().reshape(len(table), -1) for part in parts}
    elif times:
        curves["survival"] = (
            predictions.predict_survival_function(result, table, times).to_numpy().T
        )
    if times and len(result.causes) > 1:
        curves["incidence"] = (
            predictions.predict_cumulative_incidence(result, table, times).to_numpy().T
        )
    if times and (unknown := np.isnan(curves["survival"]).any(axis=0)).any():
        first = min(np.array(times)[unknown])
        warn(f"Cells are empty where a time, such as {first:g}, is past the end of follow-up.")
    at_times = {
        f"{name}_at_{time:.15g}": values[:, position]
        for position, time in enumerate(times)
        for name, values in curves.items()
    }
    return pd.concat(
        [risks, predictions.transform(result, table), pd.DataFrame(at_times, table.index)], axis=1
    )


def _print(results: pd.DataFrame) -> None:
    is_terminal = sys.stdout.isatty()
    with until_closed(sys.stdout):
        for piece in csv_pieces(results):
            # As bytes, so that `> file` is UTF-8 in every locale, as --out is.
            sys.stdout.buffer.write((printable(piece) if is_terminal else piece).encode())
