"""The study's cases and tables."""

import sys
from collections.abc import Callable
from itertools import product

import pandas as pd

from experiments import study
from experiments.recovery import many_features, planted


def cases(**values: tuple | range) -> list[dict]:
    return [dict(zip(values, case, strict=True)) for case in product(*values.values())]


def means(by: str, over: str, pooled: bool = False) -> Callable[[pd.DataFrame], pd.DataFrame]:
    def summarise(rows: pd.DataFrame) -> pd.DataFrame:
        rows = pd.concat([rows, rows.assign(**{by: "all"})]) if pooled else rows
        groups = rows.drop(columns=over).groupby(by, sort=False)
        return groups.mean().round(3).assign(fits=groups.size()).reset_index()

    return summarise


TABLES = {
    "planted": study.Table(
        "Planted topics",
        "Four topics in 1500 documents of 40 words, and a default fit. The correlations are with "
        "the true word probabilities and the true weights, after matching.",
        planted.planted_topics,
        cases(outcome=("real", "noise"), seed=range(8)),
        means("outcome", "seed"),
    ),
    "shuffled": study.Table(
        "Shuffled outcomes",
        "Default fits, search included, to real features whose outcomes were shuffled.",
        planted.shuffled_outcomes,
        cases(data=("support3", "support4", "metabric"), seed=range(12)),
        means("data", "seed", pooled=True),
    ),
    "long": study.Table(
        "Long documents",
        "Ten topics and otherwise default settings; the texts as counts of their 2000 commonest "
        "words. Word gain is nats per word over the training frequencies, predicting a random "
        "half of each test document from the other half. LDA is scikit-learn's, with 20 passes. "
        "The last two columns are concordances from `topic_words_` and `summary` alone: with each "
        "document's likeliest weights, and with a plain sum of its words' log probabilities in the "
        "topics, weighted by `coef` and `mean_weight`.",
        many_features.long_documents,
        cases(data=("icu",), split=range(5)) + cases(data=("tcga_reports",), split=range(2)),
        means("data", "split"),
    ),
    "irrelevant": study.Table(
        "1100 irrelevant columns",
        "Test concordance of default fits before and after adding 1100 columns of 0 and 1, half "
        "of them in correlated blocks, and the share of the riskiest topic's ten top words that "
        "come from real columns.",
        many_features.irrelevant_columns,
        cases(data=("aml", "metabric", "support3", "support4", "gbsg2"), split=range(3)),
        means("data", "split", pooled=True),
    ),
    "aml": study.Table(
        "Topics and the 16 molecular classes of `aml`",
        "Each subject counts towards their largest out-of-fold topic. The classes are those of "
        "Tazi et al. (2022), and the model never sees them. Mutual information is normalised, and "
        "is of the whole fit.",
        many_features.leukaemia_classes,
        cases(n_topics=("auto", 16)),
        lambda rows: rows.round(2),
    ),
    "mds": study.Table(
        "`mds` beside IPSS-M",
        "Harrell's concordance. IPSS-M (Bernard et al. 2022) was developed on these subjects, so "
        "its figure is not held out.",
        many_features.myelodysplasia_score,
        cases(seed=(0,)),
        lambda rows: rows.drop(columns="seed"),
    ),
}

if __name__ == "__main__":
    sys.exit(study.main("recovery", "Are the topics the right ones?", TABLES))
