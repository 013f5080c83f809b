import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pyro_survlda import SurvLDA


def test_predictions_equal_the_librarys(cli, fitted, saved, patients):
    new = patients.drop(columns=["time", "event"]).iloc[::-1, ::-1].rename(columns={"age": "AGE "})
    model, rows = fitted.model, patients.iloc[::-1]
    found = cli("predict", fitted.folder, saved(new), "--at", "100,365.25", "--intervals").table
    assert found["id"].tolist() == rows["id"].tolist()
    np.testing.assert_allclose(found["risk"], model.predict(rows))
    np.testing.assert_allclose(found["median"], model.predict_median(rows))
    np.testing.assert_allclose(found[["topic_0", "topic_1"]], model.transform(rows))
    curves = model.predict_survival_function(rows, [100, 365.25]).T
    np.testing.assert_allclose(found[["survival_at_100", "survival_at_365.25"]], curves)
    assert found["survival_at_100"].between(found["lower_at_100"], found["upper_at_100"]).all()


def test_limits_can_be_for_the_one_subject(cli, fitted, saved, patients):
    command = "predict", fitted.folder, saved(patients[:5]), "--at", "100", "--kind", "subject"
    expected = fitted.model.predict_survival_interval(patients[:5], [100], kind="subject")
    found = cli(*command, "--intervals").table
    np.testing.assert_allclose(found["lower_at_100"], expected["lower"], rtol=1e-4)
    assert "--kind says which limits --intervals gives" in cli(*command).err


def test_predicting_imports_nothing_that_only_a_fit_needs(fitted, saved, patients):
    command = ["predict", fitted.folder, saved(patients), "--at", "100", "--intervals"]
    script = "import sys, pyro_survlda.cli as cli; assert not cli.main(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, check=True)
    slow = {"sklearn", "scipy.stats", "scipy.optimize", "scipy.special", "matplotlib", "arviz"}
    assert not slow & set(done.stdout.decode().split())


def test_a_few_rows_get_what_they_get_in_a_batch(cli, fitted, saved, patients):
    few = patients[patients["stage"] != "2b"].head(8)
    done = cli("predict", fitted.folder / "model.survlda", saved(few))
    np.testing.assert_allclose(done.table["risk"], fitted.model.predict(few), atol=1e-6)
    assert done.err == ""


def test_absent_columns(cli, fitted, saved, patients):
    without = saved(patients.drop(columns="sodium"))
    assert cli("predict", fitted.folder, without).refuses("no column 'sodium'")
    renamed = saved(patients.rename(columns={"id": "patient"}))
    done = cli("predict", fitted.folder, renamed)
    assert done.table["row"].tolist() == list(range(1, 121)) and "no column 'id'" in done.err
    assert cli("predict", fitted.folder, renamed, "--id", "patient").table.columns[0] == "patient"


def test_each_warning_comes_once(cli, fitted, saved, patients):
    new = patients.assign(sex="other", age=patients["age"] * 365)
    lines = cli("predict", fitted.folder, saved(new), "--at", 5).err.splitlines()
    assert sorted(line.split("'")[1] for line in lines) == ["age", "sex"]


def test_an_unseen_stratum_has_a_risk_but_no_curve(cli, fit, saved, patients):
    folder, new = fit(patients, "--strata", "sex").folder, saved(patients.assign(sex="other"))
    assert cli("predict", folder, new).table["risk"].notna().all()
    assert cli("predict", folder, new, "--at", 5).refuses("stratum", "Without --at")


def test_competing_events_add_the_incidence(cli, fit, saved, patients):
    path = saved(patients.assign(event=np.arange(120) % 3))
    done = fit(path, "--event-value", 1, "--competing-value", 2)
    found = cli("predict", done.folder, path, "--at", 200).table
    assert found["incidence_at_200"].between(0, 1 - found["survival_at_200"], "neither").all()
    late = cli("predict", done.folder, path, "--at", 1e6)
    assert late.table.filter(like="_at_").isna().all(axis=None)
    assert "past the end of follow-up" in late.err


def test_a_model_saved_from_python(cli, saved, patients, tmp_path):
    X = patients[["age", "sodium"]].set_axis([0, 1], axis=1)
    model = SurvLDA(2, eta=10, penalty=1, n_steps=5).fit(X, patients[["time", "event"]])
    model.save(tmp_path / "own")
    found = cli("predict", tmp_path / "own", saved(X)).table
    np.testing.assert_allclose(found["risk"], model.predict(X))


