import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from scipy import sparse

from pyro_survlda.data.outcome_columns import OutcomeSpec, read_outcomes

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


def cohort(rng, n):
    flag, level = rng.random(n) < 0.4, rng.normal(size=n)
    death, lost = rng.exponential(np.exp(-1.0 * flag - 0.6 * level)), rng.exponential(size=n)
    columns = {"flag": flag, "level": level, "noise": rng.integers(20, size=n).astype(str)}
    return pd.DataFrame({"time": np.minimum(death, lost), "event": death < lost} | columns)


def leaks(encoder):
    columns = encoder.columns
    return set(
        columns.index[(columns["use"] == "left out") & columns["reason"].str.match("gives away")]
    )


def test_strengths_agree_with_lifelines(rng, encode):
    X = cohort(rng, 4000)
    found = encode(X).columns["strength"]
    for name, tolerance in (("flag", 0.003), ("level", 0.02)):
        expected = concordance_index(X["time"], -1.0 * X[name], X["event"])
        assert found[name] == pytest.approx(expected, abs=tolerance)
    assert found["noise"] == pytest.approx(0.5, abs=0.025)
    counted = encode(X[["time", "event", "flag"]], words="counts").columns["strength"]
    assert counted["flag"] == pytest.approx(found["flag"], abs=0.003)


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
    kept = encode(X, keep=["status", "months"])
    assert set(kept.vocabulary["column"]) == {"flag", "level", "noise", "status", "months"}
    assert kept.columns.loc["status", "reason"].endswith("but is in keep")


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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("lost", [np.inf, 2.0, None])
def test_flags_of_an_early_event_and_of_a_long_life_are_left_out(encode, seed, lost):
    rng = np.random.default_rng(seed)
    X = cohort(rng, 300)
    if lost is not None:
        due = rng.exponential(size=300)
        X = X.assign(time=np.minimum(due, lost), event=due < lost)
    later = {
        "a": X["event"] & (X["time"] < 0.08),
        "b": np.where(X["time"] > 0.5, "yes", "no"),
        "c": np.where(X["time"] > 0.3, rng.normal(size=300), np.nan),
    }
    assert leaks(encode(X.assign(**later))) == set(later)


@pytest.mark.parametrize("unit", [1, 30.4375])
@pytest.mark.parametrize("outcome", ["t1", "t2"])
def test_another_endpoint_is_left_out_in_any_unit(rng, encode, unit, outcome):
    X = cohort(rng, 600).rename(columns={"time": "t1", "event": "death"})
    X["t1"] = np.ceil(X["t1"] * 3000)
    relapse = np.ceil(rng.exponential(2000, 600))
    X = X.assign(t2=np.minimum(relapse, X["t1"]), s2=relapse < X["t1"])
    own, other = [("t1", "death"), ("t2", "s2")][:: 1 if outcome == "t1" else -1]
    X[other[0]] = (X[other[0]] / unit).round(1)
    assert leaks(encode(X, OutcomeSpec(*own))) == set(other)


def test_a_status_that_only_some_events_have(rng, encode):
    due = rng.exponential(size=1500)
    X = pd.DataFrame({"time": np.minimum(due, 0.5), "event": due < 0.5, "x": rng.random(1500)})
    some = X["event"] & (rng.random(1500) < 0.5)
    early = X["event"] & (X["time"] < rng.uniform(0.05, 0.15, 1500))
    for flag in (some, early):
        with pytest.raises(ValueError, match="'s' all but gives away the event.* keep .* exclude"):
            encode(X.assign(s=flag))
        assert encode(X.assign(s=flag), keep="s").columns.loc["s", "use"] == "flag"
        assert leaks(encode(X.assign(hospital_death=flag))) == {"hospital_death"}
    assert leaks(encode(X.assign(s=some, t=X["time"] * 12))) == {"s", "t"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("follow_up", [(0, 300), (50, 300), (100, 100), (1e6, 1e6)])
def test_strong_predictors_are_used(encode, seed, follow_up):
    rng, n = np.random.default_rng(seed), 800
    deadly, score, stage = rng.random(n) < 0.1, rng.uniform(0, 100, n), rng.integers(4, size=n)
    X = pd.DataFrame({"deadly": deadly, "ticked": np.where(deadly, "x", None), "score": score})
    X = X.assign(stage=np.array(list("ABCD"))[stage], gappy=X["score"].where(rng.random(n) < 0.5))
    for risk in (2.5 * deadly, (50 - score) / 20, 1.3 * (stage - 1.5)):
        due, lost = 100 * rng.exponential(np.exp(-risk)), rng.uniform(*follow_up, n)
        assert leaks(encode(X.assign(time=np.minimum(due, lost), event=due < lost))) == set()


def test_a_predictor_that_cannot_be_told_from_the_time_is_refused(rng, encode):
    X = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(size=300), "event": 1})
    X["time"] = rng.exponential(np.exp(4 * X["x"]))
    with pytest.raises(ValueError, match="'x' all but gives away the time.* keep .* exclude"):
        encode(X)
    assert set(encode(X, keep="x").vocabulary["column"]) == {"x", "z"}


