"""Plots and the report. Matplotlib and Jinja load only when one of these is called."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyro_survlda.estimator.fitted import Fitted
from pyro_survlda.estimator.options import whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Pictures(Fitted):
    """Each plot draws on `ax`, or on a new figure of a fitting size, and returns the axes."""

    def plot_topics(self, ax: "Axes | None" = None, *, max_words: int | None = None) -> "Axes":
        """The heatmap: each word's log frequency in each topic, relative to the whole cohort.

        Topics rise in risk from left to right. Dots mark each topic's top ten words, and are
        filled where the word comes back in at least 70% of refits.

        Parameters
        ----------
        max_words : the most rows. By default all words are shown if there are at most 80;
            otherwise the topics take turns to pick their most telling ones.
        """
        if max_words is not None:
            max_words = whole_number("max_words", max_words, 1)
        return _plots().plot_topics(self, ax, max_words)

    def plot_coefficients(self, ax: "Axes | None" = None, *, prob: float = 0.95) -> "Axes":
        """A forest plot of `summary`. Grey intervals include 0; hollow marks are unstable."""
        return _plots().plot_coefficients(self, ax, prob)

    def plot_km(self, ax: "Axes | None" = None) -> "Axes":
        """Kaplan-Meier curves of the training subjects, by their largest out-of-fold topic.

        The curves honour entry times and weights, and pool the strata. The numbers at risk count
        subjects, whatever their weights. A loaded model holds no subjects, and refuses.
        """
        return _plots().plot_km(self, ax)

    def plot_calibration(
        self, ax: "Axes | None" = None, *, n_groups: int = 4, times: Any = None
    ) -> "Axes":
        """`check_calibration` as observed against predicted survival, with a line per time."""
        return _plots().plot_calibration(self, ax, n_groups, times)

    def plot_survival(
        self, X: Any, ax: "Axes | None" = None, *, times: Any = None, prob: float = 0.95
    ) -> "Axes":
        """Predicted curves: with bands for up to 4 subjects, named for up to 8, else by risk.

        Of more than 100 subjects, 100 are drawn, evenly spaced from the lowest risk to the highest.
        """
        return _plots().plot_survival(self, X, ax, times, prob)

    def plot_subject(
        self, row: Any, ax: "Axes | None" = None, *, times: Any = None, prob: float = 0.95
    ) -> "Axes":
        """One subject's curve with its band, and topic mix. `row` is a series or one row of `X`."""
        return _plots().plot_subject(self, row, ax, times, prob)

    def plot_search(self, ax: "Axes | None" = None, *, metric: str = "concordance") -> "Axes":
        """`cv_results_`: "concordance", "word_gain" or "log_likelihood" for each setting tried."""
        return _plots().plot_search(self, ax, metric)

    def plot_history(self, ax: "Axes | None" = None) -> "Axes":
        """`history_`: how the loss and each of its terms moved in training."""
        return _plots().plot_history(self, ax)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page for a clinician, atomically.

        It holds no individual's row or id. A loaded model's report leaves out the parts that need
        the training subjects, and says so.
        """
        import_module("pyro_survlda.report").write_report(self, path)


def _plots() -> Any:
    return import_module("pyro_survlda.plots")