def test_damaged_and_absent_models(cli, fitted, saved, patients, tmp_path):
    path = saved(patients)
    (tmp_path / "cut").write_bytes((fitted.folder / "model.survlda").read_bytes()[:-50])
    assert cli("predict", tmp_path / "cut", path).refuses("truncated")
    assert cli("predict", path, path).refuses("not a model file")
    assert cli("predict", tmp_path / "none", path).refuses("none: No such file")


@pytest.fixture(scope="module")
def log(patients):
    rng = np.random.default_rng(0)
    hours = rng.integers(0, 96, 3000)
    items = np.where(hours > 48, "autopsy", rng.choice(["HR", "Na"], 3000))
    columns = {"id": rng.choice(patients["id"], 3000), "hours": hours, "item": items}
    return pd.DataFrame(columns | {"Value": rng.normal(100, 20, 3000).round()})


def test_an_event_log_is_cut_off_in_fit_and_in_predict(cli, fit, saved, patients, log):
    path, flags = saved(patients), ["--id", "id", "--log", saved(log), "--adjust-for", "age"]
    assert fit(path, *flags).refuses("--cutoff", "--no-cutoff")
    done = fit(path, *flags, "--log-time", "hours", "--cutoff", 48, "--bins", "HR=100")
    words = done.model.topic_words_.columns.tolist()
    assert words[:2] == ["HR < 100", "HR ≥ 100"] and len(words) == 7
    assert done.summary["left_out"].keys() == {"id", "sodium", "sex", "stage"}

    def risks(events, *more):
        return cli("predict", done.folder, path, "--log", saved(events), *more).table["risk"]

    late = log.assign(item=log["item"].replace("autopsy", "HR"))
    np.testing.assert_allclose(risks(late), risks(log.query("hours <= 48")))
    assert not np.allclose(risks(late), risks(late, "--cutoff", 96))
    assert cli("predict", done.folder, path).refuses("--log")
    strangers = saved(log.assign(id="x" + log["id"]))
    assert cli("predict", done.folder, path, "--log", strangers).refuses("no rows for 120 of 120")


def test_a_landmark_cuts_the_log_and_restarts_the_clock(fit, saved, patients, log):
    table = patients.assign(time=patients["time"] / 4)
    log = log[log["hours"] <= log["id"].map(table.set_index("id")["time"])]
    flags = "--id", "id", "--log", saved(log), "--log-time", "hours"
    assert fit(table, *flags, "--cutoff", 48).refuses("track their follow-up", "--landmark")
    done, followed = fit(table, *flags, "--landmark", 48), table[table["time"] > 48]
    assert done.summary["landmark"] == 48 and "autopsy" not in done.out
    times = pd.read_csv(done.folder / "subjects.csv")["time"]
    assert times.tolist() == (followed["time"] - 48).tolist()


def test_validation_reads_the_log_and_the_landmark_as_the_fit_did(
    fit, cli, saved, patients, log, tmp_path
):
    done = fit(patients, "--id", "id", "--log", saved(log), "--log-time", "hours", "--landmark", 48)
    others = patients[:90].assign(time=patients["time"] + 1)
    found = cli("validate", done.folder, saved(others), "--log", saved(log), "--out", tmp_path)
    assert f"Validation in {(others['time'] > 48).sum()} subjects" in found.out, found.err
    assert "times count from" not in found.err


def test_a_log_with_dates_and_a_cutoff_for_each_subject(fit, saved, patients, log):
    first = pd.Timestamp("2020-01-01") + pd.to_timedelta(patients.index * 9, "D")
    table = patients.assign(landmark=(first + pd.Timedelta(days=48)).strftime("%d.%m.%Y"))
    when = first[log["id"].astype(int)] + pd.to_timedelta(log["hours"].to_numpy(), "D")
    flags = "--id", "id", "--log", saved(log.assign(when=when)), "--log-time", "when", "--cutoff"
    words = fit(table, *flags, "landmark").model.topic_words_.columns
    assert len(words) == 10 and not words.str.contains("autopsy").any()
    assert fit(table, *flags, 48).refuses("both be numbers")


def test_csv_is_not_written_under_another_formats_name(cli, fitted, saved, patients, tmp_path):
    done = cli("predict", fitted.folder, saved(patients), "--out", tmp_path / "risks.xlsx")
    assert done.refuses("risks.csv") and not list(tmp_path.iterdir())
