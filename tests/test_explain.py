import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from pyro_survlda import SurvLDA, simulate
from pyro_survlda.inference.direct import with_scores
from pyro_survlda.results import explanations

pytestmark = pytest.mark.filterwarnings("ignore:Fewer topics")
OUTCOME = {"duration_col": "time", "event_col": "event"}
QUICK = {"n_topics": 3, "eta": 30, "penalty": 1, "n_steps": 20}


def network(n_features, n_topics):
    layers = torch.nn.Linear(n_features, 6), torch.nn.Tanh(), torch.nn.Linear(6, n_topics)
    return torch.nn.Sequential(*layers)


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(0), 600
    data = pd.DataFrame(
        random.normal(size=(n, 4)).round(2), columns=["harm", "help", "idle", "age"]
    )
    data["smoker"] = random.choice(["yes", "no"], n)
    data["site"] = random.choice(["a", "b", "c"], n)
    data["ward"] = random.choice(["east", "west"], n)
    data.loc[::9, "idle"] = np.nan
    data["time"] = random.exponential(np.exp(data["help"] - data["harm"] - 0.5 * data["age"]))
    data["event"] = random.random(n) < 0.8
    return data.set_axis([f"p{i}" for i in range(n)])


@pytest.fixture(scope="module")
def model(table):
    return SurvLDA(**QUICK | {"n_steps": 80}).fit(table, **OUTCOME)


def parts(explained, kind):
    rows = explained[explained["kind"] == kind]
    return rows.pivot(index="subject", columns="name", values="contribution")


def assert_adds_up(model, X):
    explained = model.explain(X)
    sums = explained.groupby(["subject", "kind"], sort=False)["contribution"].sum()
    np.testing.assert_allclose(sums, model.predict(X).repeat(2), atol=1e-5)
    return explained


def integrate_by_differences(model, X, members):
    """One subject's part for some features, from nothing but the guide's outputs."""
    cohort, result = model.encode(X), model._result
    centre = result.guide.input.centre[0]
    gap = cohort.features.to_dense()[0] - centre
    line, nudge = centre + (torch.arange(400)[:, None] + 0.5) / 400 * gap, 0.01 * gap * members

    def risk(points):
        moved = type(cohort)(None, type(cohort.features)(points))
        weights = result.guide.topic_weights(moved).detach().double()
        scores = result.direct and result.direct.scores(moved)[0]
        return model.model_.survival.risk(result.sites, weights, with_scores(moved, scores))

    return float((risk(line + nudge) - risk(line - nudge)).mean() / 0.02)


def test_topics_are_coefficient_times_excess_weight(model, table):
    summary, found = model.summary(), parts(assert_adds_up(model, table), "topic")
    expected = (model.transform(table) - summary["mean_weight"]) * summary["coef"]
    assert set(found.columns) - {"(direct)"} == set(summary.index)
    np.testing.assert_allclose(found.loc[table.index, summary.index], expected, atol=1e-6)


def test_columns_recover_the_planted_effects(model, table):
    found = parts(model.explain(table), "column").loc[table.index]
    assert found["harm"].corr(table["harm"]) > 0.9
    assert found["help"].corr(table["help"]) < -0.9
    assert found[["idle", "smoker", "site"]].std().max() < found["harm"].std() / 3
    assert found["(average subject)"].nunique() == 1


def test_values_are_the_subjects_own(model, table):
    row = table.iloc[:1].assign(site="elsewhere")
    with pytest.warns(UserWarning, match="unseen"):
        values = model.explain(row).set_index("name")["value"]
    assert values["harm"] == str(row["harm"].item())
    assert values[["idle", "site"]].tolist() == ["missing", "rare or unseen"]
    assert values[["smoker", "ward"]].tolist() == row[["smoker", "ward"]].iloc[0].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"topics": "mixture", "survival": "weibull"},
        {"topics": "sage", "survival": "deepsurv", "guide": "deep"},
        {"topics": "ctm", "survival": "deephit"},
        {"topics": "etm", "survival": "lognormal", "guide": network},
    ],
)
def test_columns_equal_a_numerical_integral(table, options):
    model = SurvLDA(**QUICK, **options).fit(table, **OUTCOME)
    found = parts(assert_adds_up(model, table), "column")
    members = torch.tensor(model._result.inputs.words.feature_names == "harm")
    expected = integrate_by_differences(model, table.iloc[[3]], members)
    assert found.loc["p3", "harm"] == pytest.approx(expected, rel=0.03, abs=1e-3)


def test_covariates_get_rows(table, tmp_path):
    data = table.assign(w=np.exp(table["age"] / 2), start=table["time"] / 4)
    roles = {"adjust_for": ["age", "site"], "prevalence_by": ["age"], "content_by": ["smoker"]}
    model = SurvLDA(**QUICK, **roles, strata=["ward"])
    model.fit(data, **OUTCOME, weights_col="w", entry_col="start")
    explained = assert_adds_up(model, data)
    per_unit = model.adjustment_summary().loc["age", "coef"]
    direct = parts(explained, "topic").loc[data.index, "age"]
    np.testing.assert_allclose(direct, per_unit * (data["age"] - data["age"].mean()), atol=1e-5)
    columns = {"harm", "help", "idle", "age", "site", "smoker", "(average subject)"}
    assert set(parts(explained, "column")) == columns
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(SurvLDA.load(tmp_path / "model").explain(data), explained)


@pytest.mark.parametrize("guide", ["kernel", "linear", "deep", network])
def test_counts_show_the_strongest_own_words(guide):
    data = simulate(300, 3, n_features=80).data
    counts = data.iloc[:, 2:].to_numpy(copy=True)
    counts[5] = 0
    X = sparse.csr_matrix(counts)
    model = SurvLDA(**QUICK, guide=guide).fit(X, data[["time", "event"]])
    shown = parts(assert_adds_up(model, X), "column").loc[0].dropna()
    shown = shown.drop(["(other words)", "(average subject)"])
    every = model.explain(X[:1], n_words=80).set_index("name").loc[np.flatnonzero(counts[0])]
    assert every["value"].tolist() == [str(count) for count in counts[0] if count]
    assert set(shown.index) == set(every["contribution"].abs().nlargest(10).index)
    expected = integrate_by_differences(model, X[:1], torch.arange(80) == shown.index[0])
    assert shown.iloc[0] == pytest.approx(expected, rel=0.02, abs=1e-4)


def test_text_beside_columns(table):
    note = np.where(table["harm"] > 0, "spreading tumour found", "clear margins found")
    data = table.drop(columns="harm").assign(note=note)
    model = SurvLDA(**QUICK | {"n_topics": 2}, text=["note"]).fit(data, **OUTCOME)
    means = parts(assert_adds_up(model, data), "column").mean()
    assert means["note: tumour"] > 0 > means["note: clear"]


def test_sizes(model, table, monkeypatch):
    whole = model.explain(table)
    assert list(model.explain(table.iloc[:0]).columns) == list(whole.columns)
    monkeypatch.setattr("pyro_survlda.results.result._CHUNK_CELLS", 5000)
    pd.testing.assert_frame_equal(model.explain(table), whole, atol=1e-5)
    monkeypatch.setattr(explanations, "MOST_ROWS", 100)
    with pytest.raises(ValueError, match="fewer subjects"):
        model.explain(table)
