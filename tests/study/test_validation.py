import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index

from pyro_survlda import InputError, SurvLDA, SurvLDAWarning, landmark, simulate
from pyro_survlda.results.study.net_benefit import decision_curve
from pyro_survlda.risk.outcomes import Outcomes

TIMES = [730, 1826]
COLUMNS = ["time", "event", "age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon"]
pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics")


@pytest.fixture(scope="module")
def rotterdam(r_cohort):
    data = r_cohort("rotterdam").query("nodes > 0")
    time = data["rtime"].where(data["recur"] == 1, data["dtime"])
    return data.assign(time=time, event=data["recur"] | data["death"])[COLUMNS]


@pytest.fixture(scope="module")
def gbsg(r_cohort):
    data = r_cohort("gbsg").rename(columns={"rfstime": "time", "status": "event"})
    size = pd.cut(data["size"], [0, 20, 50, np.inf], labels=["<=20", "20-50", ">50"])
    return data.assign(size=size)[COLUMNS]


@pytest.fixture(scope="module")
def model(rotterdam):
    return SurvLDA(3, eta=10, penalty=1, adjust_for="hormon", time_unit="days").fit(rotterdam)


@pytest.fixture(scope="module")
def validation(model, gbsg, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    model.save(path)
    return SurvLDA.load(path).validate(gbsg, times=TIMES, compare="nodes")


def observed_risk(data, time):
    curve = KaplanMeierFitter().fit(data["time"], data["event"], timeline=[time])
    return 1 - np.c_[curve.survival_function_, curve.confidence_interval_][0, [0, 2, 1]]


def test_metrics_equal_evaluate_and_lifelines(model, gbsg, validation):
    metrics = validation.metrics
    expected = model.evaluate(gbsg, times=TIMES, compare="nodes")
    pd.testing.assert_frame_equal(metrics[: len(expected)], expected)

    scored, found = (
        gbsg[["time", "event"]].assign(risk=model.predict(gbsg)),
        metrics.set_index("metric"),
    )
    concordance = concordance_index(scored["time"], -scored["risk"], scored["event"])
    assert found.loc["concordance", "estimate"] == pytest.approx(concordance) and concordance > 0.64
    slope = CoxPHFitter().fit(scored, "time", "event").params_["risk"]
    assert found.loc["calibration_slope", "estimate"] == pytest.approx(slope, rel=1e-4)
    predicted = 1 - model.predict_survival_function(gbsg, TIMES).mean(axis=1)
    ratios = [[time, *observed_risk(gbsg, time) / predicted[time]] for time in TIMES]
    np.testing.assert_allclose(found.loc["observed_expected"], ratios, rtol=1e-5)


def test_calibration_groups_the_new_subjects(model, gbsg, validation):
    risks = model.predict(gbsg)
    top = gbsg[risks > np.median(risks)]
    row = validation.check_calibration(2).iloc[-1]
    assert row["observed"] == pytest.approx(1 - observed_risk(top, 1826)[0])
    assert row["predicted"] == pytest.approx(
        model.predict_survival_function(top, 1826).mean(axis=None)
    )
    assert list(validation.plot_calibration(n_groups=2).lines[-1].get_xydata()[-1]) == [
        row["predicted"],
        row["observed"],
    ]


def test_net_benefit_is_true_less_weighted_false_positives(model, gbsg, validation):
    risks = 1 - model.predict_survival_function(gbsg, [1826]).iloc[0]
    rows = validation.decision_curve.query("time == 1826").set_index("threshold")
    for threshold in 0.3, 0.5, 0.7:
        treated, odds = risks >= threshold, threshold / (1 - threshold)
        risk, overall = observed_risk(gbsg[treated], 1826)[0], observed_risk(gbsg, 1826)[0]
        expected = [treated.mean() * (risk - (1 - risk) * odds), overall - (1 - overall) * odds]
        assert rows.loc[threshold, ["net_benefit", "treat_all"]].tolist() == pytest.approx(expected)
    np.testing.assert_allclose(
        validation.plot_decision_curve().lines[0].get_ydata(), rows.net_benefit
    )
    with pytest.raises(InputError, match="one of the times"):
        validation.plot_decision_curve(time=100)


def test_the_interval_of_net_benefit_covers_the_truth():
    random, covered = np.random.default_rng(0), []
    # Risks are uniform and right, so at 0.5 half are treated, and three quarters of them need it.
    truth = 0.5 * (0.75 - 0.25)
    for _ in range(150):
        risks = random.uniform(size=300)
        times, censored = random.exponential(-1 / np.log1p(-risks)), random.exponential(2, 300)
        weights = random.uniform(0.5, 1.5, 300)
        outcomes = Outcomes.read(np.minimum(times, censored), times < censored, weights=weights)
        curves = pd.DataFrame([np.where(risks > 0.5, 0.49, 0.99)], [1.0])
        row = decision_curve(outcomes, curves, 0.9).set_index("threshold").loc[0.5]
        covered.append(row["lower"] <= truth <= row["upper"])
    assert 0.84 < np.mean(covered) < 0.96


def test_topics_stand_beside_those_of_training(model, gbsg, validation):
    topics, summary, weights = validation.topics, model.summary(), model.transform(gbsg)
    leading = weights.idxmax(axis=1)
    assert topics["share"].to_dict() == leading.value_counts(normalize=True).to_dict()
    np.testing.assert_allclose(topics["training_hr"], summary["hr"])
    np.testing.assert_allclose(topics["training_share"] * model.n_subjects_, summary["n_dominant"])

    cox = CoxPHFitter().fit(
        weights.iloc[:, 1:].join(gbsg[["time", "event", "hormon"]]), "time", "event"
    )
    typical = model.oof_weights_.groupby(model.oof_weights_.idxmax(axis=1)).mean().iloc[:, 1:]
    gaps = typical - typical.loc[topics["reference"].iloc[0]]
    gaps = gaps.assign(hormon=0.0)
    sd = np.sqrt((gaps @ cox.variance_matrix_ * gaps).sum(axis=1))
    np.testing.assert_allclose(topics["hr"], np.exp(gaps @ cox.params_), rtol=0.01)
    np.testing.assert_allclose(np.log(topics["hr_upper"] / topics["hr"]), 1.96 * sd, rtol=0.02)

    mix = validation.case_mix.loc["grade = 3"]
    assert mix["share"] == (gbsg["grade"] == 3).mean() and mix["training_share"] > 0.7
    has_word = pd.DataFrame(
        model.encode(gbsg).counts.toarray(), gbsg.index, model.topic_words_.columns
    )
    for row in validation.findings.itertuples():
        assert row.share_dominant == pytest.approx(has_word[row.word][leading == row.topic].mean())
    np.testing.assert_allclose(validation.plot_replication().lines[-1].get_xdata(), topics["hr"])


def test_a_column_that_was_not_recorded_has_no_shares_and_not_shares_of_0(model, gbsg):
    with pytest.warns(SurvLDAWarning, match="'pgr' is missing"):
        validation = model.validate(gbsg.assign(pgr=np.nan))
    findings = validation.findings
    assert (findings["share_rest"].isna() == (findings["column"] == "pgr")).all()
    assert findings["share_rest"].isna().any() and validation.topics["finding_agreement"].min() > 0


def test_an_effect_that_is_gone_is_flagged_and_one_that_stays_is_not():
    data = simulate(2400, 2, n_features=20, beta=np.array([-1.5, 1.5])).data
    model, new = SurvLDA(2, words="counts", eta=10, penalty=1).fit(data[:1200]), data[1200:]
    unlinked = new[["time", "event"]].sample(frac=1, random_state=0).set_axis(new.index)
    same, gone = (model.validate(new, y).topics.iloc[1] for y in (None, unlinked))
    assert same["p_difference"] > 0.01 and same["finding_agreement"] > 0.9
    assert gone["p_difference"] < 1e-4 and gone["hr_lower"] < 1 < gone["hr_upper"]


def test_recalibration_mends_the_baseline_and_nothing_else(model, gbsg, tmp_path):
    before, faster = model.predict_survival_function(gbsg, [365]), gbsg.assign(time=gbsg.time / 2)
    validation = model.validate(faster, times=[365, 730])
    risks = validation.risks
    assert (risks["lower"] > 1.3 * risks["predicted"]).all()
    np.testing.assert_allclose(risks["recalibrated"], risks["observed"], atol=0.01)

    validation.recalibrated.save(tmp_path / "model")
    updated = SurvLDA.load(tmp_path / "model")
    curves = updated.predict_survival_function(gbsg, [365, 730, 2000])
    np.testing.assert_allclose(1 - curves.iloc[:2].mean(axis=1), risks["recalibrated"])
    assert curves.loc[2000].isna().all()  # past this cohort's follow-up
    np.testing.assert_array_equal(updated.predict(gbsg), model.predict(gbsg))
    pd.testing.assert_frame_equal(updated.summary(), model.summary())
    pd.testing.assert_frame_equal(model.predict_survival_function(gbsg, [365]), before)


@pytest.mark.parametrize("survival", ["cox", "weibull", "deephit"])
def test_every_cause_is_validated_and_recalibrated(fit_competing, mgus, survival, tmp_path):
    model, new = fit_competing(survival=survival, n_steps=20), mgus[1::2]
    new = new.assign(time=new["time"] * 0.7)
    validation = model.validate(new, times=[100], cause="death")
    [risks] = validation.risks.itertuples()
    incidence = model.predict_cumulative_incidence(new, [100], "death").mean(axis=None)
    assert risks.predicted == pytest.approx(incidence, abs=1e-3) and risks.predicted < risks.lower
    assert risks.recalibrated == pytest.approx(risks.observed, abs=0.03)
    np.testing.assert_allclose(validation.recalibrated.predict(new), model.predict(new), atol=1e-5)
    np.testing.assert_allclose(validation.topics["training_hr"], model.summary(cause="death")["hr"])
    assert validation.topics["hr_lower"].max() > 1


def test_a_cohort_without_a_competing_event_is_recalibrated_to_none(competing, mgus):
    new = mgus[1::2].query("status != 'death'")
    recalibrated = competing.validate(new, times=[100]).recalibrated
    assert not recalibrated.predict_cumulative_incidence(new, [100], "death").any(axis=None)
    np.testing.assert_allclose(
        recalibrated.predict_cumulative_incidence(new, [100]),
        1 - recalibrated.predict_survival_function(new, [100]),
    )


def test_the_outcome_may_be_named_and_coded_differently(model, gbsg, validation):
    status = gbsg["event"].map({0: "well", 1: "relapse"})
    other = gbsg.drop(columns=["time", "event"]).assign(days=gbsg["time"], status=status)
    outcome = {"duration_col": "days", "event_col": "status", "event_value": "relapse"}
    found = model.validate(other, times=TIMES, compare="nodes", **outcome)
    pd.testing.assert_frame_equal(found.metrics, validation.metrics)
    with pytest.raises(InputError, match="no argument 'time_col'"):
        model.validate(other, time_col="days")
    with pytest.raises(InputError, match="competing_value"):
        model.validate(other, competing_value="well", **outcome)


def test_what_is_no_validation_is_refused_or_called_so(model, rotterdam, gbsg, tmp_path):
    with pytest.raises(InputError, match="None of the 686 subjects had the event"):
        model.validate(gbsg.assign(event=0))
    with pytest.warns(SurvLDAWarning, match="training subjects"):
        model.validate(rotterdam[::4]).report(tmp_path / "report.html")
    assert "no validation" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_landmark_is_kept_and_asked_of_the_new_cohort(rotterdam, gbsg):
    model = SurvLDA(2, eta=10, penalty=1, n_steps=10).fit(landmark(rotterdam, 365))
    with pytest.warns(SurvLDAWarning, match="count from 365"):
        model.validate(gbsg)
    with warnings.catch_warnings(action="error", category=SurvLDAWarning):
        validation = model.validate(landmark(gbsg, 365))
    assert validation.describe_follow_up()["landmark"].item() == 365
    assert validation.plot_km().get_xlabel() == "Time from the landmark"


def test_times_before_any_event_or_past_follow_up_claim_nothing(model, gbsg):
    metrics = model.validate(gbsg, times=[60, 4000, 99_999]).metrics
    ratios = metrics.query("metric == 'observed_expected'")
    assert ratios["estimate"].iloc[0] == 0 and ratios["estimate"][1:].isna().all()
    assert ratios[["lower", "upper"]].isna().all(axis=None)


@pytest.mark.filterwarnings("ignore::pyro_survlda.SurvLDAWarning")
def test_a_version_1_file_validates_without_hazard_ratios(tmp_path):
    model = SurvLDA.load(Path(__file__).parents[1] / "estimator/released/v1-counts.survlda")
    with pytest.warns(SurvLDAWarning, match="Refit"):
        validation = model.validate(simulate(150, 2, n_features=8).data)
    assert validation.topics.filter(like="hr").isna().all(axis=None)
    assert validation.topics["share"].sum() == pytest.approx(1)
    for page in model, validation:
        page.report(tmp_path / "report.html")
        text = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert "refit it" in text and "Hazard ratio <strong>" not in text
