"""What is measured on each cohort."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import pandas as pd
from sklearn.model_selection import train_test_split

from experiments.data import load
from experiments.genes.cohorts import expression
from experiments.genes.ridge import fit_ridge
from experiments.speed.timing import clock, concordance, peak_megabytes
from pyro_survlda import SurvLDA

_N_NEW = 1000


@cache
def _warm_up() -> None:
    train = expression(40, 200, "programmes", 0)
    SurvLDA().fit(train)
    fit_ridge(train)


def _beside_ridge(train: pd.DataFrame, test: pd.DataFrame) -> list[dict]:
    _warm_up()
    seconds, model = clock(partial(SurvLDA().fit, train))
    ridge_seconds, ridge = clock(partial(fit_ridge, train))
    return [
        {
            "concordance": model.score(test),
            "ridge's": concordance(test, ridge(test)),
            "reported": model.cv_concordance_,
            "seconds": seconds,
            "ridge's seconds": ridge_seconds,
            "stability": float(model.summary()["stability"].mean()),
        }
    ]


def real(data: str, split: int) -> list[dict]:
    return _beside_ridge(*load(data).split(split))


def simulated(signal: str, size: tuple[int, int], seed: int) -> list[dict]:
    n_subjects, n_genes = size
    frame = expression(n_subjects + _N_NEW, n_genes, signal, seed)
    return _beside_ridge(frame[:n_subjects], frame[n_subjects:])


def halves(data: str, seed: int) -> list[dict]:
    """A real cohort's random halves, or those of a cohort with no signal."""
    frame = expression(200, 1000, "none", seed) if data == "no signal" else load(data).frame
    first, second = train_test_split(
        frame, test_size=0.5, random_state=seed, stratify=frame["event"]
    )
    rows = []
    for train, test in ((first, second), (second, first)):
        model = SurvLDA().fit(train)
        rows.append({"reported": model.cv_concordance_, "new subjects": model.score(test)})
    return rows


def scaling(genes: int) -> list[dict]:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return [fresh.submit(_timed_fit, genes).result()]


def _timed_fit(n_genes: int) -> dict:
    _warm_up()
    train = expression(1000, n_genes, "genes and programmes", 1)
    seconds, model = clock(partial(SurvLDA().fit, train))
    return {
        "fit, seconds": seconds,
        "predict, seconds": clock(partial(model.predict, train))[0],
        "peak memory, MB": peak_megabytes(),
    }


def programmes(data: str) -> list[dict]:
    model = SurvLDA().fit(load(data).frame)
    words = model.top_words(10).groupby("topic")["word"].agg(", ".join)
    figures = model.summary()[["hr", "n_dominant", "stability"]].assign(words=words)
    return figures.reset_index().to_dict("records")
