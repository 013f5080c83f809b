"""The study's cases and tables."""

import sys

from experiments import implied_weights, study
from experiments.recovery import many_features, planted
from experiments.study import cases, means

TABLES = {
    "planted": study.Table(
        "Planted topics",
        "Four topics in 1500 documents of 40 words, and a default fit. The correlations are with "
        "the true word probabilities and the true weights, after matching.",
        planted.planted_topics,
        cases(outcome=("real", "noise"), seed=range(8)),
        means(["outcome"]),
    ),
    "shuffled": study.Table(
        "Shuffled outcomes",
        "Default fits, search included, to real features whose outcomes were shuffled.",
        planted.shuffled_outcomes,
        cases(data=("support3", "support4", "metabric"), seed=range(12)),
        means(["data"], pooled=True),
    ),
    "long": study.Table(
        "Long documents",
        "Ten topics and otherwise default settings; the texts as counts of their 2000 commonest "
        "words. Word gain is nats per word over the training frequencies, predicting a random "
        "half of each test document from the other half. LDA is scikit-learn's, with 20 passes. "
        + implied_weights.DESCRIPTION,
        many_features.long_documents,
        cases(data=("icu",), split=range(5)) + cases(data=("tcga_reports",), split=range(2)),
        means(["data"]),
    ),
    "irrelevant": study.Table(
        "1100 irrelevant columns",
        "Test concordance of default fits before and after adding 1100 columns of 0 and 1, half "
        "of them in correlated blocks, and the share of the riskiest topic's ten top words that "
        "come from real columns.",
        many_features.irrelevant_columns,
        cases(data=("aml", "metabric", "support3", "support4", "gbsg2"), split=range(3)),
        means(["data"], pooled=True),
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
