"""The time of every other call, on a small cohort and on a large one."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from matplotlib import pyplot

from experiments.speed import cohorts
from experiments.speed.cohorts import FIT
from experiments.speed.ours import FIXED, fixed_model
from experiments.speed.timing import clock, command
from pyro_survlda import SurvLDA, read_table
from pyro_survlda.survival import SURVIVAL_MODELS
from pyro_survlda.topics import TOPIC_MODELS

Calls = Iterator[tuple[str, Callable[[], Any]]]

_WORKBOOK_ROWS, _NUTS_ROWS, _DRAWN_ROWS = 5000, 500, 1000
_LARGE = 10_000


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
    parts = {"topics": TOPIC_MODELS, "survival": SURVIVAL_MODELS, "guide": ["linear", "deep"]}
    for option, names in parts.items():
        for name in names:
            if name != getattr(model, option):
                other = fixed_model(quick, **{option: name})
                yield f"fit, {option}={name}", partial(other.fit, train, **FIT)

    for name in (
        "summary",
        "top_words",
        "check_proportional_hazards",
        "check_calibration",
        "compare_with_cox",
        "to_arviz",
    ):
        yield name, getattr(model, name)
    for name in (
        "explain",
        "score",
        "evaluate",
        "predict_median",
        "predict_words",
        "predict_survival_interval",
    ):
        yield f"{name}, test rows", partial(getattr(model, name), test)
    draws = 4 if quick else None
    yield "to_arviz, 1000 rows", partial(model.to_arviz, train[:_DRAWN_ROWS], draws or 1000)
    yield "infer svi, 100 draws", partial(model.infer, train, method="svi", draws=draws or 100)
    yield "infer bootstrap", partial(model.infer, train, method="bootstrap", draws=draws)
    if len(train) < _LARGE:  # it would be the same work again
        yield (
            "infer nuts, 500 rows",
            partial(model.infer, train[:_NUTS_ROWS], method="nuts", draws=draws),
        )

    for name in ("topics", "coefficients", "km", "calibration", "search", "history"):
        yield f"plot_{name}", partial(_draw, getattr(model, f"plot_{name}"))
    yield "plot_survival, 4 rows", partial(_draw, model.plot_survival, test[:4])
    yield "plot_subject", partial(_draw, model.plot_subject, test[:1])
    yield "report", partial(model.report, folder / "report.html")
    yield "save", partial(model.save, folder / "model.survlda")
    yield "load", partial(SurvLDA.load, folder / "model.survlda")

    train.to_csv(folder / "train.csv", index=False)
    train.to_parquet(folder / "train.parquet", index=False)
    train[:_WORKBOOK_ROWS].to_excel(folder / "train.xlsx", index=False)
    yield "read_table, CSV", partial(read_table, folder / "train.csv")
    yield "read_table, Parquet", partial(read_table, folder / "train.parquet")
    yield "read_table, Excel, up to 5000 rows", partial(read_table, folder / "train.xlsx")


def _commands(folder: Path, quick: bool) -> Calls:
    """These read the files that `_from_python` wrote."""
    run, data = partial(command, "-m", "pyro_survlda"), folder / "train.csv"
    options = ["--time", "time", "--event", "event", "--out", folder / "fit"]
    options += [f"--{name.removeprefix('n_')}={value}" for name, value in FIXED.items()]
    yield (
        "pyro-survlda fit, fixed settings",
        partial(run, "fit", data, *options, *["--steps=5"] * quick),
    )
    model, out = folder / "fit" / "model.survlda", folder / "predicted.csv"
    yield "pyro-survlda predict", partial(run, "predict", model, data, "--out", out)


def _draw(plot: Callable[..., Any], *arguments: Any) -> None:
    figure = plot(*arguments).figure
    figure.savefig(io.BytesIO())
    pyplot.close(figure)
