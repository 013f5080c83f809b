import matplotlib
import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import sparse

from pyro_survlda import SurvLDA, simulate
from pyro_survlda.datasets import load_demo

QUICK = {"eta": 30, "penalty": 1, "n_steps": 10}
OUTCOME = {"duration_col": "time", "event_col": "event"}
PLOTS = ["topics", "coefficients", "km", "calibration", "survival", "subject", "search", "history"]


def draw(model, plot, data, **options):
    rows = {"survival": [data.iloc[:3]], "subject": [data.iloc[0]]}.get(plot, [])
    return getattr(model, f"plot_{plot}")(*rows, **options)


def texts(labels):
    return [text.get_text() for text in labels]


@pytest.mark.parametrize("plot", PLOTS)
def test_draws_on_the_given_axes_and_nowhere_else(fitted, cohort, plot):
    figure, (ax, neighbour) = pyplot.subplots(1, 2, figsize=(9, 5))
    settings, place = dict(matplotlib.rcParams), ax.get_position().bounds
    assert draw(fitted, plot, cohort, ax=ax) is ax
    assert ax.has_data() and not neighbour.has_data()
    assert figure.axes == [ax, neighbour] and pyplot.get_fignums() == [figure.number]
    assert ax.get_position().bounds == place and tuple(figure.get_size_inches()) == (9, 5)
    assert dict(matplotlib.rcParams) == settings


def test_heatmap_is_a_findings_share_in_the_topic_less_that_in_the_rest(fitted):
    ax, summary = fitted.plot_topics(), fitted.summary()
    [image], words = ax.images, texts(ax.get_yticklabels())
    top = fitted.top_words(len(fitted.vocabulary_))
    gaps = top.assign(gap=top["prevalence"] - top["prevalence_rest"])
    gaps = gaps.pivot(index="word", columns="topic", values="gap").loc[words, summary.index]
    np.testing.assert_allclose(image.get_array(), gaps, atol=1e-6)
    assert image.norm(0) == 0.5
    shown = fitted.vocabulary_.assign(shown=lambda table: table["word"].isin(words))
    for _, column in shown.groupby("column"):
        is_implied = (len(column) == 2) & (column["frequency"].rank(method="first") == 2)
        assert (column["shown"] != is_implied).all()
    for text, topic in zip(texts(ax.get_xticklabels()), summary.itertuples(), strict=True):
        name, ratio, _, stability = text.split("\n")
        assert name == topic.Index and stability == f"stability {topic.stability:.0%}"
        assert float(ratio.removeprefix("HR ")) == pytest.approx(topic.hr, rel=0.02)


def test_a_word_that_is_tied_to_no_topic_is_white_in_a_bag():
    counts = simulate(1500, 3, length=200, random_state=0).data
    counts["everywhere"] = np.random.default_rng(0).poisson(20, len(counts))
    ax = SurvLDA(3, words="counts", eta=1).fit(counts).plot_topics(max_words=1000)
    [image], words = ax.images, texts(ax.get_yticklabels())
    depth = abs(image.norm(image.get_array()) - 0.5)
    assert depth[words.index("everywhere")].max() < 0.1 < 0.4 < depth.max()


def test_heatmap_fills_the_dots_of_stable_top_words(fitted):
    ax, topics = fitted.plot_topics(), fitted.summary().index
    words = texts(ax.get_yticklabels())
    top = fitted.top_words().query("relative_frequency > 1 and word in @words")
    for line, rows in zip(ax.lines, ["stability >= 0.7", "stability < 0.7"], strict=True):
        marked = {(topics[round(x)], words[int(y)]) for x, y in line.get_xydata()}
        assert marked == set(top.query(rows)[["topic", "word"]].itertuples(index=False))


def test_forest_plot_shows_the_summary(fitted):
    ax, summary = fitted.plot_coefficients(prob=0.8), fitted.summary(0.8)
    ends = [bar.get_segments()[0][:, 0] for bar in ax.collections]
    np.testing.assert_allclose(ends, summary[["hr_lower", "hr_upper"]])
    np.testing.assert_allclose([line.get_xdata()[0] for line in ax.lines[1:]], summary["hr"])
    assert f"against {summary['reference'].iloc[0]} (80%" in ax.get_xlabel()


