"""The time of every other call, on a small cohort and on a large one."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import pyplot

from experiments.data import OUTCOME
from experiments.speed import cohorts
from experiments.speed.cohorts import FIT
from experiments.speed.ours import FIXED, fixed_model
from experiments.speed.timing import clock, command
from pyro_survlda import SurvLDA, compare_models, read_table
from pyro_survlda.components import COMPONENTS

Calls = Iterator[tuple[str, Callable[[], Any]]]

_WORKBOOK_ROWS, _DRAWN_ROWS = 5000, 1000
_OF_THE_FIT = (
    "summary",
    "contrasts",
    "top_words",
    "hazard_ratio_table",
    "check_proportional_hazards",
    "check_calibration",
    "compare_with_cox",
    "to_arviz",
)
_OF_NEW_ROWS = (
    "explain",
    "score",
    "evaluate",
    "predict_median",
    "predict_words",
    "predict_survival_interval",
    "predict_risk_draws",
)


def time_calls(quick: bool, large: bool) -> dict[str, float]:
    """Seconds by call. Those made from Python are warmed up on a tiny cohort first."""
    data = (cohorts.registry if large else cohorts.table)(quick)
    with TemporaryDirectory() as name:
        folder = Path(name)
        for _, call in () if quick else _from_python(*cohorts.table(True), folder, True):
            call()
        seconds = {label: clock(call)[0] for label, call in _from_python(*data, folder, quick)}
        return seconds | {label: clock(call)[0] for label, call in _commands(folder, quick)}


def _from_python(train: pd.DataFrame, test: pd.DataFrame, folder: Path, quick: bool) -> Calls:
    model = fixed_model(quick)
    yield "fit, fixed settings", partial(model.fit, train, **FIT)
    yield from _other_fits(model, train, quick)
    yield from _tables(model, train, test)
    yield from _draws(model, train, quick)
    yield from _plots(model, test)
    yield from _study(model, train, test, folder, quick)
    yield from _competing_risks(train, test, quick)
    yield from _files(model, train, test, folder)


def _other_fits(model: SurvLDA, train: pd.DataFrame, quick: bool) -> Calls:
    choices = {option: list(names) for option, (_, names) in COMPONENTS.items()}
    fits = {"default": model}
    for option, values in (choices | {"words": ["bag"], "direct": [False]}).items():
        for value in values:
            if value != getattr(model, option):
                other = fixed_model(quick, **{option: value})
                yield f"fit, {option}={value}", partial(other.fit, train, **FIT)
                fits |= {value: other} if option == "survival" else {}
    yield f"compare_models, {len(fits)} fits", partial(compare_models, fits)


def _tables(model: SurvLDA, train: pd.DataFrame, test: pd.DataFrame) -> Calls:
    for name in _OF_THE_FIT:
        yield name, getattr(model, name)
    for name in ("describe_topics", "describe_follow_up", "describe_missing"):
        yield name, partial(getattr(model, name), train)
    for name in _OF_NEW_ROWS:
        yield f"{name}, test rows", partial(getattr(model, name), test)
    own_bands = partial(model.predict_survival_interval, test, kind="subject")
    yield "predict_survival_interval, kind=subject", own_bands


def _draws(model: SurvLDA, train: pd.DataFrame, quick: bool) -> Calls:
    draws = 4 if quick else None
    yield "to_arviz, 1000 rows", partial(model.to_arviz, train[:_DRAWN_ROWS], draws=draws or 1000)
    yield "infer svi, 100 draws", partial(model.infer, train, method="svi", draws=draws or 100)
    yield "infer bootstrap", partial(model.infer, train, method="bootstrap", draws=draws)


def _plots(model: SurvLDA, test: pd.DataFrame) -> Calls:
    for name in ("topics", "coefficients", "km", "calibration", "search", "history"):
        yield f"plot_{name}", partial(_draw, getattr(model, f"plot_{name}"))
    yield "plot_survival, 4 rows", partial(_draw, model.plot_survival, test[:4])
    yield "plot_subject", partial(_draw, model.plot_subject, test[:1])


def _study(
    model: SurvLDA, train: pd.DataFrame, test: pd.DataFrame, folder: Path, quick: bool
) -> Calls:
    yield "report", partial(model.report, folder / "report.html")
    yield "validate, test rows", partial(model.validate, test)
    yield "a validation's report", partial(model.validate(test).report, folder / "report.html")
    adjusted = fixed_model(quick, adjust_for=[train.columns.drop(OUTCOME)[0]])
    yield "fit, adjust_for", partial(adjusted.fit, train, **FIT)
    yield "compare_with_adjusters", adjusted.compare_with_adjusters
    pairs = train.assign(family=np.arange(len(train)) // 2)
    yield "fit, cluster_col", partial(fixed_model(quick).fit, pairs, **FIT, cluster_col="family")


def _competing_risks(train: pd.DataFrame, test: pd.DataFrame, quick: bool) -> Calls:
    """Every third event is given a second cause."""
    causes = train.assign(event=train["event"] * np.resize([1, 1, 2], len(train)))
    model = fixed_model(quick)
    yield (
        "fit, competing_value",
        partial(model.fit, causes, **FIT, event_value=1, competing_value=2),
    )
    yield (
        "predict_cumulative_incidence, test rows",
        partial(model.predict_cumulative_incidence, test),
    )


def _files(model: SurvLDA, train: pd.DataFrame, test: pd.DataFrame, folder: Path) -> Calls:
    yield "save", partial(model.save, folder / "model.survlda")
    yield "load", partial(SurvLDA.load, folder / "model.survlda")
    test.to_csv(folder / "test.csv", index=False)
    train.to_csv(folder / "train.csv", index=False)
    train.to_parquet(folder / "train.parquet", index=False)
    train[:_WORKBOOK_ROWS].to_excel(folder / "train.xlsx", index=False)
    yield "read_table, CSV", partial(read_table, folder / "train.csv")
    yield "read_table, Parquet", partial(read_table, folder / "train.parquet")
    yield "read_table, Excel, up to 5000 rows", partial(read_table, folder / "train.xlsx")


def _commands(folder: Path, quick: bool) -> Calls:
    """These read what `_files` wrote."""
    run, train, test = (
        partial(command, "-m", "pyro_survlda"),
        folder / "train.csv",
        folder / "test.csv",
    )
    options = ["--time", "time", "--event", "event", *["--steps=5"] * quick]
    options += [f"--{name.removeprefix('n_')}={value}" for name, value in FIXED.items()]
    model, bands = folder / "fit", ["--at", "30,365", "--intervals"]
    commands = {
        "fit, fixed settings": ["fit", train, *options, "--out", model],
        "predict": ["predict", model, train, "--out", folder / "risks.csv"],
        "predict --intervals": ["predict", model, train, *bands, "--out", folder / "bands.csv"],
        "validate, test rows": ["validate", model, test, "--out", folder / "validation"],
    }
    for label, arguments in commands.items():
        yield f"pyro-survlda {label}", partial(run, *arguments)


def _draw(plot: Callable[..., Any], *arguments: Any) -> None:
    figure = plot(*arguments).figure
    figure.savefig(io.BytesIO())
    pyplot.close(figure)
