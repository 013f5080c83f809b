"""`pyro-survlda validate`."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pyro_survlda.cli import event_log
from pyro_survlda.cli.fit import check_follow_up, follow_up_days
from pyro_survlda.cli.outputs import Destination, write_csv
from pyro_survlda.cli.predict import model_path, read_subjects
from pyro_survlda.cli.terminal import say
from pyro_survlda.data.cells.levels import fold
from pyro_survlda.data.event_log.landmark import restart_clock
from pyro_survlda.data.outcome_columns import OutcomeSpec
from pyro_survlda.data.outcome_columns.spec import OPTIONS
from pyro_survlda.errors import InputError

if TYPE_CHECKING:
    from pyro_survlda import SurvLDA
    from pyro_survlda.estimator.validation import Validation

_REPORT, _MODEL = "report.html", "recalibrated.survlda"
_FRAMES = ("metrics", "risks", "decision_curve", "topics", "findings", "case_mix")
_CALLS = {
    "calibration": "check_calibration",
    "table1": "describe_topics",
    "table2": "hazard_ratio_table",
    "follow_up": "describe_follow_up",
    "missing": "describe_missing",
}


def run(args: Namespace) -> None:
    model_file = model_path(args.model)
    inputs = model_file, args.file, args.log
    for path in filter(None, inputs):
        path.stat()
    if model_file.resolve().parent == args.out.resolve() and (args.out / _REPORT).exists():
        raise InputError(f"{args.out} holds the fit's own report and topics. Choose another --out.")
    names = [_REPORT, *(f"{name}.csv" for name in (*_FRAMES, *_CALLS)), _MODEL]
    destination = Destination(args.out, names, args.overwrite, inputs)
    destination.check()
    if args.start or args.end:
        check_follow_up(args)
    event_log.check_flags(args)

    from pyro_survlda import SurvLDA

    model = SurvLDA.load(model_file)
    table, _ = read_subjects(args, model.columns_, model.extras_)
    options = {name: getattr(args, name) for name in ("times", "reference", "cause")}
    options["compare"] = _as_in(table, args.compare)
    outcome = _outcome(args, model, table)
    if at := model.landmark_ if args.landmark is None else args.landmark:
        table = restart_clock(table, at, outcome["duration_col"], outcome["entry_col"])
    validation = model.validate(table, **options, **outcome)
    _show(validation)
    with destination.staged() as folder:
        _write(validation, folder)
    say(f"\nWrote {_REPORT}, its tables and {_MODEL} to {destination.folder}")


def _outcome(args: Namespace, model: "SurvLDA", table: pd.DataFrame) -> dict[str, Any]:
    """The fit's arguments, unless a flag says otherwise. Days between dates join the table."""
    given = {part.name: getattr(args, part.name) for part in fields(OutcomeSpec)}
    dates = [args.start, args.end] if args.start else model.extras_.get("dates")
    if dates and not args.duration_col:
        start, end = _as_in(table, [*dates])
        given["duration_col"] = follow_up_days(table, start, end, args.day_first)
    outcome = model.outcome_ | {name: value for name, value in given.items() if value is not None}
    for role in "time", "event":
        if outcome[OPTIONS[role]] is None:
            outcome[OPTIONS[role]] = role
    return outcome | {option: _as_in(table, outcome[option]) for option in OPTIONS.values()}


def _as_in(table: pd.DataFrame, name: Any) -> Any:
    """A column's name, or a list of them, in the table's own case and spacing."""
    if isinstance(name, list):
        return [_as_in(table, each) for each in name]
    if name is None or name in table:
        return name
    alike = [label for label in table if fold(label) == fold(name)]
    return alike[0] if len(alike) == 1 else name


def _show(validation: "Validation[SurvLDA]") -> None:
    say(repr(validation))
    topics = validation.topics
    say(f"\nHazard ratios against {topics['reference'].iloc[0]}, and shares of subjects")
    for name, topic in topics.iterrows():
        say(
            "  {name}: {hr:.2f} ({hr_lower:.2f} to {hr_upper:.2f}) in {share:.0%}; in development "
            "{training_hr:.2f} in {training_share:.0%}".format(name=name, **topic)
        )


def _write(validation: "Validation[SurvLDA]", folder: Path) -> None:
    validation.report(folder / _REPORT)
    tables = {name: getattr(validation, name) for name in _FRAMES}
    tables |= {name: getattr(validation, call)() for name, call in _CALLS.items()}
    for name, table in tables.items():
        labelled = table if table.index.name else table.set_index(table.columns[0])
        write_csv(labelled, folder / f"{name}.csv", "utf-8-sig")
    validation.recalibrated.save(folder / _MODEL)  # with the extras that `predict` needs