@pytest.mark.filterwarnings("ignore:It looks like your weights")
def test_km_equals_lifelines_with_entry_and_weights(fitted, cohort):
    ax, groups = fitted.plot_km(), cohort.groupby(fitted.oof_weights_.idxmax(axis=1))
    table = np.reshape(texts(ax.texts)[1:], (len(groups), -1))
    for line, row, (topic, group) in zip(ax.lines, table, groups, strict=True):
        reference = KaplanMeierFitter().fit(
            group["time"], group["event"], entry=group["entry"], weights=group["weight"]
        )
        np.testing.assert_allclose(line.get_ydata(), reference.predict(line.get_xdata()), 1e-5)
        at_risk = [((group["entry"] < t) & (t <= group["time"])).sum() for t in ax.get_xticks()]
        at_risk[0] = (group["entry"] == 0).sum()
        assert list(row) == [topic, *map(str, at_risk)]


def test_calibration_shows_the_check(fitted):
    ax = fitted.plot_calibration(n_groups=3, times=[500, 1000])
    check = fitted.check_calibration(3, [500, 1000])
    assert texts(ax.get_legend().get_texts()) == ["500", "1,000"]
    for line, (_, rows) in zip(ax.lines[1:], check.groupby("time"), strict=True):
        np.testing.assert_allclose(line.get_xydata(), rows[["predicted", "observed"]])


def test_curves_belong_to_the_subjects_that_the_legend_names(fitted, cohort):
    ax = fitted.plot_survival(cohort.iloc[:4], times=[900, 100, 400])
    curves = fitted.predict_survival_function(cohort.iloc[:4], [100, 400, 900])
    for line, name in zip(ax.lines, texts(ax.get_legend().get_texts()), strict=True):
        np.testing.assert_allclose(line.get_ydata(), curves[name], 1e-5)
    assert len(ax.lines) == len(ax.collections) == 4


def test_a_large_cohort_is_thinned_and_says_so(fitted, cohort):
    ax = fitted.plot_survival(cohort.set_axis(["same"] * len(cohort)))
    assert len(ax.lines) == 100 and "100 of 686 subjects" in ax.get_title("left")


def test_one_subject_as_a_series_or_a_frame(fitted, cohort):
    frame = cohort.iloc[[7]]
    for row in frame, cohort.iloc[7]:
        ax = fitted.plot_subject(row)
        curve = fitted.predict_survival_function(frame)["p7"]
        np.testing.assert_allclose(ax.lines[0].get_ydata(), [1, *curve])
        bars = [bar.get_width() for bar in ax.child_axes[0].patches]
        np.testing.assert_allclose(bars, fitted.transform(frame).iloc[0])
        assert "p7" in ax.get_title("left")


@pytest.mark.parametrize("metric", ["concordance", "word_gain"])
def test_search_shows_every_setting_once_and_rings_the_choice(fitted, metric):
    *lines, ring = fitted.plot_search(metric=metric).lines
    results = fitted.cv_results_
    assert sorted(y for line in lines for y in line.get_ydata()) == sorted(results[metric])
    assert list(ring.get_ydata()) == list(results.loc[results["chosen"], metric])


def test_history_has_a_line_per_term(fitted):
    ax, history = fitted.plot_history(), fitted.history_
    assert texts(ax.get_legend().get_texts()) == list(history)
    smooth = np.convolve(history["penalty"], [0.25, 0.5, 0.25], "valid")
    line = ax.lines[1 + list(history).index("penalty")]
    np.testing.assert_allclose(line.get_ydata(), (smooth - smooth[0]) / 686, atol=1e-9)


