import numpy as np
import pandas as pd
import pytest

from pyro_survlda import SurvLDA
from pyro_survlda.cli.flags import with_flags
from pyro_survlda.errors import InputError, Option


def test_results_equal_the_librarys(fitted, patients):
    model = SurvLDA(2, eta=10, penalty=1, n_steps=5).fit(patients.drop(columns="id"))
    subjects = pd.read_csv(fitted.folder / "subjects.csv", dtype={"id": str})
    assert subjects["id"].tolist() == patients["id"].tolist()
    np.testing.assert_allclose(subjects["risk"], model.oof_risk_, atol=1e-6)
    np.testing.assert_allclose(subjects[["topic_0", "topic_1"]], model.oof_weights_, atol=1e-6)
    topics = pd.read_csv(fitted.folder / "topics.csv", index_col="topic")
    np.testing.assert_allclose(topics["coef"], model.summary()["coef"], atol=1e-6)
    expected = {
        "n_subjects": 120,
        "n_events": patients["event"].sum(),
        "n_words": model.topic_words_.shape[1],
        "n_topics": 2,
        "eta": 10,
        "cv_concordance": pytest.approx(model.cv_concordance_),
        "left_out": {"id": "the identifier"},
    }
    assert {key: fitted.summary[key] for key in expected} == expected


def test_the_order_of_columns_changes_nothing(fit, fitted, patients):
    reordered = fit(patients.iloc[:, ::-1], "--id", "id")
    for name in ("subjects.csv", "topics.csv"):
        assert (reordered.folder / name).read_bytes() == (fitted.folder / name).read_bytes()


def test_it_says_what_it_understood(fit, patients):
    noise = pd.DataFrame(np.random.default_rng(0).integers(2, size=(120, 400))).add_prefix("gene")
    table = patients.assign(dead=patients["event"], ward="A", time=patients["time"].shift())
    done = fit(pd.concat([table, noise], axis=1))
    assert done.summary["n_subjects"] == 119
    assert "Warning: Left out 1 of 120 rows" in done.err
    assert done.err.count("Left out 1 of") == 1 and ".py" not in done.err
    for phrase in ("119 subjects", "flag (400)", "ward: constant", "--exclude"):
        assert phrase in done.out
    assert "--keep" in done.summary["left_out"]["dead"]
    assert len(done.out.splitlines()) < 50


def test_flags_reach_the_estimator(fit, patients):
    rng = np.random.default_rng(0)
    table = patients.assign(
        note=[" ".join(rng.choice(["cough", "fever", "rash", "pain"], 3)) for _ in range(120)],
        **{name: rng.integers(1, 4, 120) for name in ("site", "ward", "lab", "grade", "w", "junk")},
        since=patients["time"] * rng.uniform(0, 0.5, 120),
        event=patients["event"].map({1: "Dead", 0: "Alive"}),
    )
    flags = (
        "--event-value dead --entry since --weights w --exclude junk --text note "
        "--categorical grade --bins sodium=135,145 --strata site --adjust-for age "
        "--prevalence-by ward --content-by lab --topic-model sage --survival weibull --alpha 0.5 "
        "--selection fewest --seed 7 --topics 2,3 --jobs 1 --device cpu --guide deep"
    )
    done = fit(table, *flags.split(), "--seed-word", "low salt", "sodium < 135")
    expected = {"n_topics": [2, 3], "topics": "sage", "survival": "weibull", "guide": "deep"}
    expected |= {"alpha": 0.5, "selection": "fewest", "random_state": 7}
    assert {name: done.model.get_params()[name] for name in expected} == expected
    assert "low salt" in done.model.summary().index
    uses = {"since": "outcome", "w": "outcome", "note": "text", "grade": "categorical"}
    uses |= {"site": "strata", "age": "adjust_for", "ward": "prevalence_by", "lab": "content_by"}
    assert uses.items() <= done.summary["used"].items()
    assert done.summary["left_out"]["junk"] == "in --exclude"
    assert list(done.summary["adjustments"]) == ["age"]


