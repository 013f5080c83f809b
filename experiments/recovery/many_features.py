"""Long documents, crowds of irrelevant columns, and a published risk score."""

import numpy as np
import pandas as pd
from lifelines.datasets import load_gbsg2
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.preprocessing import normalize

from experiments.data import DATA_DIR, OUTCOME, Dataset, load, word_counts
from experiments.implied_weights import concordances
from experiments.paper.task import Topics
from experiments.paper.topic_measures import word_gain
from pyro_survlda import SurvLDA
from pyro_survlda.metrics import harrell_concordance

_NOISE = "irrelevant_"


def long_documents(data: str, split: int) -> list[dict]:
    train, test = load(data).split(split)
    features = [frame.drop(columns=OUTCOME) for frame in (train, test)]
    counts, new = word_counts(train, test) if "text" in train else features
    model = SurvLDA(10, words="counts").fit(counts, train[OUTCOME])
    lda = LatentDirichletAllocation(10, max_iter=20, random_state=0).fit(counts)
    lda_words = pd.DataFrame(normalize(lda.components_, "l1"), columns=counts.columns)
    ours = Topics(model.topic_words_, list, lambda rows: model.predict_words(rows).to_numpy())
    theirs = Topics(lda_words, list, lambda rows: lda.transform(rows) @ lda_words.to_numpy())

    return [
        {
            "word gain": word_gain(ours, counts, new),
            "LDA's word gain": word_gain(theirs, counts, new),
            "riskiest topic's mean weight": model.summary()["mean_weight"].iloc[-1],
            **concordances(model, new, test),
        }
    ]


def irrelevant_flags(n_subjects: int, seed: int) -> pd.DataFrame:
    """1100 columns of 0 and 1: 550 independent, and 11 blocks of 50 that share a cause."""
    random = np.random.default_rng(seed)
    alone = random.normal(size=(n_subjects, 550))
    shared = random.normal(size=(n_subjects, 11)).repeat(50, axis=1)
    blocks = (shared + random.normal(size=shared.shape)) / np.sqrt(2)
    flags = np.hstack([alone, blocks]) > random.uniform(0.5, 2, 1100)  # in 2 to 31% of subjects
    return pd.DataFrame(flags.astype(int)).add_prefix(_NOISE)


def irrelevant_columns(data: str, split: int) -> list[dict]:
    frame = load_gbsg2().rename(columns={"cens": "event"}) if data == "gbsg2" else load(data).frame
    wide = frame.join(irrelevant_flags(len(frame), split))
    scores = []
    for table in (frame, wide):
        train, test = Dataset(data, table).split(split)
        model = SurvLDA().fit(train)
        scores.append(model.score(test))
    top = model.top_words(10)
    riskiest = top.loc[top["topic"] == top["topic"].iloc[-1], "column"]
    return [
        {
            "concordance": scores[0],
            "with 1100 more": scores[1],
            "cost": scores[0] - scores[1],
            "real top words": float(1 - riskiest.str.startswith(_NOISE).mean()),
        }
    ]


def myelodysplasia_score(seed: int) -> list[dict]:
    frame = load("mds").frame
    model = SurvLDA(random_state=seed).fit(frame)
    published = pd.read_csv(DATA_DIR / "mds" / "ipssm.csv.gz")["IPSSM_SCORE"].dropna()
    outcome = frame.loc[published.index, OUTCOME].T.to_numpy()
    return [
        {
            "cv_concordance_, all subjects": model.cv_concordance_,
            "out-of-fold risk, those with a score": harrell_concordance(
                *outcome, model.oof_risk_[published.index]
            ),
            "IPSS-M": harrell_concordance(*outcome, published),
        }
    ]
