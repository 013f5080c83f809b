"""Word counts from the log that `--log` names, for the subjects of the main table."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.cli.tables import read_file
from pyro_survlda.data.cells.levels import read_numbers, spell
from pyro_survlda.data.cells.numbers import NUMBER
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.reader import days_between

_LOG_COLUMNS = ("subject", "item", "value", "time")
_LOG_FLAGS = ("cutoff", "no_cutoff", "log_sheet", *(f"{role}_col" for role in _LOG_COLUMNS))


def check_flags(args: Namespace) -> None:
    """Refuse flags about a log that would be ignored, or that would let the future in."""
    if args.log is None:
        if given := [name for name in _LOG_FLAGS if getattr(args, name, None)]:
            raise InputError(Option(given[0]), " needs --log, the event log's file.")
    elif args.command == "fit":
        if args.id is None:
            raise InputError("--log needs --id, the column that links the subjects to the log.")
        if args.features or args.words:
            raise InputError(
                "With --log the words come from the log, so --feature and --counts do not apply. "
                "A column of the table can enter by --adjust-for or --strata."
            )
        if args.cutoff is None and args.landmark is not None and not args.no_cutoff:
            args.cutoff = repr(args.landmark)
        # The library checks this too, but only once the log has been read.
        if (args.cutoff is None) != args.no_cutoff or (args.cutoff and not args.time_col):
            raise InputError(
                "Rows logged during follow-up give the outcome away. Give --log-time, and "
                "--landmark or --cutoff; or --no-cutoff, if the whole log precedes follow-up."
            )


def cutoff_column(cutoff: str | None) -> dict[str, str]:
    """The column that `--cutoff` names, for `read_file`; none if it is a number or a date."""
    is_column = cutoff and not cutoff[0].isdigit() and not NUMBER.fullmatch(cutoff)
    return {str(cutoff): "--cutoff"} if is_column else {}


def learn_counts(
    args: Namespace, table: pd.DataFrame, time: np.ndarray
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The counts, and what `count_again` needs."""
    named = (args.subject_col or args.id, args.item_col or "item", args.value_col, args.time_col)
    columns = dict(zip(_LOG_COLUMNS, named, strict=True))
    log, subjects, cutoff = _read(args, columns, table, args.id, args.cutoff)
    columns["value"] = args.value_col or next((c for c in log if c.casefold() == "value"), None)

    from pyro_survlda import EventWords

    options: dict[str, Any] = {f"{role}_col": name for role, name in columns.items()}
    words = EventWords(
        **options, cutoff=cutoff, no_cutoff=args.no_cutoff, bins=dict(args.bins or ())
    )
    counts = words.fit_transform(log, pd.DataFrame({"time": time}, subjects)).set_axis(table.index)
    columns["time"] = None if args.no_cutoff else columns["time"]
    return counts, {"columns": columns, "cutoff": args.cutoff, "words": words.state()}


def count_again(
    args: Namespace, table: pd.DataFrame, id_col: str, saved: Mapping[str, Any]
) -> pd.DataFrame:
    """New subjects' counts of the words that were learned."""
    if args.cutoff and not saved["cutoff"]:
        raise InputError("The model was fitted with --no-cutoff, so --cutoff does not apply.")

    from pyro_survlda import EventWords

    words = EventWords.from_state(saved["words"])
    cutoff = args.cutoff or saved["cutoff"]
    log, subjects, words.cutoff = _read(args, saved["columns"], table, id_col, cutoff)
    return words.transform(log, subjects=subjects).set_axis(table.index)


def with_counts(table: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """Side by side. `concat` alone would drop the table's note of its landmark."""
    joined = pd.concat([table, counts], axis=1)
    joined.attrs = table.attrs
    return joined


def _read(
    args: Namespace,
    columns: Mapping[str, Any],
    table: pd.DataFrame,
    id_col: str,
    cutoff: str | None,
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None]:
    """The log, and the table's subjects and their cut-offs in the log's terms."""
    wanted = {name: f"--log-{role}" for role, name in columns.items() if name}
    log = read_file(args.log, args.log_sheet, args, wanted, [columns["subject"], columns["item"]])
    subjects = _as_keys(table[id_col])
    logged = log[columns["subject"]] = _as_keys(log[columns["subject"]])
    if subjects.isna().any():
        raise InputError(f"Column {id_col!r} is empty in row {subjects.isna().idxmax()}; fill it.")
    unlogged = subjects[~subjects.isin(logged.cat.categories)]
    if len(unlogged):
        found = f"{len(unlogged)} of {len(subjects)} subjects, such as {unlogged.iloc[0]!r}"
        if len(unlogged) == len(subjects):
            raise InputError(
                f"{args.log} has no rows for {found}; its first is {logged.iloc[0]!r}. "
                "Write the identifiers the same way in both files."
            )
        warn(f"{args.log} has no rows for {found}, so they have no words.")
    subjects = subjects.astype(object)
    if columns["time"]:
        log[columns["time"]], times_are_dates = _as_numbers(log[columns["time"]], args.day_first)
    if cutoff is None:
        return log, subjects, None

    limits = table[cutoff] if cutoff_column(cutoff) else pd.Series(cutoff, table.index)
    limits, limits_are_dates = _as_numbers(limits.rename(cutoff), args.day_first)
    if limits_are_dates != times_are_dates:
        raise InputError(
            f"--cutoff {cutoff!r} and the log's column {columns['time']!r} must both be numbers, "
            "or both dates."
        )
    return log, subjects, limits.set_axis(subjects)


def _as_keys(ids: pd.Series) -> pd.Series:
    """Identifiers as text, since one file may store 7 as a number and the other as text."""
    return ids.astype("category").map(spell, na_action="ignore").astype("category")


def _as_numbers(times: pd.Series, day_first: bool | None) -> tuple[pd.Series, bool]:
    """Times as they are, or dates as days from a fixed one; and whether they were dates."""
    if times.dtype.kind != "M":
        numbers, unreadable = read_numbers(times, bounds=False)
        if unreadable.empty:
            return pd.Series(numbers, times.index), False
    dates = times.to_frame().assign(**{"": "1800-01-01"})
    return days_between(dates, "", str(times.name), day_first=day_first), True
