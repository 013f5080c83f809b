"""Tables of many more measurements than subjects, such as gene expression."""

import numpy as np
import pandas as pd
import pytest

from pyro_survlda import SurvLDA
from pyro_survlda.metrics import harrell_concordance

pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics may do")

N_TRAINING, N_GENES, PROGRAMME_SIZE = 200, 900, 40


def cohort(strong_gene: bool) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Training and new rows, and the new rows' true risk.

    Genes 0-39 and 40-79 are programmes, in which odd genes fall as even ones rise. The risk follows
    the first, or else gene 500 alone. Values are skewed, and in units of their own.
    """
    random, n = np.random.default_rng(0), N_TRAINING + 400
    activity, genes = random.normal(size=(n, 2)), random.normal(size=(n, N_GENES))
    genes[:, :80] += activity.repeat(PROGRAMME_SIZE, 1) * np.tile([1, -1], PROGRAMME_SIZE)
    risk = genes[:, 500] if strong_gene else activity[:, 0]
    death, censoring = random.exponential(np.exp(-risk)), random.exponential(2, n)
    frame = pd.DataFrame(np.exp(genes / 2 + random.normal(0, 3, N_GENES))).add_prefix("g")
    frame = frame.assign(time=np.minimum(death, censoring), event=death < censoring)
    return frame[:N_TRAINING], frame[N_TRAINING:], risk[N_TRAINING:]


@pytest.fixture(scope="module")
def fitted():
    train, new, risk = cohort(strong_gene=False)
    return SurvLDA().fit(train), new, risk


def test_many_weak_genes_predict_nearly_as_the_truth_does(fitted):
    model, new, risk = fitted
    assert model.score(new) > harrell_concordance(new["time"], new["event"], risk) - 0.05
    assert model.cv_concordance_ == pytest.approx(model.score(new), abs=0.06)


def test_one_strong_gene_is_found_and_makes_words():
    train, new, risk = cohort(strong_gene=True)
    model = SurvLDA(2).fit(train)
    assert model.score(new) > harrell_concordance(new["time"], new["event"], risk) - 0.02
    assert model.columns_.loc["g500", "n_words"] == 3


def test_topics_are_the_programmes_with_their_directions(fitted):
    model, _, _ = fitted
    worded = model.columns_.index[model.columns_["n_words"] > 0].str[1:].astype(int)
    in_first, in_second, *others = np.bincount(worded // PROGRAMME_SIZE)
    assert min(in_first, in_second) >= 25 and sum(others) <= 5
    top = model.top_words(10)
    riskiest = top[top["topic"] == top["topic"].iloc[-1]]
    genes = riskiest["column"].str[1:].astype(int)
    own = genes < PROGRAMME_SIZE
    assert own.sum() >= 5
    assert (riskiest["word"].str.contains("≥") == (genes % 2 == 0))[own].all()


def test_a_saved_model_predicts_and_explains_alike(fitted, tmp_path):
    model, new, _ = fitted
    model.save(tmp_path / "genes.survlda")
    loaded = SurvLDA.load(tmp_path / "genes.survlda")
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    pd.testing.assert_frame_equal(loaded.explain(new[:2]), model.explain(new[:2]))


def test_competing_causes_and_wording_by_site():
    train, new, _ = cohort(strong_gene=True)
    rows = np.arange(N_TRAINING)
    train = train.assign(event=train["event"] * np.where(rows % 4, 1, 2), site=rows % 3 == 0)
    model = SurvLDA(2, eta=5, content_by="site").fit(train, event_value=1, competing_value=2)
    risk = model.predict(new.assign(site=False))
    assert harrell_concordance(new["time"], new["event"], risk) > 0.68
