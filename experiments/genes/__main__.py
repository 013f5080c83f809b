"""The study's cases and tables."""

import sys
from collections.abc import Callable

import pandas as pd

from experiments import study
from experiments.genes import measures
from experiments.genes.cohorts import SIGNALS
from experiments.study import cases, means

_SIZES = ((70, 1000), (100, 6000), (200, 3000), (300, 1000))


def beside_ridge(by: str) -> Callable[[pd.DataFrame], pd.DataFrame]:
    def summarise(rows: pd.DataFrame) -> pd.DataFrame:
        table = means([by], pooled=True)(rows.drop(columns="size", errors="ignore"))
        return table.assign(**{"time ratio": table["seconds"] / table["ridge's seconds"]})

    return summarise


def honesty(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(excess=rows["reported"] - rows["new subjects"])
    return means(["data"], pooled=True)(rows)


TABLES = {
    "real": study.Table(
        "Two lymphoma cohorts",
        "Default fits on three splits. The ridge is a Cox regression on all the principal "
        "components of the scaled genes, with one of five penalties by 5-fold concordance. Seconds "
        "are processor time on one thread. `reported` is `cv_concordance_`, and `stability` is "
        "the topics' mean.",
        measures.real,
        cases(data=("chop", "dlbcl"), split=range(3)),
        beside_ridge("data"),
    ),
    "simulated": study.Table(
        "Simulated cohorts",
        "The same, on 70 to 300 subjects by 1000 to 6000 genes, and scored on 1000 new subjects. "
        "Half of the cohorts have skewed, unscaled values. `signal` is what the risk follows.",
        measures.simulated,
        cases(signal=SIGNALS, size=_SIZES, seed=range(2)),
        beside_ridge("signal"),
    ),
    "honesty": study.Table(
        "Is the reported concordance honest?",
        "Each random half of a cohort is fitted, and scored on the other half.",
        measures.halves,
        cases(data=("chop", "dlbcl"), seed=range(4)) + cases(data=("no signal",), seed=range(16)),
        honesty,
    ),
    "scaling": study.Table(
        "1000 subjects",
        "A default fit in a new process. The peak memory includes Python, PyTorch and the data.",
        measures.scaling,
        cases(genes=(2000, 20_000)),
        lambda rows: rows,
    ),
    "programmes": study.Table(
        "The topics of `chop`",
        "A default fit to all 414 subjects. The columns are Affymetrix probe sets.",
        measures.programmes,
        cases(data=("chop",)),
        lambda rows: rows.drop(columns="data"),
    ),
}

if __name__ == "__main__":
    sys.exit(study.main("genes", "Gene expression", TABLES))
