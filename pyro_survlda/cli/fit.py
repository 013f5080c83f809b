"""`pyro-survlda fit`: from the flags to an analysis."""

from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from pyro_survlda.cli import event_log
from pyro_survlda.cli.analysis import Analysis, claim_folder
from pyro_survlda.cli.flags import flag
from pyro_survlda.cli.tables import read_file
from pyro_survlda.cli.terminal import say
from pyro_survlda.data.column_use import Why, left_out
from pyro_survlda.data.event_log.landmark import restart_clock
from pyro_survlda.data.labels import as_list, quote
from pyro_survlda.data.outcome_columns import DatesAsTime, OutcomeSpec, read_outcomes
from pyro_survlda.errors import InputError, Option
from pyro_survlda.reader import days_between

_OUTCOME_COLUMNS = ("duration_col", "event_col", "entry_col", "weights_col", "cluster_col")
_WORD_COLUMNS = ("features", "exclude", "keep", "categorical", "text")
_COVARIATES = ("strata", "adjust_for", "prevalence_by", "content_by")
_SEARCHED = ("n_topics", "eta", "penalty")
_MODEL = ("direct", "words", "alpha", "selection", "topics", "survival", "guide", "time_unit")
_TRAINING = ("preset", "n_steps", "random_state", "n_jobs", "device")


def run(args: Namespace) -> None:
    check_follow_up(args)
    event_log.check_flags(args)
    destination = claim_folder(args, args.file, args.log)
    table = read_file(args.file, args.sheet, args, _named_columns(args), [args.id])
    _prepare(args, table).run(destination)


def check_follow_up(args: Namespace) -> None:
    if {args.start is None, args.end is None} != {args.duration_col is not None}:
        raise InputError("Give the follow-up either as --time, or as both --start and --end.")


def _named_columns(args: Namespace) -> dict[str, str]:
    options = (*_OUTCOME_COLUMNS, *_WORD_COLUMNS, *_COVARIATES, "id", "start", "end")
    named = {name: flag(Option(o)) for o in options for name in as_list(getattr(args, o))}
    binned = {} if args.log else {name: "--bins" for name, _ in args.bins or ()}
    if args.log:  # it then names words
        named = {name: asker for name, asker in named.items() if name not in as_list(args.keep)}
    return binned | event_log.cutoff_column(args.cutoff) | named


def _prepare(args: Namespace, table: pd.DataFrame) -> Analysis:
    outcome = OutcomeSpec(**{part.name: getattr(args, part.name) for part in fields(OutcomeSpec)})
    parameters = _parameters(args)
    set_aside, dates = {}, args.start and [args.start, args.end]
    if args.id is not None and (args.cluster_col is None or args.log):
        _require_distinct(table[args.id])
    if args.id not in (None, args.cluster_col):
        set_aside[args.id] = left_out(Why.SUBJECT_ID)
    if args.start is not None:
        days = follow_up_days(table, args.start, args.end, args.day_first)
        parameters["time_unit"] = "days"
        outcome = replace(outcome, duration_col=days)
        set_aside |= dict.fromkeys([args.start, args.end], left_out(Why.FOLLOW_UP_DATE))
    words = [] if args.log else [*as_list(args.features), *as_list(args.keep), *as_list(args.text)]
    covariates = [name for option in _COVARIATES for name in parameters.get(option, ())]
    used = [*outcome.columns, *covariates, *words]
    if clash := next((name for name in used if name in set_aside), None):
        raise InputError(f"Column {clash!r} is {set_aside[clash].wording()}, and has no other use.")
    try:  # the estimator checks this too, but only after the seconds that torch takes to import
        usable = read_outcomes(table, None, outcome).rows
    except DatesAsTime as error:
        raise InputError(*error.parts, " Or give two dates as --start and --end.") from None
    if args.landmark is not None:
        table = restart_clock(table.iloc[usable], args.landmark, outcome.durations, args.entry_col)
        n_before, usable = len(usable), np.arange(len(table))
        say(f"Landmark {args.landmark:g}: {len(table)} of {n_before} subjects were still followed")

    if args.log is None:
        parameters["exclude"] = [*as_list(args.exclude), *set_aside]
        return Analysis(table, outcome, parameters, args.id, None, set_aside, dates)
    table = table.iloc[usable]
    counts, log = event_log.learn_counts(args, table, read_outcomes(table, None, outcome).time)
    unused = [name for name in table if name not in used]
    set_aside = dict.fromkeys(unused, left_out(Why.BESIDE_LOG)) | set_aside
    parameters |= {"words": "counts", "bins": None, "exclude": [args.id] * (args.id not in used)}
    table = event_log.with_counts(table[[*dict.fromkeys([args.id, *used])]], counts)
    return Analysis(table, outcome, parameters, args.id, log, set_aside, dates)


def follow_up_days(table: pd.DataFrame, start: str, end: str, day_first: bool | None) -> str:
    """Add the days between two dates to the table, and return that column's name."""
    if start == end:
        raise InputError(f"--start and --end both name {start!r}; give two columns.")
    days = f"days from {start} to {end}"
    table[days] = days_between(table, start, end, day_first=day_first)
    return days


def _require_distinct(ids: pd.Series) -> None:
    if len(repeated := ids[ids.duplicated() & ids.notna()].unique()):
        raise InputError(
            f"Column {ids.name!r} has {quote(repeated)} on more than one row. Keep one row per "
            "subject, or without --log, keep each subject's rows together with --cluster."
        )


def _parameters(args: Namespace) -> dict[str, Any]:
    """The estimator's parameters that the flags set; the others keep their defaults."""
    given = {o: getattr(args, o) for o in (*_WORD_COLUMNS, *_COVARIATES, *_MODEL, *_TRAINING)}
    for name in _SEARCHED:
        values = getattr(args, name) or ["auto"]
        given[name] = values[0] if len(values) == 1 else values
    given["bins"] = args.bins and dict(args.bins)
    for topic, word in args.seed_words or ():
        given.setdefault("seed_words", {}).setdefault(topic, []).append(word)
    return {name: value for name, value in given.items() if value is not None}
