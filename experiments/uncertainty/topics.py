"""Whether the intervals of `top_words` hold the true topics."""

import numpy as np
import pandas as pd

from experiments import study
from experiments.uncertainty.cohorts import PROB, draw, match_topics
from pyro_survlda import SurvLDA


def word_intervals(words: str, n_subjects: int, seed: int) -> list[dict]:
    """A row for each of each topic's top ten words."""
    truth = draw(words, "real", n_subjects, seed)
    model = SurvLDA(len(truth.beta), words=words, random_state=seed).fit(truth.data)
    names = model.topic_words_.index[match_topics(model, truth)]
    frequency = model.vocabulary_.set_index("word")["frequency"]
    true = (truth.topics.set_axis(names) / frequency).stack()
    top = model.top_words(10, PROB).set_index(["topic", "word"])
    top["target"] = true.reindex(top.index).to_numpy()
    return top[["relative_frequency", "lower", "upper", "target"]].dropna().to_dict("records")


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(
        covers=rows["target"].between(rows["lower"], rows["upper"]),
        half_width=np.log(rows["upper"] / rows["lower"]) / 2,
        error=np.log(rows["relative_frequency"] / rows["target"]).abs(),
    )
    measures = {
        "cohorts": ("seed", "nunique"),
        "cover": ("covers", "mean"),
        "mean half-width": ("half_width", "mean"),
        "mean error": ("error", "mean"),
    }
    return rows.groupby(["words", "n_subjects"]).agg(**measures).reset_index()


TABLE = study.Table(
    "Coverage of the top words' 90% intervals",
    "Default fits with the true number of topics. An interval of one of a topic's top ten words "
    "covers when it holds that word's `relative_frequency` in the matching true topic. Widths and "
    "errors are on the log scale.",
    word_intervals,
    [
        {"words": words, "n_subjects": n_subjects, "seed": seed}
        for seed in range(0, 24, 3)
        for words in ("table", "counts")
        for n_subjects in (500, 4000)
    ],
    summarise,
)
