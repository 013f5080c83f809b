from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter

from pyro_survlda import InputError, SurvLDA
from pyro_survlda.results.hazard_ratios import reference_topic

RATIOS = ["hr", "hr_lower", "hr_upper"]


@pytest.mark.filterwarnings("ignore:Fewer topics")
@pytest.mark.parametrize(
    ("name", "left_out", "outcome"),
    [
        ("flchain", "chapter", {"duration_col": "futime", "event_col": "death"}),
        ("pbc", "id", {"duration_col": "time", "event_col": "status", "event_value": 2}),
    ],
)
def test_hr_agrees_with_a_cox_model_of_the_groups_in_the_plot(r_cohort, name, left_out, outcome):
    model = SurvLDA().fit(r_cohort(name).drop(columns=left_out), **outcome)
    summary = model.summary().query("n_dominant >= 20")
    leading = model.oof_weights_.idxmax(axis=1)
    groups = pd.get_dummies(leading)[summary.index].drop(columns=summary["reference"].iloc[0])
    frame = groups.join(model.training_outcomes_[["time", "event"]])[leading.isin(summary.index)]
    cox = CoxPHFitter().fit(frame, "time", "event").summary
    found = summary.loc[cox.index]
    assert found["hr"].between(cox["exp(coef) lower 95%"], cox["exp(coef) upper 95%"]).all()
    np.testing.assert_allclose(np.log(found["hr"]), cox["coef"], rtol=0.15)
    assert summary["hr"].min() == 1 and found["hr"].max() > 2


def test_hr_compares_the_mean_weights_of_the_subjects_in_whom_topics_lead(adjusted):
    weights, summary = adjusted.oof_weights_, adjusted.summary(reference="topic_1")
    risks = weights.groupby(weights.idxmax(axis=1)).mean() @ summary["coef"]
    np.testing.assert_allclose(summary["hr"], np.exp(risks - risks["topic_1"]))
    assert summary.loc["topic_1", RATIOS].tolist() == [1, 1, 1]
    assert (summary["reference"] == "topic_1").all()
    with pytest.raises(InputError, match="reference must be one of 'topic_0'"):
        adjusted.summary(reference="mild")


def test_the_interval_has_the_error_of_the_coefficients_and_of_the_typical_subjects(adjusted):
    weights, summary = adjusted.oof_weights_, adjusted.summary(reference="topic_0")
    leading, risks = weights.idxmax(axis=1), weights @ summary["coef"]
    gap = np.subtract(*weights.groupby(leading).mean().to_numpy()[[2, 0]])
    draws = adjusted.to_arviz(draws=20_000).posterior["beta"].to_numpy().reshape(-1, 3) @ gap
    within = (risks - risks.groupby(leading).transform("mean")).var(ddof=0)
    variance = draws.var() + (within / summary["n_dominant"].iloc[[0, 2]]).sum()
    margin = np.log(summary["hr_upper"] / summary["hr"])["topic_2"]
    assert margin == pytest.approx(1.96 * variance**0.5, rel=0.02)


def test_contrasts_are_the_summary_under_every_reference(adjusted):
    pairs = adjusted.contrasts(0.8)
    assert len({frozenset(pair) for pair in pairs[["topic", "reference"]].to_numpy()}) == 3
    for _, pair in pairs.iterrows():
        forward = adjusted.summary(0.8, pair["reference"]).loc[pair["topic"], RATIOS]
        backward = adjusted.summary(0.8, pair["topic"]).loc[pair["reference"], RATIOS]
        assert pair[RATIOS].tolist() == pytest.approx(forward.tolist())
        assert pair["hr_lower"] == pytest.approx(1 / backward["hr_upper"])


@pytest.mark.parametrize(
    ("sizes", "expected"), [([100, 200, 118], 0), ([8, 200, 210], 1), ([0, 0, 418], 2)]
)
def test_the_default_reference_leads_in_enough_subjects(adjusted, sizes, expected):
    result = adjusted._result
    figures = replace(result.figures, n_dominant=np.array(sizes))
    assert reference_topic(replace(result, figures=figures)) == expected
