"""Default fits: their agreement with known classes, and their topics in words."""

import pandas as pd

from experiments.data import DATA_DIR, OUTCOME, load, word_counts
from experiments.implied_weights import concordances
from experiments.subtypes.cohorts import TEXT, TEXT_TOPICS, labelled
from experiments.subtypes.measures import agreement
from pyro_survlda import SurvLDA


def known_subtypes(data: str, split: int) -> list[dict]:
    dataset, classes = labelled(data)
    train, test = dataset.split(split)
    if data == TEXT:
        model, (known, new) = SurvLDA(TEXT_TOPICS, words="counts"), word_counts(train, test)
    else:
        model, known, new = SurvLDA(), train.drop(columns=OUTCOME), test.drop(columns=OUTCOME)
    model.fit(known, train[OUTCOME])
    found = agreement(classes[test.index], model.transform(new).to_numpy())
    scores = concordances(model, new, test)
    return [{"method": "SurvLDA", **found, "concordance": scores["whole model"], **scores}]


def leukaemia_topics(data: str) -> list[dict]:
    dataset, classes = labelled(data)
    model = SurvLDA().fit(dataset.frame)
    leading = model.oof_weights_.idxmax(axis=1)

    def commonest(topic: str) -> str:
        shares = classes[leading == topic].value_counts(normalize=True)[:2]
        return ", ".join(f"{name} {share:.0%}" for name, share in shares.items())

    return [row | {"commonest classes": commonest(row["topic"])} for row in _topics(model)]


def clinical_topics(data: str) -> list[dict]:
    return _topics(SurvLDA().fit(_cholangitis() if data == "pbc" else load(data).frame))


def _cholangitis() -> pd.DataFrame:
    """The event is death; a transplant censors."""
    trial = pd.read_csv(DATA_DIR / "r_survival" / "pbc.csv.gz", index_col=0)
    return trial.drop(columns=["id", "status"]).assign(event=(trial["status"] == 2).astype(int))


def _topics(model: SurvLDA) -> list[dict]:
    summary = model.summary()[["n_dominant", "hr", "stability", "top_words"]].round(2)
    names = {"n_dominant": "subjects", "hr": "hazard ratio", "top_words": "top words"}
    return summary.rename(columns=names).reset_index().to_dict("records")
