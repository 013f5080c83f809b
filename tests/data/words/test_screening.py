import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

from pyro_survlda.data.outcome_columns import OutcomeSpec, read_outcomes
from pyro_survlda.data.screening.leaks import Screen
from pyro_survlda.data.words.column_kinds import examine

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


def cohort(rng, n):
    flag, level = rng.random(n) < 0.4, rng.normal(size=n)
    death, lost = rng.exponential(np.exp(-1.0 * flag - 0.6 * level)), rng.exponential(size=n)
    columns = {"flag": flag, "level": level, "noise": rng.integers(20, size=n).astype(str)}
    return pd.DataFrame({"time": np.minimum(death, lost), "event": death < lost} | columns)


def leaks(encoder):
    columns = encoder.columns
    return set(columns.index[columns["reason"].str.startswith("gives away")])


def test_strengths_agree_with_lifelines_and_scikit_learn(rng):
    X = cohort(rng, 4000)
    screen = Screen(read_outcomes(X, None, OutcomeSpec()))
    findings = {name: examine(X[name]) for name in ("flag", "level", "noise")}
    verdicts = [screen.judge(finding.column, finding.values) for finding in findings.values()]
    found = pd.DataFrame(verdicts, list(findings))[["strength", "event_auc"]]
    for name, tolerance in (("flag", 0.003), ("level", 0.02)):
        expected = concordance_index(X["time"], -1.0 * X[name], X["event"])
        assert found.loc[name, "strength"] == pytest.approx(expected, abs=tolerance)
        expected = roc_auc_score(X["event"], X[name])
        assert found.loc[name, "event_auc"] == pytest.approx(expected, abs=tolerance)
    np.testing.assert_allclose(found.loc["noise"], 0.5, atol=0.025)


def test_restated_outcomes_are_left_out_unless_asked_for(rng, encode):
    X = cohort(rng, 300)
    restated = {
        "status": np.where(X["event"], rng.choice(["of disease", "other cause"], 300), "living"),
        "alive": ~X["event"],
        "autopsy": np.where(X["event"], rng.random(300), np.nan),
        "months": X["time"] / 30 * rng.lognormal(0, 0.2, 300),
        "days_to_end": -X["time"],
        "band": pd.qcut(X["time"], 4, labels=list("dacb")),
    }
    X = X.assign(**restated)
    encoder = encode(X)
    assert leaks(encoder) == set(restated)
    assert set(encoder.vocabulary["column"]) == {"flag", "level", "noise"}
    assert set(encode(X, features=["status", "level"]).vocabulary["column"]) == {"status", "level"}


def test_what_happened_during_follow_up_is_left_out(rng, encode):
    X = cohort(rng, 1000)
    relapse, operation = rng.exponential(0.3, 1000), rng.exponential(0.5, 1000)
    operated = operation < X["time"]
    later = {
        "relapse_free": np.minimum(relapse, X["time"]),
        "relapsed": np.where(relapse < X["time"], "Recurred", "Disease free"),
        "waited": np.where(operated, operation, np.nan),
        "operated": operated,
        "surgeon": np.where(operated, rng.choice(["A", "B", "C"], 1000), "[Not Applicable]"),
        "cause": np.where(X["event"] & (rng.random(1000) < 0.3), "cancer", None),
    }
    assert leaks(encode(X.assign(**later))) == set(later)


@pytest.mark.parametrize("seed", range(5))
def test_deadly_and_protective_columns_are_no_leaks(encode, seed):
    rng = np.random.default_rng(seed)
    deadly, score = rng.random(1000) < 0.1, rng.uniform(0, 100, 1000)
    death = 100 * rng.exponential(np.exp(-4.0 * deadly + (score - 50) / 30))
    lost = rng.uniform(50, 300, 1000)
    X = pd.DataFrame({"time": np.minimum(death, lost), "event": death < lost, "score": score})
    assert X["event"][deadly].all()
    assert leaks(encode(X.assign(deadly=deadly, ticked=np.where(deadly, "x", None)))) == set()


def test_dates_as_day_numbers_and_the_age_at_exit_are_left_out(rng, encode):
    X = cohort(rng, 300).assign(seen=rng.integers(43_000, 45_000, 300), age=rng.normal(60, 9, 300))
    X["time"] = np.ceil(X["time"] * 10)
    X = X.assign(left=X["seen"] + X["time"], aged=X["age"] + X["time"], op_date=X["seen"] + 3)
    encoder = encode(X.assign(income=rng.integers(40, 50, 300) * 1000))
    assert leaks(encoder) == {"left", "aged"}
    assert encoder.columns.loc["op_date", "reason"] == "a date"


def test_small_cohorts_lose_only_exact_copies(rng, encode):
    X = cohort(rng, 32)
    noise = pd.DataFrame(rng.normal(size=(32, 200))).add_prefix("x")
    encoder = encode(pd.concat([X, noise], axis=1).assign(dead=X["event"], days=X["time"] * 365))
    assert leaks(encoder) == {"dead", "days"}