def test_two_times_a_cluster_and_a_kept_column(fit, cli, saved, patients):
    dead = patients["event"] == 1
    table = patients.assign(time=patients["time"].where(dead), seen=patients["time"].mask(dead))
    assert fit(table).refuses("100% of the censored", "--time")
    times = "--time", "time", "--time", "seen"
    twice = saved(pd.concat([table.assign(copy=dead)] * 2))
    assert fit(twice, *times, "--id", "id").refuses("more than one row", "--cluster")
    done = fit(twice, *times, "--id", "id", "--cluster", "id", "--keep", "copy")
    assert {"id": "cluster", "seen": "outcome", "copy": "flag"}.items() <= done.summary[
        "used"
    ].items()
    assert (done.summary["n_subjects"], done.summary["censored_values"], done.err) == (
        240,
        ["0"],
        "",
    )
    assert len(cli("predict", done.folder, twice).table) == 240


def test_counts(fit, patients):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(1, (120, 3)), columns=list("abc"))
    table = pd.concat([patients[["id", "time", "event"]], counts], axis=1)
    assert fit(table, "--counts", "--id", "id").model.topic_words_.columns.tolist() == list("abc")
    assert fit(table.assign(a=-1), "--counts").refuses("'a'", "without --counts")


def test_time_from_dates(fit, patients):
    months = np.arange(120) % 9 + 3
    table = patients.assign(seen="01/02/2020", left=[f"01/{m:02}/2020" for m in months])
    dates = table.drop(columns="time"), "--start", "seen", "--end", "left"
    assert fit(*dates).refuses("Say which with --day-first/--month-first.")
    done = fit(*dates, "--month-first")
    assert pd.read_csv(done.folder / "subjects.csv")["time"].tolist() == list(months - 2)
    assert {"seen", "left"} <= done.summary["left_out"].keys()


@pytest.mark.parametrize(
    ("cells", "flags", "phrases"),
    [
        ({"event": [1, 2] * 60}, "", ["'1', '2'", "with --event-value"]),
        ({"event": ["Dead", "Alive"] * 60}, "--event-value died", ["--event-value died never"]),
        ({"event": 0}, "", ["no events", "--event-value"]),
        ({"time": [5, -1] + [5] * 118}, "", ["negative", "rows 2 (-1)"]),
        ({"since": 1e6}, "--entry since", ["'since' is not before 'time'"]),
        ({"id": ["a", "b"] * 60}, "--id id", ["more than one row"]),
        (
            {"age": ["old", "young"] * 20 + [*range(80)]},
            "",
            ["--categorical", "--exclude"],
        ),
        (
            {"event": [1] * 3 + [0] * 117},
            "--topics auto",
            ["5 events", "--topics, --eta and --pen"],
        ),
        ({}, "--time tiem", ["--time: ", "Did you mean 'time'?"]),
        ({}, "--exclude sodum", ["--exclude: ", "Did you mean 'sodium'?"]),
        ({}, "--event time", ["--event: column 'time'"]),
        ({}, "--feature age --exclude age", ["both --feature and --exclude"]),
        ({}, "--strata sex --adjust-for sex", ["both --strata and --adjust-for"]),
        ({}, "--id id --feature id", ["'id' is the identifier"]),
        ({}, "--topics 1", ["--topics must be"]),
        ({}, "--topics many", ["--topics", "whole number"]),
        ({}, "--topic-model lad", ["--topic-model must be one of"]),
        ({}, "--bins age=70,50", ["--bins for 'age'"]),
        ({}, "--bins age", ["sodium=135,145"]),
        ({}, "--seed -1", ["--seed must be"]),
        ({}, "--device abacus", ["--device abacus is", "--device cpu"]),
        ({}, "--start age", ["both --start and --end"]),
        ({}, "--cutoff 5", ["--cutoff needs --log"]),
        ({}, "--sheet two", ["not a workbook"]),
    ],
)
def test_bad_input_is_refused_in_terms_of_flags(fit, patients, cells, flags, phrases):
    done = fit(patients.assign(**cells), *flags.split())
    assert done.refuses(*phrases)
    assert not list(done.folder.iterdir())


