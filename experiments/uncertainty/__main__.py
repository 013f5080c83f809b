"""The study's cases and tables."""

import sys

import numpy as np
import pandas as pd

from experiments import study
from experiments.uncertainty import calibration, topics
from experiments.uncertainty.bands import foreign_bands
from experiments.uncertainty.cohorts import default_intervals, method_intervals

# By outcome and number of subjects, for tables and again for counts.
N_COHORTS = {
    ("noise", 500): 48,
    ("noise", 4000): 24,
    ("real", 500): 144,
    ("real", 4000): 24,
    ("strong", 500): 72,
}
FOREIGN_SIZES = {"planted": (500, 4000), "support1": (500, 4000), "metabric": (500,)}
METHOD_COHORTS = {"default": 18, "svi": 18, "bootstrap": 18, "nuts": 5}
DEFAULT_CASES = [
    {"words": words, "outcome": outcome, "n_subjects": n_subjects, "seed": seed}
    for (outcome, n_subjects), n_cohorts in N_COHORTS.items()
    for seed in range(n_cohorts)
    for words in ("table", "counts")
]


def _judged(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        covers=rows["target"].between(rows["lower"], rows["upper"]),
        excludes_zero=(rows["lower"] > 0) | (rows["upper"] < 0),
        width=rows["upper"] - rows["lower"],
    )


def _figures(rows: pd.DataFrame, by: list[str], **more: tuple) -> pd.DataFrame:
    measures = {
        "cohorts": ("seed", "nunique"),
        "intervals": ("covers", "size"),
        "cover": ("covers", "mean"),
        "exclude 0": ("excludes_zero", "mean"),
        "median width": ("width", "median"),
    }
    return _judged(rows).groupby(by, sort=False).agg(**measures, **more).reset_index()


def _by_size(rows: pd.DataFrame, **more: tuple) -> pd.DataFrame:
    pooled = pd.concat([rows.assign(n_subjects="all"), rows.astype({"n_subjects": str})])
    pooled = pooled.sort_values(["outcome", "words"], kind="stable")
    return _figures(pooled, ["outcome", "words", "n_subjects"], **more)


def coverage(rows: pd.DataFrame) -> pd.DataFrame:
    return _by_size(rows, **{"mean cv_concordance_": ("cv_concordance", "mean")})


def hazard_ratios(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[~rows["is_reference"] & rows["typical"].notna()]
    lower, upper = np.log(rows["hr_lower"]), np.log(rows["hr_upper"])
    rows = rows.assign(
        lower=lower,
        upper=upper,
        target=rows["typical"],
        covers_groups=rows["groups"].between(lower, upper),
        excess=np.exp(np.log(rows["hr"]) - rows["groups"]),
    )
    beside_groups = {
        "cover the groups'": ("covers_groups", "mean"),
        "median hr / the groups'": ("excess", "median"),
    }
    return _by_size(rows, **beside_groups)


def _band_figures(cohorts: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = cohorts.groupby(by)
    means = groups[list(cohorts.filter(regex="^(findings|subject|weights) "))].mean()
    means.insert(0, "cohorts", groups.size())
    means.insert(2, "least in a cohort", groups["findings cover"].min())
    means.insert(5, "half-width / error", means["findings half-width"] / means["findings error"])
    return means.drop(columns="subject error").reset_index()


def bands(rows: pd.DataFrame) -> pd.DataFrame:
    by = ["outcome", "words", "n_subjects"]
    return _band_figures(rows.drop_duplicates([*by, "seed"]), by)


def power(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(found=rows["riskiest"] & (rows["lower"] > 0))
    table = _figures(rows, ["words"], found=("found", "sum"))
    return table.assign(found=table["found"] / table["cohorts"])


def methods(rows: pd.DataFrame) -> pd.DataFrame:
    return _figures(rows, ["outcome", "method"], seconds=("seconds", "median"))


TABLES = {
    "coverage": study.Table(
        "Coverage of the default 90% intervals",
        "Cohorts come from `simulate`, with 3 or 4 topics and 30% censoring, as tables of 20 "
        "columns or documents of 40 words. Real effects span 1.5, 3 or 5 in log hazard between "
        "the extreme topics, and strong ones 4. "
        "Every fit is a default one, search included. An interval covers when "
        "it holds the Cox coefficient of the same fitted topic in a fresh sample 25 times as "
        "large (at least 20,000), which is 0 for noise.",
        default_intervals,
        DEFAULT_CASES,
        coverage,
    ),
    "hazard_ratios": study.Table(
        "Coverage of the 90% intervals of `hr`",
        "The same fits, with each topic against the default reference, on the log scale. An "
        "interval covers when it holds the contrast of the same two topics' typical subjects in "
        "the fresh sample, with both the typical weights and the coefficients taken from there. "
        "The last two columns set it beside a Cox regression on the leading topic in that sample.",
        default_intervals,
        DEFAULT_CASES,
        hazard_ratios,
        measured_as="coverage",
    ),
    "power": study.Table(
        "Finding a strong topic in 500 subjects",
        "The riskiest true topic has a log hazard of 2 against an even mix. It is found when the "
        "fitted topic whose weights match it has an interval above 0.",
        default_intervals,
        [case for case in DEFAULT_CASES if case["outcome"] == "strong"],
        power,
        measured_as="coverage",
    ),
    "bands": study.Table(
        "Coverage of the 90% survival bands, and of subjects' weights",
        "The same fits, on 200 new subjects at three times. A band for `findings` is judged "
        "against the true survival given the subject's words, and one for the `subject` against "
        "that given their true weights. Half-widths and errors are means, on the scale of "
        "survival; a band that is exactly right has about twice the error. `weights` are the "
        "`topic_weights` of `to_arviz`, judged against those of the true topic that each matches.",
        default_intervals,
        DEFAULT_CASES,
        bands,
        measured_as="coverage",
    ),
    "foreign_bands": study.Table(
        "The bands where the model is wrong",
        "`planted` has six sharp classes, and an age that moves the hazard but is in no class. The "
        "others are real subjects, with times drawn from boosted trees that were fitted to their "
        "real ones. Their true risk has steps and interactions, and the findings fix it.",
        foreign_bands,
        [
            {"cohort": cohort, "n_subjects": n_subjects, "seed": seed}
            for cohort, sizes in FOREIGN_SIZES.items()
            for n_subjects in sizes
            for seed in range(6)
        ],
        lambda rows: _band_figures(rows, ["cohort", "n_subjects"]),
    ),
    "methods": study.Table(
        "The default beside the methods of `infer`",
        "Documents of 40 words from 300 subjects, with the true number of topics. NUTS is judged "
        "against the true β of the latent weights, and the others against the coefficient of the "
        "fitted topics in a fresh sample. Seconds are processor time: the whole fit for the "
        "default, and the call to `infer` for the others. NUTS has few cohorts and "
        "one short chain, being slow.",
        method_intervals,
        [
            {"method": method, "outcome": outcome, "n_subjects": 300, "seed": seed}
            for outcome in ("noise", "real")
            for method, n_cohorts in METHOD_COHORTS.items()
            for seed in range(n_cohorts)
        ],
        methods,
    ),
    "words": topics.TABLE,
    "calibration": calibration.TABLE,
}

if __name__ == "__main__":
    sys.exit(study.main("uncertainty", "Do the intervals hold?", TABLES))