def test_age_at_entry_is_no_leak_when_age_is_the_time_scale(rng, encode):
    X = cohort(rng, 300).assign(start=rng.uniform(40, 80, 300))
    X = X.assign(time=X["start"] + X["time"], age=X["start"].round())
    assert leaks(encode(X.assign(last=X["time"]), OutcomeSpec(entry_col="start"))) == {"last"}


@pytest.mark.parametrize(
    "name", ["support1", "support2", "support3", "support4", "metabric", "aml", "mds", "icu"]
)
def test_nothing_legitimate_is_left_out_of_public_tables(data_dir, encode, name):
    columns = encode(pd.read_csv(data_dir / name / "data.csv.gz")).columns
    assert columns["reason"].str.fullmatch("|constant.*").all()


def test_raw_files(data_dir, encode):
    X = pd.read_csv(data_dir / "raw_cbioportal/data_clinical_patient.txt", sep="\t", skiprows=4)
    spec = OutcomeSpec("OS_MONTHS", "OS_STATUS")
    outcomes = read_outcomes(X, None, spec)
    assert (len(outcomes.rows), outcomes.event.sum()) == (1981, 1144)
    assert set(encode(X, spec).columns.query("use == 'left out'").index) == {
        "PATIENT_ID",
        "VITAL_STATUS",
    }

    X = pd.read_csv(data_dir / "raw_dates/jasa.csv")
    left_out = encode(X, OutcomeSpec("futime", "fustat")).columns.query("use == 'left out'")
    assert set(X) - set(left_out.index) == {"futime", "fustat", "age", "surgery"}

    X = pd.read_csv(data_dir / "support_raw/support2.csv.gz")
    assert leaks(encode(X, OutcomeSpec("d.time", "death"))) == {
        "sfdm2",
        "slos",
        "hospdead",
    }

    X = pd.read_excel(data_dir / "raw_xlsx/TCGA-CDR-SupplementalTableS1.xlsx", engine="calamine")
    encoder = encode(X, OutcomeSpec("OS.time", "OS"))
    assert encoder.columns.loc["menopause_status", "use"] == "categorical"  # long labels, no prose
    assert leaks(encoder) == {
        *("vital_status", "last_contact_days_to", "death_days_to"),
        *("DSS", "DSS.time", "DFI", "DFI.time", "PFI", "PFI.time", "cause_of_death"),
        *X.filter(like="new_tumor_event"),
    }


def notes(rng, n):
    fillers = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    return pd.Series([" ".join(rng.choice(fillers, 8)) for _ in range(n)])


def test_notes_written_after_the_event_are_left_out(rng, encode):
    X = cohort(rng, 400)
    died, free = X["event"] & (rng.random(400) < 0.4), notes(rng, 400)
    hints = np.where(X["event"] ^ (rng.random(400) < 0.04), " sadly", " well")
    X = X.assign(
        comment=free + np.where(died, " died", ""),
        tone=free + hints,
        autopsy=free.where(died),
        history=free + np.where(X["flag"], " smoker", ""),
        letter=free,
    )
    encoder = encode(X)
    assert leaks(encoder) == {"comment", "tone", "autopsy"}
    assert "'died'" in encoder.columns.loc["comment", "reason"]
    assert set(encoder.vocabulary["column"]) == {"flag", "level", "noise", "history", "letter"}
    plain = X.assign(history=np.where(X["flag"], "smoker", "never"))
    strength = encode(plain, text="history").columns["strength"]
    assert strength["history"] == pytest.approx(strength["flag"], abs=1e-6)
    assert strength["letter"] == pytest.approx(0.5, abs=0.06)
    with pytest.warns(UserWarning, match="'comment' gives away the event"):
        assert "comment: died" in set(encode(X, text="comment").vocabulary["word"])


def test_names_and_repeated_identifiers_are_no_findings(rng, encode):
    X = cohort(rng, 300).assign(
        patient_id=np.arange(300) // 3,
        site_id=np.arange(300) % 12,
        Surname=rng.choice(["Smith", "Jones", "Patel"], 300),
        drug_name=rng.choice(["aspirin", "statin"], 300),
        BP=[f"{high}/{low}" for high, low in rng.integers([100, 60], [180, 100], (300, 2))],
    )
    with pytest.warns(UserWarning, match="'patient_id'.* 100 of its values are on more than one"):
        left_out = encode(X).columns.query("use == 'left out'")["reason"]
    assert set(left_out.index) == {"patient_id", "Surname", "BP"}
    assert left_out["BP"].startswith("two numbers in a cell")


@pytest.mark.filterwarnings("error")
def test_half_precision_reads_without_overflow(rng, encode):
    X = cohort(rng, 100).astype({"level": "float16"})
    assert encode(X).columns.loc["level", "use"] == "numeric"


def test_a_few_consecutive_numbers_are_no_row_counter(rng, encode):
    columns = encode(cohort(rng, 9).assign(age=range(50, 59), row=range(9))).columns
    assert columns.loc[["age", "row"], "use"].tolist() == ["numeric", "left out"]
