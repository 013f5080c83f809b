"""Whether minibatch risk sets change the answer, and what a second process gains."""

import time
from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

from experiments.speed import cohorts
from experiments.speed.cohorts import FIT
from experiments.speed.ours import fixed_model
from experiments.speed.timing import clock, concordance
from pyro_survlda import simulate
from pyro_survlda.inference.training.batches import Batches


def risk_sets(quick: bool) -> list[dict[str, Any]]:
    """Four planted topics, trained as usual and with the whole cohort in every step's risk sets."""
    size = 700 if quick else 20_000
    truth = simulate(2 * size, 4)
    train, test = truth.data[:size], truth.data[size:]
    usual = Batches.sized_for

    def whole(cohort: Any) -> Batches:
        return Batches(cohort, len(cohort), usual(cohort).n_documents)

    fixed_model(True, words="counts").fit(train[:300], **FIT)
    rows = []
    for name in ("minibatch", "whole cohort"):
        model = fixed_model(quick, words="counts", eta=10)
        with nullcontext() if name == "minibatch" else patch.object(Batches, "sized_for", whole):
            seconds = clock(partial(model.fit, train, **FIT))[0]
        summary = model.summary()
        row = {"risk_sets": name, "seconds": seconds, "concordance": model.score(test)}
        rows.append(row | summary["coef"].to_dict() | {"largest_sd": summary["sd"].max()})
    best = concordance(test, truth.weights[size:] @ truth.beta)
    return [*rows, {"risk_sets": "the planted truth", "concordance": best, **truth.beta.to_dict()}]


def processes(quick: bool) -> list[dict[str, Any]]:
    """Elapsed seconds of a search over 2 to 9 topics. The first fit also starts the processes."""
    train, rows, summaries = cohorts.table(quick)[0], [], []
    for n_jobs in (1, 2):
        sizes = list(range(2, 4 if quick else 10))
        model = fixed_model(quick, n_topics=sizes, eta=[30, 100], n_jobs=n_jobs)
        row: dict[str, Any] = {"n_jobs": str(n_jobs)}
        for run in ("first_seconds", "warm_seconds"):
            start = time.perf_counter()
            summaries.append(model.fit(train, **FIT).summary())
            row[run] = time.perf_counter() - start
        rows.append(row | {"same_result": summaries[-1].equals(summaries[0])})
    return [row | {"ratio": row["warm_seconds"] / rows[0]["warm_seconds"]} for row in rows]
