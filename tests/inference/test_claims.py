"""Small seeded versions of the studies under experiments/."""

import numpy as np
import pandas as pd
import pytest

from experiments.recovery.many_features import irrelevant_flags
from experiments.recovery.planted import planted_topics
from experiments.uncertainty.cohorts import default_intervals
from pyro_survlda import SurvLDA, simulate
from pyro_survlda.datasets import load_demo

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("outcome", ["real", "noise"])
def test_four_planted_topics_are_found(outcome):
    [found] = planted_topics(outcome, seed=100)
    assert found["chose 4 topics"]
    assert found["word correlation"] > 0.9
    assert found["weight correlation"] > 0.85


def intervals(outcome, n_subjects):
    cases = [(words, seed) for words in ("table", "counts") for seed in range(500, 504)]
    rows = [
        row for words, seed in cases for row in default_intervals(words, outcome, n_subjects, seed)
    ]
    return pd.DataFrame(rows)


def test_noise_outcomes_give_chance_concordance_and_few_alarms():
    rows = intervals("noise", 300)
    assert ((rows["lower"] > 0) | (rows["upper"] < 0)).mean() <= 0.25
    assert abs(rows["cv_concordance"].mean() - 0.5) < 0.03


def test_intervals_cover_real_effects_and_find_the_strong_topic():
    rows = intervals("strong", 500)
    assert rows["target"].between(rows["lower"], rows["upper"]).mean() >= 0.75
    assert (rows.loc[rows["riskiest"], "lower"] > 0).mean() >= 0.85
    assert 0.6 < ((rows["coef"] - rows["target"]) / rows["sd"]).std() < 1.4


def test_stability_tells_planted_topics_from_noise():
    planted = simulate(500, 3, random_state=1).data
    noise = simulate(500, 3, separation=0.0, beta=0, random_state=1).data
    real, spurious = (
        SurvLDA(3, eta=20, penalty=1, words="counts").fit(d) for d in (planted, noise)
    )
    assert real.summary()["stability"].min() >= 0.9
    assert spurious.summary()["stability"].mean() <= 0.3
    assert real.top_words()["stability"].mean() > spurious.top_words()["stability"].mean() + 0.2


def test_spare_topics_are_reported():
    data = simulate(800, 2, random_state=2).data
    with pytest.warns(UserWarning, match="duplicate|unused"):
        model = SurvLDA(8, words="counts").fit(data)
    assert (model.summary()["note"] != "").sum() >= 4


def test_a_crowd_of_irrelevant_columns_makes_no_topic(tmp_path):
    demo = load_demo()
    wide = demo.join(irrelevant_flags(len(demo), seed=0))
    plain, crowded = (SurvLDA(4).fit(data) for data in (demo, wide))
    assert crowded.cv_concordance_ > plain.cv_concordance_ - 0.015
    assert crowded.top_words()["column"].isin(demo.columns).mean() >= 0.8
    assert crowded.columns_["reason"].str.startswith("makes no word").sum() > 1000
    crowded.save(tmp_path / "wide.survlda")
    loaded = SurvLDA.load(tmp_path / "wide.survlda")
    np.testing.assert_array_equal(loaded.predict_words(wide[:5]), crowded.predict_words(wide[:5]))


def test_rare_mutations_keep_their_words(data_dir):
    aml = pd.read_csv(data_dir / "aml" / "data.csv.gz")
    model = SurvLDA(4).fit(aml)
    assert not model.columns_["reason"].str.startswith("makes no word").any()
    assert "TP53" in model.summary()["top_words"].iloc[-1]
    assert model.cv_concordance_ > 0.71