def test_bad_arguments_are_named(fitted, cohort):
    with pytest.raises(ValueError, match="one row; got 2"):
        fitted.plot_subject(cohort.iloc[:2])
    with pytest.raises(ValueError, match="no rows"):
        fitted.plot_survival(cohort.iloc[:0])
    with pytest.raises(ValueError, match="max_words"):
        fitted.plot_topics(max_words=0)
    with pytest.raises(ValueError, match="metric must be one of"):
        fitted.plot_search(metric="auc")
    assert not pyplot.get_fignums()
    with pytest.raises(ValueError, match="one matplotlib Axes"):
        fitted.plot_km(ax=pyplot.subplots(2)[1])


def test_a_loaded_model_draws_all_that_needs_no_subjects(fitted, cohort, tmp_path):
    fitted.save(tmp_path / "model")
    loaded = SurvLDA.load(tmp_path / "model")
    for plot in PLOTS:
        if plot in ("km", "calibration"):
            with pytest.raises(ValueError, match="training subjects"):
                draw(loaded, plot, cohort)
        else:
            assert draw(loaded, plot, cohort).has_data()


@pytest.mark.filterwarnings("ignore:Glyph", "error:constrained_layout")
def test_awkward_names_stay_text_and_inside_the_figure():
    names = {"age": r"$\bad{$ age", "tumor_grade": "腫瘍\x00\n", "positive_nodes": "W" * 500}
    data = load_demo().rename(columns=names, index={0: "_$^$"})
    model = SurvLDA(3, **QUICK).fit(data, **OUTCOME)
    model.rename_topics(["_hidden", r"$\frac{$", "Очень длинное название " * 20])
    for plot in "topics", "coefficients", "km", "survival", "subject":
        figure = draw(model, plot, data).figure
        figure.canvas.draw()  # parsing any of these as mathematics would raise
        drawn, page = figure.get_tightbbox(), figure.bbox_inches
        assert page.contains(*drawn.min) and page.contains(*drawn.max), plot
        shown = "\n".join(texts(figure.findobj(Text)))
        assert all(n in shown for n in (["_$^$"] if plot == "survival" else ["_hidden", "$\\frac"]))
    heatmap = model.plot_topics()
    heatmap.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in heatmap.get_xticklabels()]
    assert boxes[0].x1 < boxes[1].x0 and boxes[1].x1 < boxes[2].x0
    assert texts(model.plot_km().get_legend().get_texts())[0] == "_hidden"


def test_sparse_counts_with_thousands_of_words():
    random = np.random.default_rng(0)
    counts = sparse.csr_matrix(random.poisson(0.02, (200, 2000)))
    y = pd.DataFrame({"time": random.exponential(size=200), "event": random.random(200) < 0.7})
    model = SurvLDA(8, **QUICK).fit(counts, y)
    ax = model.plot_topics()
    assert ax.images[0].get_array().shape == (56, 8) and "56 of 2,000" in ax.get_xlabel()
    firsts = model.top_words(1)["word"].astype(str)
    assert set(firsts) <= set(texts(ax.get_yticklabels()))
    assert len(model.plot_survival(counts[:9]).lines) == 9
    assert len(model.plot_subject(counts[3]).child_axes[0].patches) == 7


@pytest.mark.parametrize("survival", ["weibull", "lognormal", "loglogistic", "deepsurv", "deephit"])
def test_every_survival_model(survival, tmp_path):
    data = load_demo().iloc[::3]
    model = SurvLDA(2, survival=survival, **QUICK).fit(data, **OUTCOME)
    for plot in "coefficients", "subject":
        assert all(np.isfinite(line.get_xydata()).all() for line in draw(model, plot, data).lines)
    model.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 4


def test_one_subject_may_be_a_series_or_a_dict(fitted, cohort):
    row, risk = cohort.iloc[4], fitted.predict(cohort.iloc[[4]])
    for one in (row, row.to_dict()):
        np.testing.assert_allclose(fitted.predict(one), risk)
        np.testing.assert_allclose(fitted.explain(one)["contribution"].sum(), 2 * risk, atol=1e-5)
        assert fitted.plot_subject(one).has_data()
    with pytest.raises(ValueError, match="subject's values"):
        fitted.plot_subject(4)
