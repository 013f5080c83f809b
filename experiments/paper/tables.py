"""Summaries of the trials. Each takes the frame of `plan.collect`."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from experiments.data import TABLES
from experiments.paper.methods import METHODS, PAIRINGS
from experiments.paper.registry import REGISTRY
from experiments.paper.trial import PAPER_SPLIT

ACCURACY = ["harrell", "antolini", "integrated_brier"]
_TEST_TO_TRAIN = 0.25


def published() -> pd.DataFrame:
    """Antolini's C as Li et al. report it, methods x cohorts."""
    return pd.read_csv(Path(__file__).with_name("published.csv"), index_col="method")


def support(results: pd.DataFrame) -> pd.DataFrame:
    """Antolini's C on the authors' splits: ours with intervals, then the published figures."""
    ours = _labelled(results[results["split"] == PAPER_SPLIT])
    if ours.empty:
        return pd.DataFrame()
    theirs = published().add_prefix("Published ", axis=0)
    theirs = theirs.melt(var_name="data", value_name="antolini", ignore_index=False).reset_index()
    theirs = theirs[theirs["data"].isin(ours["data"])]
    return pd.concat([ours[["method", "data", "antolini", "lower", "upper"]], theirs])


def means(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Methods x cohorts, averaged over splits. A group's mean needs every split of every cohort."""
    trials = _labelled(_main(results))
    table = trials.pivot_table(measure, "method", "data", sort=False)
    for group, cohorts in _groups(table.columns).items():
        own = trials[trials["data"].isin(cohorts)]
        by_split = own.pivot_table(measure, "method", ["data", "split"], sort=False)
        table[group] = by_split.T.groupby("data").mean().mean()[by_split.notna().all(axis=1)]
    return table


def differences(results: pd.DataFrame) -> pd.DataFrame:
    """The default minus each other method on the same splits, with a 95% interval.

    Splits share rows, so their variance is corrected as in Nadeau and Bengio (2003). The mean
    of a group of cohorts treats those as independent.
    """
    paired = _beside_default(_main(results))
    paired = paired[paired["method"] != "default"]
    rows = []
    for measure in ACCURACY:
        paired = paired.assign(gap=paired[f"{measure}_default"] - paired[measure])
        for name, trials in paired.groupby("method", sort=False):
            gaps = trials.groupby("data", sort=False)["gap"].agg(["mean", "var", "size"])
            gaps["var"] *= 1 / gaps["size"] + _TEST_TO_TRAIN
            gaps["freedom"] = gaps["size"] - 1.0
            for group, cohorts in _groups(gaps.index).items():
                real = gaps.loc[cohorts]
                variance = real["var"].sum(skipna=False)
                gaps.loc[group, ["mean", "var"]] = real["mean"].mean(), variance / len(real) ** 2
                with np.errstate(invalid="ignore"):  # Welch's degrees of freedom
                    freedom = variance**2 / (real["var"] ** 2 / real["freedom"]).sum()
                gaps.loc[group, "freedom"] = freedom
            margin = stats.t.ppf(0.975, gaps["freedom"]) * np.sqrt(gaps["var"])
            rows += [
                (measure, name, data, gap, gap - margin[data], gap + margin[data])
                for data, gap in gaps["mean"].items()
            ]
    columns = ["measure", "method", "data", "difference", "lower", "upper"]
    return _labelled(pd.DataFrame(rows, columns=columns))


def topics(results: pd.DataFrame) -> pd.DataFrame:
    """The topic models' size, coherence, word gain and agreement between seeds."""
    trials = results[~results["method"].isin(PAIRINGS) & (results["split"] != PAPER_SPLIT)]
    measures = ["n_topics", "coherence", "word_gain", "stability"]
    trials = trials[trials["seed"] == 0].reindex(columns=["data", "method", *measures])
    found = trials.dropna(subset="coherence").groupby(["data", "method"]).mean()
    return _labelled(found.reset_index())


def pairings(results: pd.DataFrame) -> pd.DataFrame:
    """Each pairing against the default on the same splits: its mean and its worst cohort."""
    trials = _beside_default(results[results["method"].isin(["default", *PAIRINGS])])
    trials = trials.merge(
        trials.loc[trials["method"] != "default", ["data", "split", "seed"]].drop_duplicates()
    )
    trials = trials.assign(
        method=trials["method"].replace("default", "lda+cox"),
        difference=trials["harrell"] - trials["harrell_default"],
        time_ratio=trials["seconds"] / trials["seconds_default"],
    )
    by_cohort = trials.groupby(["method", "data"], sort=False)[
        [*ACCURACY, "difference", "time_ratio"]
    ].mean()
    grouped = by_cohort.groupby("method", sort=False)
    return grouped.mean().assign(
        worst_difference=grouped["difference"].min(),
        worst_time_ratio=grouped["time_ratio"].max(),
        cohorts=grouped.size(),
        splits=trials.groupby("method")["split"].nunique(),
    )


def _groups(cohorts: pd.Index) -> dict[str, pd.Index]:
    """The sets of cohorts that get a mean: the real tables, and all real cohorts."""
    tables, real = cohorts.intersection(TABLES), cohorts.drop(REGISTRY, errors="ignore")
    groups = {"tables": tables} if len(tables) < len(real) else {}
    return {name: group for name, group in (groups | {"mean": real}).items() if len(group) > 1}


def _main(results: pd.DataFrame) -> pd.DataFrame:
    keep = (results["split"] != PAPER_SPLIT) & (results["seed"] == 0)
    return results[keep & ~results["method"].isin(PAIRINGS)]


def _beside_default(trials: pd.DataFrame) -> pd.DataFrame:
    default = trials[trials["method"] == "default"]
    return trials.merge(default, on=["data", "split", "seed"], suffixes=("", "_default"))


def _labelled(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.assign(method=[METHODS[name].label for name in trials["method"]])
