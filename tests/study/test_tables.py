import re

import numpy as np
import pandas as pd
import pytest
from lifelines import AalenJohansenFitter, CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index

from pyro_survlda import InputError, SurvLDA, SurvLDAWarning, simulate
from pyro_survlda.datasets import load_demo
from pyro_survlda.diagnostics.cox_regression import cox_regression
from pyro_survlda.risk.outcomes import Outcomes

QUICK = {"eta": 10, "penalty": 1, "n_steps": 10}
LIMITS = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]
pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics")


def numbers(cell):
    return [float(number) for number in re.findall(r"[\d.]+", cell.replace(",", ""))]


def leading(model):
    return model.oof_weights_.idxmax(axis=1)


def test_table_one_equals_pandas_and_lifelines(adjusted, pbc):
    table = adjusted.describe_topics(pbc)
    assert table.columns.tolist() == [*adjusted.summary().index, "all"]
    for topic, group in [*pbc.groupby(leading(adjusted)), ("all", pbc)]:
        cells = table[topic].map(numbers)
        assert cells["Subjects, n (%)"][0] == len(group)
        for name, margin in ("age", 0.5), ("albumin", 0.005), ("platelet", 0.5):
            expected = group[name].quantile([0.5, 0.25, 0.75]).tolist()
            found = cells[f"{name}, median (quartiles)"]
            assert found == pytest.approx(expected, abs=margin * 1.01)
        if group["chol"].isna().all():
            assert table.loc["chol, median (quartiles)", topic] == "–"
            continue
        counted = {
            "sex = m": group["sex"] == "m",
            "stage = 4": group["stage"].dropna() == 4,
            "hepato = 1": group["hepato"].dropna() == 1,
            "chol missing": group["chol"].isna(),
            "Events": group["status"],
        }
        for name, has in counted.items():
            assert cells[f"{name}, n (%)"] == pytest.approx([has.sum(), 100 * has.mean()], abs=0.51)
        curve = KaplanMeierFitter().fit(group["time"], group["status"], timeline=[1826])
        expected = 100 * np.c_[curve.survival_function_, curve.confidence_interval_][0]
        assert cells["Survival at 5 years, % (95% CI)"] == pytest.approx(expected, abs=0.5)
    assert "age missing, n (%)" not in table.index


def test_training_subjects_are_known_by_their_values_and_not_their_labels(adjusted, pbc):
    assert (adjusted.transform(pbc).idxmax(axis=1) != leading(adjusted)).any()
    shuffled = pbc.sample(frac=1, random_state=0).reset_index(drop=True)
    pd.testing.assert_frame_equal(adjusted.describe_topics(shuffled), adjusted.describe_topics(pbc))

    others = pbc.assign(time=pbc["time"] + 0.5)
    sizes = adjusted.describe_topics(others).iloc[0, :-1].map(lambda cell: numbers(cell)[0])
    assert sizes.to_dict() == adjusted.transform(others).idxmax(axis=1).value_counts().to_dict()


def test_a_loaded_model_warns_that_it_has_seen_its_training_subjects(adjusted, pbc, tmp_path):
    adjusted.save(tmp_path / "model")
    with pytest.warns(SurvLDAWarning, match="training subjects"):
        table = SurvLDA.load(tmp_path / "model").describe_topics(pbc)
    assert table["all"].equals(adjusted.describe_topics(pbc)["all"])


def test_table_one_of_counts_lists_top_words_and_keeps_a_topic_named_all():
    data = simulate(200, 2, n_features=12).data
    model = SurvLDA(2, words="counts", **QUICK).fit(data).rename_topics(["all", "some"])
    table, word = model.describe_topics(data, times=[0.5]), model.top_words(1)["word"][0]
    assert table.columns.tolist() == ["all", "some", "all subjects"]
    assert numbers(table.loc[f"{word}, n (%)", "all subjects"])[0] == (data[word] > 0).sum()
    assert table.index[-1] == "Survival at time 0.5, % (95% CI)"


@pytest.mark.filterwarnings("ignore:Tied event times")
def test_competing_events_are_counted_and_drawn_by_aalen_johansen(competing, mgus):
    table, data = competing.describe_topics(mgus[::2])["all"], mgus[::2]
    codes = data["status"].map({"alive": 0, "progression": 1, "death": 2})
    for code, cause in (1, "progression"), (2, "death"):

        def incidence(rows, time, code=code):
            fit = AalenJohansenFitter(calculate_variance=False, seed=0)
            return fit.fit(data["time"][rows], codes[rows], code).predict(time + 0.5)

        assert numbers(table[f"Events: {cause}, n (%)"])[0] == (codes == code).sum()
        found = numbers(table[f"Cumulative incidence of {cause} at 10 years, % (95% CI)"])
        assert found[0] == pytest.approx(100 * incidence(data.index, 120), abs=0.6)
        assert found[1] < found[0] < found[2]
        ax = competing.plot_km(topics="topic_2", cause=cause)
        drawn = pd.Series(*ax.lines[0].get_data()[::-1]).asof(120)
        assert drawn == pytest.approx(incidence(leading(competing) == "topic_2", 120), abs=0.01)
        assert ax.get_ylabel().endswith(cause) and ax.get_xlabel() == "Time (months)"


