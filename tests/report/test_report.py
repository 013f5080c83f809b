import base64
import html
import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse

from pyro_survlda import SurvLDA
from pyro_survlda.datasets import load_demo

QUICK = {"eta": 30, "penalty": 1, "n_steps": 20}
OUTCOME = {"duration_col": "time", "event_col": "event"}


def write(model, folder):
    model.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def lines(page):
    """What a reader sees: a line per heading, paragraph and table row."""
    body = " ".join(page.partition("<body>")[2].split())
    body = re.sub(r"</(h\d|p|tr|li|figcaption|summary)>", "\n", re.sub("</t[dh]>", " ", body))
    text = html.unescape(re.sub("<[^>]+>", "", body))
    return [" ".join(line.split()) for line in text.split("\n")]


def drawings(page):
    return [base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', page)]


@pytest.fixture(scope="module")
def cohort():
    data = load_demo()
    data["time"] += np.random.default_rng(0).uniform(size=len(data))
    ids = [f"MRN-{i}-X" for i in data.index]
    status = data["event"].map({0: "well", 1: "relapsed"})
    return data.assign(record=ids, site="A", status=status).set_axis(ids)


@pytest.fixture(scope="module")
def model(cohort):
    with pytest.warns(UserWarning, match="Left out"):
        return SurvLDA(3, adjust_for=["age"], strata=["menopause"], **QUICK).fit(cohort, **OUTCOME)


@pytest.fixture(scope="module")
def page(model, tmp_path_factory):
    return write(model, tmp_path_factory.mktemp("report"))


def test_states_the_figures_of_the_model(model, page):
    shown = lines(page)
    text = "\n".join(shown)
    assert "chance" not in shown[0] and f"{model.cv_concordance_:.3f}" in shown[0]
    assert "Subjects 686" in shown and "Events 299 (44%)" in shown
    cox = model.compare_with_cox().loc["penalised Cox"]
    assert "Penalised Cox regression {:.3f} {:.3f} to {:.3f}".format(*cox) in shown
    for name, topic in model.summary().iterrows():
        [start] = [i for i, line in enumerate(shown) if line.startswith(f"{name}: ")]
        assert ("earlier events" in shown[start]) == (topic["hr_lower"] > 1)
        assert ("later events" in shown[start]) == (topic["hr_upper"] < 1)
        ratio = "{hr:.2f} ({hr_lower:.2f} to {hr_upper:.2f})".format(**topic)
        assert "the reference" in shown[start] if topic["hr"] == 1 else ratio in shown[start + 1]
        assert ("Unstable" in shown[start + 1]) == (topic["stability"] < 0.7)
        assert f"{topic['stability']:.0%} of refits" in shown[start + 4]
    assert all(word in text for word in model.top_words(3)["word"])
    *_, age = re.findall(r"^age (\S+) \(", text, re.MULTILINE)
    assert float(age) == pytest.approx(model.adjustment_summary()["hr"].item(), abs=0.005)
    for name, p in model.check_proportional_hazards()["p"].items():
        assert f"{name} {'< 0.001' if p < 0.001 else format(p, '.3f')}" in shown


def test_names_the_columns_left_out_and_the_strongest_in_use(model, page):
    shown, columns = lines(page), model.columns_
    for name in "record", "site", "status":
        assert f"{name} {columns.loc[name, 'reason']}" in shown
    strength = columns.drop("status")["strength"]
    first = shown[shown.index("Column Concordance by itself") + 1]
    assert first == f"{strength.idxmax()} {strength.max():.3f}"


def test_is_self_contained_and_holds_no_individual(cohort, page):
    assert all(link.startswith("data:") for link in re.findall('(?:src|href)="([^"]*)', page))
    assert "<script" not in page and "url(" not in page
    images = drawings(page)
    assert [ElementTree.fromstring(image).tag[-3:] for image in images] == ["svg"] * 4
    assert "MRN-" not in page + "".join(images)
    text = "\n".join(lines(page))
    assert not any(f"{time:.2f}" in text for time in cohort["time"])


def test_is_repeatable_whatever_the_users_style_and_leaves_no_trace(model, page, tmp_path):
    figures = pyplot.get_fignums()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        settings = dict(matplotlib.rcParams)
        assert write(model, tmp_path) == page
        assert dict(matplotlib.rcParams) == settings
    assert pyplot.get_fignums() == figures
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_a_failure_keeps_the_earlier_report(model, tmp_path, monkeypatch):
    def interrupt(result):
        raise KeyboardInterrupt

    monkeypatch.setattr("pyro_survlda.results.checks.compare_with_cox", interrupt)
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        model.report(tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(ValueError, match="does not exist"):
        model.report(tmp_path / "absent" / "report.html")


def test_a_loaded_model_gives_the_same_verdict_and_says_what_is_missing(model, page, tmp_path):
    model.save(tmp_path / "model")
    loaded = write(SurvLDA.load(tmp_path / "model"), tmp_path)
    shown = lines(loaded)
    assert shown[0] == lines(page)[0] and "holds no subjects" in shown[2]
    assert len(drawings(loaded)) == 2 and "Penalised Cox regression" not in loaded


def test_noise_is_called_chance_and_a_wide_vocabulary_stays_small(tmp_path):
    random = np.random.default_rng(0)
    counts = sparse.random(300, 20_000, 0.004, "csr", random_state=random, data_rvs=np.ones)
    y = pd.DataFrame({"time": random.exponential(size=300), "event": random.random(300) < 0.7})
    page = write(SurvLDA(2, eta=30, penalty=1, n_steps=3).fit(counts, y), tmp_path)
    assert "no better than chance" in lines(page)[0]
    assert "earlier events" not in page and "later events" not in page
    assert "and 19,900 more" in page and len(page) < 400_000


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_events", [1, 6])
def test_a_tiny_cohort_claims_nothing_and_shows_no_small_group(n_events, tmp_path):
    data = pd.DataFrame({"time": range(9), "event": np.arange(9) < n_events})
    data["dose"] = np.linspace(0.1, 1, 9)
    page = write(SurvLDA(2, **QUICK).fit(data, **OUTCOME), tmp_path)
    shown = lines(page)
    assert "no better than chance" in shown[0] and "too few events" in shown[0]
    assert "Where it leads" not in page and "Table 1" not in page and len(drawings(page)) == 2
    assert not re.search(r"\b(nan|inf)\b", "\n".join(shown))


def test_has_a_papers_tables_with_the_details_folded_away(model, cohort, page):
    shown, table = lines(page), model.describe_topics(cohort)
    for label, row in table.iterrows():
        assert " ".join([label, row["all"], *row[:-1]]) in shown
    others = model.summary().query("topic != reference").index
    for name, row in model.hazard_ratio_table().loc[others].iterrows():
        crude, adjusted = (
            "{:.2f} ({:.2f} to {:.2f})".format(*row.filter(like=kind))
            for kind in ("crude", "adjusted")
        )
        assert f"{name} {row['n']} {row['n_events']} {crude} {adjusted}" in shown
    alone = model.compare_with_adjusters().loc["adjust_for alone"]
    assert "Cox regression on age alone {:.3f} {:.3f} to {:.3f}".format(*alone) in shown
    median = model.describe_follow_up(cohort)["median"].item()
    assert any(line.startswith(f"Follow-up median {median:,.0f} (") for line in shown)
    unfolded = re.sub(r"</summary>.*?</details>", "", page, flags=re.DOTALL)
    assert len(" ".join(lines(unfolded)).split()) < 750  # a few minutes' reading


@pytest.mark.filterwarnings("ignore:Fewer topics")
def test_many_topics_and_competing_events_stay_readable(tmp_path):
    data = load_demo()
    is_other = data["event"].eq(1) & (data.index % 3 == 0)
    data["event"] = data["event"].map({0: "well", 1: "relapse"}).mask(is_other, "death")
    model = SurvLDA(16, time_unit="days", **QUICK)
    page = write(model.fit(data, event_value="relapse", competing_value="death"), tmp_path)
    text, summary = "\n".join(lines(page)), model.summary()
    assert f"Competing events {is_other.sum()} ({is_other.mean():.0%}): death" in text
    assert "Aalen-Johansen curves of relapse" in text and "Kaplan-Meier curves" not in text
    death = model.summary(reference=summary["reference"].iloc[0], cause="death").iloc[-1]
    assert "of death: {hr:.2f} ({hr_lower:.2f} to {hr_upper:.2f})".format(**death) in text
    headers = [line.split()[2:] for line in lines(page) if line.startswith("Characteristic all")]
    assert sum(headers, []) == summary.index[summary["n_dominant"] >= 10].tolist()
    assert max(map(len, headers)) <= 5


def test_the_validation_page_states_its_figures_and_holds_no_individual(model, cohort, tmp_path):
    new = cohort.assign(time=cohort["time"] / 2)
    validation = model.validate(new, times=[500])
    page = write(validation, tmp_path)
    shown, metrics = lines(page), validation.metrics.set_index("metric").iloc[:, 1:]
    text = "\n".join(shown)
    assert "{:.3f} (95% interval {:.3f} to {:.3f})".format(*metrics.loc["concordance"]) in shown[0]
    for name in "observed_expected", "calibration_slope":
        assert "{:.2f} ({:.2f} to {:.2f})".format(*metrics.loc[name]) in text
    assert "Its risks are too low here" in text and "{:.3f} (".format(*metrics.loc["brier"]) in text
    top = validation.topics.iloc[-1]
    assert "{hr_upper:.2f}); in development {training_hr:.2f}".format(**top) in text
    assert len(drawings(page)) == 4 and "MRN-" not in page + "".join(drawings(page))
    assert not re.search(r"\b(nan|inf)\b", text)


def test_a_few_subjects_cannot_be_read_off_table_one_by_subtraction(model, cohort, tmp_path):
    new = cohort.assign(time=cohort["time"] / 2)
    leading = model.transform(new).idxmax(axis=1)
    new = new[(leading != "topic_1") | (leading.groupby(leading).cumcount() < 2)]
    shown = lines(write(model.validate(new), tmp_path))
    [sizes] = [line for line in shown if line.startswith("Subjects, n (%)")]
    everyone, *topics = map(int, re.findall(r"(\d+) \(", sizes))
    assert everyone == len(new) == sum(topics) and len(topics) == 2
