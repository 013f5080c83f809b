import numpy as np
import pandas as pd
import pytest

from pyro_survlda import SurvLDA, landmark


@pytest.fixture(scope="module")
def others(patients):
    return patients[20:].assign(time=patients["time"] + 1)


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv", encoding="utf-8-sig")


def test_writes_what_the_call_gives(cli, fitted, saved, others, tmp_path):
    status = others["event"].map({0: "alive", 1: "dead"})
    file = saved(others.drop(columns=["time", "event"]).assign(days=others["time"], status=status))
    outcome = "--time", "days", "--event", "status", "--event-value", "dead"
    done = cli("validate", fitted.folder, file, "--out", tmp_path, "--at", "100,300", *outcome)
    assert (done.status, done.err) == (0, "")

    expected = fitted.model.validate(others, times=[100, 300])
    pd.testing.assert_frame_equal(table(tmp_path, "metrics"), expected.metrics)
    np.testing.assert_allclose(table(tmp_path, "topics")["hr"], expected.topics["hr"], rtol=1e-4)
    assert table(tmp_path, "table1")["all"].tolist() == expected.describe_topics()["all"].tolist()
    concordance = f"{expected.metrics['estimate'][0]:.3f}"
    assert concordance in done.out and concordance in (tmp_path / "report.html").read_text("utf-8")
    np.testing.assert_allclose(
        SurvLDA.load(tmp_path / "recalibrated.survlda").predict_survival_function(others, [100]),
        expected.recalibrated.predict_survival_function(others, [100]),
    )


def test_follow_up_is_read_as_the_fit_read_it(cli, fit, saved, patients, others, tmp_path):
    def dated(rows):
        end = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows["time"], unit="D")
        return rows.drop(columns="time").assign(start="2020-01-01", end=end)

    fitted = fit(dated(patients), "--start", "start", "--end", "end", "--landmark", 30)
    done = cli("validate", fitted.folder, saved(dated(others)), "--out", tmp_path)
    assert done.status == 0, done.err
    [found], later = (
        table(tmp_path, "follow_up").itertuples(),
        others["time"].pipe(lambda t: t[t > 30]),
    )
    assert (found.n_subjects, found.time_at_risk) == (len(later), (later - 30).sum())
    assert (found.time_unit, found.landmark) == ("days", 30)
    assert "30 days" in (tmp_path / "report.html").read_text("utf-8")


def test_a_landmark_spares_a_feature_named_entry(cli, fit, saved, patients, others, tmp_path):
    named = {"sodium": "entry"}
    fitted = fit(patients.rename(columns=named), "--landmark", 30)
    plain = fit(patients, "--landmark", 30).model
    done = cli("validate", fitted.folder, saved(others.rename(columns=named)), "--out", tmp_path)
    assert done.status == 0, done.err
    assert fitted.model.predict(others.rename(columns=named)) == pytest.approx(
        plain.predict(others), abs=0.05
    )
    expected = fitted.model.validate(landmark(others, 30).rename(columns=named))
    pd.testing.assert_frame_equal(table(tmp_path, "metrics"), expected.metrics)


def test_column_names_match_in_any_case(cli, fit, saved, patients, others, tmp_path):
    def in_families(rows):
        return rows.assign(family=rows.index // 4, weight=1 + rows.index % 3)

    fitted = fit(in_families(patients), "--id", "id", "--cluster", "family", "--weights", "weight")
    file = saved(in_families(others).rename(columns=str.upper))
    done = cli("validate", fitted.folder, file, "--out", tmp_path, "--compare", "Age")
    assert done.status == 0, done.err
    expected = fitted.model.validate(in_families(others), compare="age")
    pd.testing.assert_frame_equal(table(tmp_path, "metrics"), expected.metrics)


def test_refusals_name_the_flag_and_write_nothing(cli, fitted, saved, others, tmp_path):
    def validate(rows, *flags, out=tmp_path):
        return cli("validate", fitted.folder, saved(rows), "--out", out, *flags)

    assert validate(others.rename(columns={"time": "days"})).refuses("--time", "no column 'time'")
    assert validate(others, "--reference", "mild").refuses("--reference", "topic_0")
    assert validate(others, "--overwrite", out=fitted.folder).refuses("the fit's own report")
    assert not list(tmp_path.iterdir())


def test_the_fit_prints_every_cause_and_what_the_topics_add(fit, patients):
    causes = patients["event"].mask((patients["event"] == 1) & (patients.index % 3 == 0), 2)
    flags = "--event-value", 1, "--competing-value", 2, "--adjust-for", "age", "--id", "id"
    done = fit(patients.assign(event=causes), *flags)
    reference = done.model.summary()["reference"].iloc[0]
    [ratio] = done.model.summary(reference=reference, cause=2).drop(reference)["hr"]
    assert f"competing event (2): hazard ratio {ratio:.2f}" in done.out
    assert f"{reference}: the reference" in done.out and "the other columns add" in done.out
