"""The components that the manual adds from outside the package."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pyro_survlda import SurvLDA
from tests.planted import fit, matched


@pytest.fixture(scope="module")
def page():
    text = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    return names


def test_they_find_the_planted_topics_effects_and_curves(page):
    model, truth = page["model"], page["truth"]
    assert matched(truth.topics, model.topic_words_)[1].min() > 0.9
    summary = model.summary()
    assert (abs(summary["coef"] - truth.beta) < 3 * summary["sd"]).all()
    assert summary["sd"].between(0.05, 0.4).all()
    curve = model.predict_survival_function(truth.data, [1]).loc[1]
    # Forty words leave each subject's weights uncertain, so the default model is the yardstick.
    default = fit(truth.data, eta=10).predict_survival_function(truth.data, [1]).loc[1]
    planted = np.exp(-np.exp(truth.weights @ truth.beta))
    assert abs(curve - planted).mean() < 1.1 * abs(default - planted).mean()
    assert abs((curve - planted).mean()) < 0.03
    assert model.details_["lift"].shape == model.topic_words_.shape


def test_they_come_back_from_a_file_with_their_settings(page, tmp_path):
    model, loaded, new = page["model"], page["loaded"], page["truth"].data[:5]
    assert loaded.model_.topics.scale == 2
    pd.testing.assert_frame_equal(
        loaded.predict_survival_interval(new), model.predict_survival_interval(new)
    )
    assert loaded.to_arviz(new, draws=3)["posterior"]["topic_weights"].shape == (1, 3, 5, 3)
    with pytest.warns(UserWarning, match="tempered"):
        draws = loaded.infer(page["truth"].data[:100], method="bootstrap", draws=2)
    assert np.isfinite(draws["posterior"]["beta"]).all()
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="Pass it again"):
        SurvLDA.load(tmp_path / "model")


def test_an_option_that_they_do_not_honour_is_refused(page):
    data = page["truth"].data.eval("entry = time / 2")
    with pytest.raises(ValueError, match="Exponential survival model cannot use entry"):
        fit(data, {"entry_col": "entry"}, **page["own"])
