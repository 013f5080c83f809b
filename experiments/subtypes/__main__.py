"""The study's cases and tables."""

import sys

import pandas as pd

from experiments import implied_weights, study
from experiments.study import cases
from experiments.subtypes import ours, peers
from experiments.subtypes.cohorts import TABLES, TEXT, TEXT_TOPICS
from experiments.subtypes.measures import LEAST_CLASS

_FITS = cases(data=TABLES, split=range(3)) + cases(data=(TEXT,), split=(0,))
_PEER_FITS = [
    {"data": fit["data"], "method": method, "split": fit["split"]}
    for method in ("StepMix", "NMF")
    for fit in _FITS
    if (method, fit["data"]) != ("StepMix", TEXT)
]


def _beside_peers(rows: pd.DataFrame) -> pd.DataFrame:
    measures = ["topics", "NMI", "matched precision", "concordance"]
    rows = rows.sort_values("data", key=lambda names: names.factorize()[0], kind="stable")
    return study.means(["data", "method"], measures)(rows)


def _implied(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(loss=rows["guide's weights"] - rows["words' weights"])
    return study.means(["data"], ["whole model", "guide's weights", "words' weights", "loss"])(rows)


STUDY = {
    "known": study.Table(
        "Known subtypes",
        "Default fits on the first three 80/20 splits, scored on the test rows. No method sees the "
        "classes. NMI is the normalised mutual information of the class and the largest topic. "
        f"Matched precision is the mean, over classes with {LEAST_CLASS} or more test subjects, of "
        "the average precision of a topic's weight; topics are matched to classes one to one, and "
        "a class without a topic scores 0.\n\n"
        "- `aml`: the 16 molecular classes of Tazi et al. (2022).\n"
        "- `planted`: 2000 subjects in six classes, which form three pairs of equal risk. Each has "
        "two numbers shifted by 1.6 sd, and two flags at 70% against 8%. Twelve columns are noise, "
        "and age acts on its own.\n"
        "- `support`: the disease group of 4000 of SUPPORT's subjects, from 23 bedside columns.\n"
        "- `metabric`: the PAM50 and claudin-low subtype, without the integrative cluster.\n"
        "- `mds`: the WHO 2016 class.\n"
        f"- `{TEXT}`: the cancer type, from {TEXT_TOPICS} topics of 2000 words, on one split.\n\n"
        "StepMix takes flags as binary and quintiles as categories, and leaves out a column in "
        f"which under {peers.FEWEST_UNUSUAL} subjects differ from the rest. It has "
        f"{peers.STARTS} starts of at most {peers.MOST_ITERATIONS} iterations, and the best AIC "
        f"among {', '.join(map(str, peers.SIZES))} classes. NMF factors the words' TF-IDF, and on "
        "tables is told the number of classes. "
        "The peers' concordance is a Cox model's on their weights.",
        ours.known_subtypes,
        _FITS,
        _beside_peers,
        measure_peer=peers.known_subtypes,
        peer_cases=_PEER_FITS,
    ),
    "implied": study.Table(
        "Are the topics the reason for a prediction?",
        f"The same fits. {implied_weights.DESCRIPTION} `loss` is the difference of those two.",
        ours.known_subtypes,
        _FITS,
        _implied,
        measured_as="known",
    ),
    "aml": study.Table(
        "The topics of `aml`",
        "A default fit of the whole cohort. Each subject counts towards their largest out-of-fold "
        "topic.",
        ours.leukaemia_topics,
        cases(data=("aml",)),
        lambda rows: rows.drop(columns="data"),
    ),
    "clinical": study.Table(
        "The topics of `pbc` and `support3`",
        "Default fits of the whole cohorts: primary biliary cholangitis, and SUPPORT's cancers.",
        ours.clinical_topics,
        cases(data=("pbc", "support3")),
        lambda rows: rows,
    ),
}

if __name__ == "__main__":
    sys.exit(study.main("subtypes", "Do the topics find known subtypes?", STUDY))