def test_options_become_flags_and_other_words_stay():
    options = ["n_topics", "day_first", "optimizer"]
    parts = [*map(Option, options), Option("words", "counts"), Option("device", "cpu")]
    error = InputError("'eta' in text:", *(part for option in parts for part in (" ", option)))
    flags = "--topics --day-first/--month-first optimizer --counts --device cpu"
    assert with_flags(error) == f"'eta' in text: {flags}"


def test_hostile_names_and_cells_stay_text(fit, cli, saved, patients):
    ids = ["=1+1", "@SUM(A1)", "-2+3", "-4", *patients["id"][4:]]
    names = {
        "id": "=id",
        "sex": "+sex",
        "stage": "-stage",
        "age": "@age\x1b[2J",
        "sodium": "=Na\x9b",
    }
    path = saved(patients.assign(id=ids).rename(columns=names))
    done = fit(path, "--id", "=id")
    assert "@age\\x1b[2J" in done.out
    assert not {"\x1b", "\x9b"} & set(done.out + done.err)
    for table in pd.read_csv(done.folder / "subjects.csv"), cli("predict", done.folder, path).table:
        assert table["'=id"][:4].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", "-4"]
        assert table["risk"].min() < 0
    assert not pd.read_csv(done.folder / "topics.csv")["top_words"].str.match("[-=+@]").any()


@pytest.mark.parametrize(
    ("file", "flags", "counts", "leaks"),
    [
        (
            "raw_cbioportal/data_clinical_patient.txt",
            "--time OS_MONTHS --event OS_STATUS --id PATIENT_ID",
            (1981, 1144),
            "VITAL_STATUS",
        ),
        (
            "raw_dates/jasa.csv",
            "--start accept.dt --end fu.date --event fustat",
            (103, 75),
            "futime tx.date wait.time transplant mismatch hla.a2 mscore reject",
        ),
        (
            "raw_r_write_table/aml_prognosis_updated.tsv",
            "--time os --event os_status",
            (2113, 1408),
            "",
        ),
        (
            "raw_xlsx/TCGA-CDR-SupplementalTableS1.xlsx",
            "--time OS.time --event OS",
            (11094, 3592),
            "vital_status last_contact_days_to death_days_to cause_of_death DSS DFI PFI PFI.time",
        ),
        ("support_raw/support2.csv.gz", "--time d.time --event death", (9105, 6201), "hospdead"),
    ],
)
def test_raw_files_fit_as_they_are(fit, data_dir, file, flags, counts, leaks):
    summary = fit(data_dir / file, *flags.split()).summary
    assert (summary["n_subjects"], summary["n_events"]) == counts
    assert set(leaks.split()) <= summary["left_out"].keys()


def test_a_date_as_the_time_points_to_start_and_end(cli, saved, patients, tmp_path):
    dated = saved(patients.assign(seen="25.03.2019"))
    done = cli("fit", dated, "--time", "seen", "--event", "event", "--out", tmp_path / "out")
    assert done.refuses("'seen' holds dates", "--start and --end")


def test_the_values_that_count_as_censored_are_shown(cli, saved, patients, tmp_path):
    status = ["Dead"] * 80 + ["Alive"] * 33 + ["Deceased"] * 6 + [None]
    outcome = ["--time", "time", "--event", "event", "--event-value", "Dead"]
    quick = ["--topics", 2, "--eta", 10, "--penalty", 1, "--steps", 5]
    done = cli("fit", saved(patients.assign(event=status)), *outcome, *quick, "--out", tmp_path)
    assert "Counted as censored: Alive (33), Deceased (6)\n" in done.out
