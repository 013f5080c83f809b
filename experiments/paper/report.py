"""Writing the benchmark's tables and figures."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments import boosting
from experiments.data import Dataset
from experiments.markdown import markdown
from experiments.paper import tables
from experiments.paper.methods import BASELINES, OURS, ROW_CAP, fit_survlda
from experiments.paper.plan import DESIGN
from experiments.paper.registry import REGISTRY
from experiments.paper.trial import BOOTSTRAP_DRAWS
from pyro_survlda.atomic import atomic_path

_MEASURES = {
    "harrell": "Harrell's concordance",
    "antolini": "Antolini's concordance",
    "integrated_brier": "Integrated Brier score",
    "seconds": "CPU seconds",
}
_NOTES = {
    "harrell": "Means over 80/20 splits stratified on the event. `tables` covers the seven real "
    "tables, and `mean` all real cohorts.",
    "antolini": "Tied predictions score 0.",
    "integrated_brier": "From the 10% to the 90% point of test follow-up. Lower is better.",
    "seconds": "One thread: features, tuning, the final fit and prediction.",
}
_STAND_INS = {
    "icu": "`icu` stands in for the paper's MIMIC cohort, which needs a licence.",
    REGISTRY: f"`{REGISTRY}` (62,644 x 49, one split) stands in for UNOS, which needs a licence.",
}


def write_report(results: pd.DataFrame, folder: Path) -> None:
    """Write `README.md`, the CSV files behind it and the interval plot."""
    folder.mkdir(parents=True, exist_ok=True)
    support, differences = tables.support(results), tables.differences(results)
    topics, pairings = tables.topics(results), tables.pairings(results)
    files = {
        "trials": results.drop(columns=["top_words", "current"], errors="ignore"),
        "support": support,
        "differences": differences,
        "topics": topics,
        "pairings": pairings.reset_index(),
    }
    for name, table in files.items():
        if not table.empty:
            _write(folder / f"{name}.csv", table.to_csv(index=False, float_format="%.4f"))

    parts = ["# Benchmark results", _preamble(results)]
    if not support.empty:
        _save(_interval_plot(support), folder / "support_intervals.png")
        parts += _section(
            "The authors' SUPPORT splits",
            f"Antolini's concordance, with 95% intervals from {BOOTSTRAP_DRAWS} bootstrap samples. "
            "Published figures are those of Li et al. (arXiv 2007.07796).",
            _with_intervals(support, "antolini"),
        )
        parts.append("![Concordance with intervals](support_intervals.png)")
    for measure, title in _MEASURES.items():
        digits = 1 if measure == "seconds" else 3
        parts += _section(title, _NOTES[measure], tables.means(results, measure), digits)
        parts += _section(
            f"{title}: SurvLDA minus each method",
            "Paired by split, with 95% intervals corrected for the overlap of the splits.",
            _with_intervals(differences[differences["measure"] == measure], "difference"),
        )
    parts += _section(
        "Topics",
        "Coherence is the mean NPMI of a topic's ten top words in the training rows. Word gain is "
        "nats per token over the training frequencies, predicting half of a test document from "
        "the other half. Stability is the share of top words that two of three seeds have in "
        "common on the first split. Each method makes its own words from tables and text.",
        topics.set_index(["data", "method"]),
    )
    parts += _section(
        "Topic and survival pairings",
        "Means over the tables. `difference` (in Harrell's concordance) and `time_ratio` are "
        "against the default, `lda+cox`, on the same splits. Compare rows by those, since "
        "they have different numbers of `splits`.",
        pairings,
    )
    _write(folder / "README.md", "\n\n".join(parts) + "\n")


def write_heatmap(dataset: Dataset, folder: Path) -> None:
    """Draw three topics of a whole cohort, as the paper does for its cancer cohort."""
    axes = fit_survlda(dataset, n_topics=3).plot_topics()
    _save(axes.figure, folder / f"{dataset.name}_topics.png")


def _preamble(results: pd.DataFrame) -> str:
    lines = ["Written by `python -m experiments.paper`; `trials.csv` has every fit.", DESIGN]
    lines += [note for name, note in _STAND_INS.items() if name in set(results["data"])]
    capped = {name: method.label for name, method in BASELINES.items() if method.max_rows}
    if (results["method"].isin(capped) & (results["training_rows"] == ROW_CAP)).any():
        names = "; ".join(capped.values())
        lines.append(f"These train on a sample of at most {ROW_CAP:,} rows: {names}.")
    if "tcga_reports" in set(results["data"]):
        lines.append("On text the forest is too slow to tune, and has leaves of 15.")
    if "xgboost" in set(results["method"]):
        lines.append(boosting.DESCRIPTION)
    if outdated := (~results["current"]).sum():
        lines.append(f"{outdated} of {len(results)} fits predate the present source or data.")
    return "\n".join(lines)


def _with_intervals(long: pd.DataFrame, value: str) -> pd.DataFrame:
    if long.empty:
        return long
    cells = [
        f"{estimate:z.3f}" + ("" if pd.isna(lower) else f" ({lower:z.3f}, {upper:z.3f})")
        for estimate, lower, upper in long[[value, "lower", "upper"]].to_numpy()
    ]
    return long.assign(cell=cells).pivot_table("cell", "method", "data", "first", sort=False)


def _section(title: str, note: str, table: pd.DataFrame, digits: int = 3) -> list[str]:
    if table.empty:
        return []
    return [f"## {title}", note, markdown(table.reset_index(), digits).rstrip()]


def _interval_plot(support: pd.DataFrame) -> Figure:
    measured = support.dropna(subset="lower")
    methods = list(measured["method"].unique())
    cohorts = measured.groupby("data")
    figure = Figure((2 + 2.2 * len(cohorts), 1.5 + 0.3 * len(methods)), layout="constrained")
    panels = figure.subplots(1, len(cohorts), sharey=True, squeeze=False)[0]
    ours = {method.label for method in OURS.values()}
    for axes, (name, rows) in zip(panels, cohorts, strict=True):
        places = [methods.index(method) for method in rows["method"]]
        colours = ["#D55E00" if method in ours else "#0072B2" for method in rows["method"]]
        axes.hlines(places, rows["lower"], rows["upper"], colours)
        axes.scatter(rows["antolini"], places, c=colours, zorder=3)
        reference = axes.axvline(tables.published().loc["LDA-Cox", name], color="grey", ls="--")
        axes.set(title=name, xlabel="Antolini's concordance")
    panels[0].set_yticks(range(len(methods)), methods)
    panels[0].set_ylim(len(methods) - 0.5, -0.5)
    figure.legend([reference], ["Published LDA-Cox"], loc="outside lower center", frameon=False)
    return figure


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=120, bbox_inches="tight")