def test_table_two_equals_lifelines(adjusted, pbc):
    table = adjusted.hazard_ratio_table(reference="topic_1")
    groups = pd.get_dummies(leading(adjusted)).drop(columns="topic_1")
    frame = groups.assign(age=pbc["age"], **{"sex = m": pbc["sex"] == "m"})

    def cox(columns):
        data = frame[columns].join(pbc[["time", "status"]])
        return CoxPHFitter().fit(data, "time", "status").summary[LIMITS]

    crude = pd.concat([cox(list(groups)), cox(["age"]), cox(["sex = m"])])
    for kind, expected in {"crude": crude, "adjusted": cox(list(frame))}.items():
        np.testing.assert_allclose(table.filter(like=kind).loc[expected.index], expected, rtol=2e-3)
    assert (table.filter(like="hr").loc["topic_1"] == 1).all()
    own = pd.concat([adjusted.summary(reference="topic_1"), adjusted.adjustment_summary()])
    np.testing.assert_allclose(table["hr"], own["hr"])
    assert (
        table["n_events"].dropna().tolist() == pbc.groupby(leading(adjusted)).status.sum().tolist()
    )


def test_cox_regression_is_robust_under_weights_and_clusters():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "b"])
    data["time"] = random.exponential(np.exp(-data["a"]))
    data = data.assign(event=random.random(200) < 0.7, weight=random.integers(1, 4, 200))
    data = data.assign(family=data.index // 4, site=data.index // 100)
    outcomes = Outcomes.read(data.time, data.event, None, data.site, data.weight, data.family)
    coef, spread = cox_regression(outcomes, data[["a", "b"]].to_numpy()).contrast(np.eye(2))
    options = {"strata": "site", "weights_col": "weight", "cluster_col": "family"}
    expected = CoxPHFitter().fit(data, "time", "event", robust=True, **options).summary
    np.testing.assert_allclose(coef, expected["coef"], atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(spread, axis=1), expected["se(coef)"], rtol=0.01)


def test_a_group_without_events_has_no_ratio_and_spoils_no_other():
    random, group = np.random.default_rng(0), np.arange(150) % 3
    outcomes = Outcomes.read(random.exponential(1 + group), group > 0)
    terms, contrasts = np.eye(4)[group], np.eye(4) - np.eye(4)[1]  # nobody is in the last group
    coef = cox_regression(outcomes, terms).contrast(contrasts)[0]
    without = cox_regression(outcomes[group > 0], terms[group > 0]).contrast(contrasts)[0]
    assert np.isnan(coef).tolist() == [True, False, False, True]
    assert coef[2] == pytest.approx(without[2], abs=1e-3)


def test_follow_up_is_reverse_kaplan_meier_and_gaps_are_counted(adjusted, pbc):
    found = adjusted.describe_follow_up(pbc).loc["all"]
    reverse = KaplanMeierFitter().fit(pbc["time"], ~pbc["status"])
    quartiles = found[["lower_quartile", "median", "upper_quartile"]].tolist()
    assert quartiles == [reverse.percentile(share) for share in (0.75, 0.5, 0.25)]
    assert (found["n_events"], found["n_censored"]) == (161, 257)
    assert found["time_at_risk"] == pbc["time"].sum()
    gaps = pbc.drop(columns=["time", "status"]).isna().sum()
    assert adjusted.describe_missing(pbc)["n_missing"].to_dict() == gaps.to_dict()


def test_what_topics_add_is_set_against_the_covariates_alone(adjusted, pbc, competing):
    table = adjusted.compare_with_adjusters()
    data = pbc[["time", "status", "age"]].assign(male=pbc["sex"] == "m")
    folds, scores = adjusted.training_outcomes_["fold"], []
    for fold, held_out in data.groupby(folds):
        risks = (
            CoxPHFitter()
            .fit(data[folds != fold], "time", "status")
            .predict_partial_hazard(held_out)
        )
        scores.append(concordance_index(held_out["time"], -risks, held_out["status"]))
    assert table.loc["adjust_for alone", "concordance"] == pytest.approx(np.mean(scores), abs=0.005)
    assert 0.1 < table.loc["difference", "lower"] < table.loc["difference", "concordance"]
    with pytest.raises(InputError, match="adjust_for"):
        competing.compare_with_adjusters()


@pytest.mark.parametrize(
    ("change", "unit", "axis", "last"),
    [
        (lambda days: days, None, "Time (as in rfs)", "time 1,000"),
        (lambda days: days / 30.4375, "Months", "Time (Months)", "5 years"),
        (lambda days: days / 100, "$cycles$", "Time ($cycles$)", "10 $cycles$"),
        (lambda days: pd.to_timedelta(days, unit="D"), None, "Time (days)", "5 years"),
    ],
)
def test_times_are_round_and_carry_their_unit(change, unit, axis, last):
    data = load_demo()[::2].query("time < 1990 or event == 0")
    data = data.assign(rfs=change(data["time"].clip(upper=1990))).drop(columns="time")
    model = SurvLDA(2, time_unit=unit, **QUICK).fit(data, duration_col="rfs")
    assert model.describe_topics(data).index[-1] == f"Survival at {last}, % (95% CI)"
    assert model.plot_km().get_xlabel() == model.plot_survival(data[:1]).get_xlabel() == axis


def test_a_time_unit_must_be_a_name():
    with pytest.raises(InputError, match="time_unit"):
        SurvLDA(time_unit=365).fit(load_demo())