@pytest.mark.parametrize("form", [pd.DataFrame, sparse.csr_matrix])
def test_counts_are_screened_as_columns_are(rng, encode, form):
    y = cohort(rng, 500)[["time", "event"]]
    later = [np.round(y["time"] * 40), y["event"] & (rng.random(500) < 0.4), y["time"] < 0.02]
    X = np.column_stack([*later, rng.permutation(500) + 1000, rng.poisson(0.2, (500, 300))])
    encoder = encode(form(X), y=y, words="counts")
    assert leaks(encoder) == {0, 1, 2}
    assert encoder.vocabulary["word"].tolist() == list(range(4, 304))
    np.testing.assert_array_equal(encoder.read(form(X)).counts().toarray(), X[:, 4:])
    assert encode(form(X), y=y, words="counts", keep=[0]).vocabulary["word"][0] == 0


@pytest.mark.parametrize("cutoff", [np.inf, 0.3, 0.06])
def test_counts_that_grow_with_the_follow_up_are_refused(rng, encode, cutoff):
    y = cohort(rng, 800)[["time", "event"]]
    X = rng.poisson(np.minimum(y[["time"]], cutoff) / min(cutoff, 1) / 8, (800, 200))
    with pytest.raises(ValueError, match="followed longer have more words.*landmark"):
        encode(sparse.csr_matrix(X), y=y)
    assert len(encode(sparse.csr_matrix(X), y=y, keep=range(200)).vocabulary) == 200


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_changes_no_use_word_or_strength(encode, seed):
    rng = np.random.default_rng(seed)
    X = cohort(rng, 400).assign(
        income=rng.choice(10**6, 400, replace=False),
        sex=["Male", "male", "FEMALE", "Female"] * 100,
        dose=np.where(np.arange(400) < 390, rng.permutation(400), 0.5),
        note=notes(rng, 400),
    )
    X["time"] = np.ceil(X["time"] * 5)
    first = encode(X)
    for rows in (X[::-1], X.sort_values("income"), X.sort_values(["event", "time", "level"])):
        pd.testing.assert_frame_equal(encode(rows).columns, first.columns)
        pd.testing.assert_frame_equal(encode(rows).vocabulary, first.vocabulary)


def test_dates_as_day_numbers_and_the_age_at_exit_are_left_out(rng, encode):
    X = cohort(rng, 300).assign(seen=rng.integers(43_000, 45_000, 300), age=rng.normal(60, 9, 300))
    X["time"] = np.ceil(X["time"] * 10)
    left, aged = X["seen"] + X["time"] - 1, (X["age"] + X["time"] / 12).round(1)
    X = X.assign(left=left.where(rng.random(300) < 0.9), aged=aged, op_date=X["seen"] + 3)
    encoder = encode(X.assign(income=rng.integers(40, 50, 300) * 1000))
    assert leaks(encoder) == {"left", "aged"}
    assert leaks(encode(X.assign(back=-99 * X["time"]), exclude=["seen", "back"])) == leaks(encoder)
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
def test_nothing_legitimate_is_left_out_of_public_tables(data_dir, learn, name):
    encoder, _, outcomes = learn(pd.read_csv(data_dir / name / "data.csv.gz"))
    columns = encoder.columns
    assert outcomes.cluster is None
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

    X = pd.read_csv(data_dir / "r_survival/rotterdam.csv.gz")
    assert leaks(encode(X, OutcomeSpec("dtime", "death"))) == {"rtime", "recur"}
    assert leaks(encode(X, OutcomeSpec("rtime", "recur"))) == {"dtime", "death"}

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
    assert "comment" in leaks(encode(X, text="comment"))
    assert "comment: died" in set(encode(X, keep="comment").vocabulary["word"])


def test_names_and_repeated_identifiers_are_no_findings(rng, encode):
    X = cohort(rng, 300).assign(
        patient_id=np.arange(300) // 3,
        site_id=np.arange(300) % 12,
        Surname=rng.choice(["Smith", "Jones", "Patel"], 300),
        drug_name=rng.choice(["aspirin", "statin"], 300),
        BP=[f"{high}/{low}" for high, low in rng.integers([100, 60], [180, 100], (300, 2))],
    )
    with pytest.warns(UserWarning, match="'patient_id', the 300 rows belong to 100 subjects"):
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
