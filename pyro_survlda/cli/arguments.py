"""The commands and their flags. A flag that sets a parameter is stored under that one's name."""

import math
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from pyro_survlda.errors import InputError

_COLUMN: dict[str, Any] = {"metavar": "COL"}
_COLUMNS: dict[str, Any] = {"metavar": "COL", "action": "append"}
_VALUES: dict[str, Any] = {"metavar": "V", "action": "append"}
_NAME: dict[str, Any] = {"metavar": "NAME"}
_SWITCH: dict[str, Any] = {"action": "store_true"}
_FLAGS: list[Action] = []


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str] | None) -> Namespace:
    return _parser().parse_args(argv)


def flags() -> list[Action]:
    """The flags that messages may name."""
    _parser()
    return [action for action in _FLAGS if action.option_strings]


def _adder(group: Any) -> Callable[..., None]:
    """The `add_argument` of a parser or group, which notes each flag for `flags`."""
    return lambda *names, **settings: _FLAGS.append(group.add_argument(*names, **settings))


@cache
def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="pyro-survlda",
        description="Find features that occur together, and what they mean for survival.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, usage: str, purpose: str) -> ArgumentParser:
        return commands.add_parser(
            name,
            prog=f"{parser.prog} {name}",
            usage=f"%(prog)s {usage}",
            help=purpose,
            description=f"{purpose.capitalize()}.",
            allow_abbrev=False,
        )

    demo = command("demo", "[--out DIR]", "fit a public breast cancer trial; needs no download")
    _add_output(demo, "DIR", "also write the model, its tables and the report here")

    fit = command(
        "fit",
        "FILE --time COL --event COL --out DIR [options]",
        "fit a table with one row per subject",
    )
    _add_table(fit)
    _add_output(fit, "DIR", "the folder for the model, its tables and the report", required=True)
    _add_outcome(fit, fitting=True)
    _add_columns(fit)
    _add_model(fit)
    _add_log(fit, fitting=True)
    _add_reading(fit)

    predict = command(
        "predict", "MODEL FILE [options]", "give new subjects' risks, topics and survival"
    )
    _add_saved_model(predict)
    _add_table(predict)
    _add_output(predict, "FILE", "the CSV file to write; standard output by default")
    predict.add_argument("--at", **_listed(float, "T"), help="times at which to give survival")
    predict.add_argument("--intervals", **_SWITCH, help="add 95%% limits to each survival")
    predict.add_argument(
        "--kind",
        choices=("findings", "subject"),
        help="limits for all who have these findings (the default), or for the one subject",
    )
    _add_log(predict, fitting=False)
    _add_reading(predict)

    validate = command(
        "validate",
        "MODEL FILE --out DIR [options]",
        "test a model and its topics in another cohort",
    )
    _add_saved_model(validate)
    _add_table(validate)
    _add_output(validate, "DIR", "the folder for the report and its tables", required=True)
    add = _adder(validate)
    add("--at", dest="times", **_listed(float, "T"), help="when to judge; round times by default")
    add("--compare", **_COLUMN, help="an existing score to beat; higher is an earlier event")
    add("--reference", metavar="TOPIC", help="the topic that hazard ratios compare with")
    add("--cause", metavar="V", help="a competing value to judge in place of the event")
    _add_outcome(validate, fitting=False)
    _add_log(validate, fitting=False)
    _add_reading(validate)
    return parser


def _add_saved_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=_path, help="model.survlda, or its folder")


def _add_table(parser: ArgumentParser) -> None:
    add = _adder(parser)
    add("file", metavar="FILE", type=_path, help="CSV or text, Excel, Parquet, SAS, Stata or SPSS")
    add("--id", **_COLUMN, help="the subjects' identifier, which the results repeat")


def _add_output(parser: ArgumentParser, what: str, purpose: str, required: bool = False) -> None:
    parser.add_argument("--out", metavar=what, type=_path, required=required, help=purpose)
    parser.add_argument("--overwrite", **_SWITCH, help="replace an earlier result")


def _add_outcome(parser: ArgumentParser, fitting: bool) -> None:
    title = "outcome" if fitting else "outcome (only where it differs from the fit's)"
    add = _adder(parser.add_argument_group(title))
    add(
        "--time", dest="duration_col", **_COLUMNS, help="the time; if repeated, the first filled in"
    )
    add("--start", **_COLUMN, help="in place of --time: the date when follow-up began")
    add("--end", **_COLUMN, help="with --start: the date of the event or of censoring")
    add("--event", dest="event_col", **_COLUMN, required=fitting, help="1 or yes for the event")
    add("--event-value", **_VALUES, help="the value that means the event; others are censored")
    add("--competing-value", **_VALUES, help="a value that means a competing event")
    add("--entry", dest="entry_col", **_COLUMN, help="the time at which a subject came at risk")
    add("--weights", dest="weights_col", **_COLUMN, help="sampling weights")
    add("--cluster", dest="cluster_col", **_COLUMN, help="rows that belong together, as visits do")
    add("--landmark", metavar="T", type=_time, help="keep those still followed at T; count from T")
    if fitting:
        add("--time-unit", **_NAME, help="such as days or months, for axes and tables")


def _add_columns(parser: ArgumentParser) -> None:
    add = _adder(parser.add_argument_group("columns (repeat a flag to name several)"))
    add("--feature", dest="features", **_COLUMNS, help="use only these, even if they seem leaks")
    add("--exclude", **_COLUMNS, help="leave out, as for anything known only after time 0")
    add("--keep", **_COLUMNS, help="known at time 0, so use it even if it seems a leak")
    add("--categorical", **_COLUMNS, help="numbers that are really labels")
    add("--text", **_COLUMNS, help="free text")
    add("--bins", metavar="COL=A,B", type=_cuts, action="append", help="your own cut points")
    add("--counts", dest="words", **_set("counts"), help="each column is a word, each cell a count")
    add("--bag", dest="words", **_set("bag"), help="the published bag of words, for a table")
    add("--strata", **_COLUMNS, help="a baseline hazard for each level")
    add("--adjust-for", **_COLUMNS, help="enters the hazard directly, beside the topics")
    add("--prevalence-by", **_COLUMNS, help="shifts how common each topic is")
    add("--content-by", **_COLUMNS, help="shifts which words are used")


def _add_model(parser: ArgumentParser) -> None:
    about = "--topics and --eta are searched unless given; a list, as in 2,3,5, is searched too"
    add = _adder(parser.add_argument_group("model", about))
    add("--topics", dest="n_topics", **_listed(int, "N", auto=True), help="the number of topics")
    add("--eta", **_listed(float, "X", auto=True), help="survival's weight; 0 is unsupervised")
    add("--penalty", **_listed(float, "X", auto=True), help="the penalty on the guide")
    add("--preset", **_NAME, help="paper: the published model and rule, with nothing added")
    add("--selection", metavar="RULE", help="balanced (default) or fewest, the published rule")
    add("--topic-model", dest="topics", **_NAME, help="lda (default), mixture, sage, ctm, etm")
    survival = "cox (default), weibull, lognormal, loglogistic, piecewise, deepsurv, deephit"
    add("--survival", **_NAME, help=survival)
    add("--guide", **_NAME, help="linear (default), kernel or deep")
    add("--alpha", metavar="X", type=float, help="smaller expects fewer topics per subject")
    add("--no-direct", dest="direct", **_set(False), help="predict from the topics alone")
    pair: dict[str, Any] = {"metavar": ("TOPIC", "WORD"), "nargs": 2, "action": "append"}
    add("--seed-word", dest="seed_words", **pair, help="name a topic, and a word that it favours")
    add("--steps", dest="n_steps", metavar="N", type=int, help="a fixed number of training steps")
    add("--seed", dest="random_state", metavar="N", type=int, help="the random seed (0)")
    add("--jobs", dest="n_jobs", metavar="N", type=int, help="worker processes; -1 for all cores")
    add("--device", **_NAME, help="the torch device to train on (cpu)")


def _add_log(parser: ArgumentParser, fitting: bool) -> None:
    add = _adder(parser.add_argument_group("event log"))
    add("--log", metavar="FILE", type=_path, help="a row per measurement or code; needs --id")
    add("--cutoff", metavar="T", help="use rows up to this number, date or column of FILE")
    add("--log-sheet", **_NAME, help="the log's sheet, if it is in a workbook")
    if fitting:
        add("--no-cutoff", **_SWITCH, help="the whole log was known before follow-up began")
        add("--log-time", dest="time_col", **_COLUMN, help="when each row became known")
        add("--log-subject", dest="subject_col", **_COLUMN, help="whose row it is (as --id)")
        add("--log-item", dest="item_col", **_COLUMN, help="what was measured or coded (item)")
        add("--log-value", dest="value_col", **_COLUMN, help="the result, if any (value)")


def _add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading files (needed only where a message asks)")
    add = _adder(group)
    add("--sheet", **_NAME, help="a workbook's sheet; the first by default")
    add("--encoding", **_NAME, help="if it is not UTF-8, UTF-16 or Windows-1252")
    add("--separator", metavar="CHAR", help="one character, or tab")
    add("--decimal", metavar="CHAR", help="the decimal mark: . or ,")
    add = _adder(group.add_mutually_exclusive_group())
    add("--day-first", dest="day_first", **_set(True), help="03/01/2020 is 3 January")
    add("--month-first", dest="day_first", **_set(False), help="03/01/2020 is 1 March")


def _set(value: object) -> dict[str, Any]:
    return {"action": "store_const", "const": value}


def _path(text: str) -> Path:
    if not text:  # as from an unset shell variable; Path would take it for the current folder
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _listed(kind: Callable[[str], float], what: str, auto: bool = False) -> dict[str, Any]:
    """A flag that takes numbers, with commas between them or by being repeated."""

    def read(text: str) -> list[float]:
        return [] if auto and text == "auto" else _numbers(text, kind)

    return {"metavar": what, "type": read, "action": "extend"}


def _numbers(text: str, kind: Callable[[str], float]) -> list[float]:
    try:
        numbers = [kind(part) for part in text.split(",")]
        if all(map(math.isfinite, numbers)):
            return numbers
    except (ValueError, OverflowError):
        pass
    wanted = "a whole number" if kind is int else "a number"
    raise ArgumentTypeError(f"{text!r} is not {wanted}, or a list such as 2,3,5")


def _time(text: str) -> float:
    numbers = _numbers(text, float)
    if len(numbers) > 1 or numbers[0] < 0:
        raise ArgumentTypeError(f"{text!r} is not one time, from 0 up")
    return numbers[0]


def _cuts(text: str) -> tuple[str, list[float]]:
    column, _, cuts = text.rpartition("=")
    if not column:
        raise ArgumentTypeError(f"{text!r} is not like sodium=135,145")
    return column.strip(), _numbers(cuts, float)
