"""What `SurvLDA.validate` returns."""

import os
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pandas as pd

from pyro_survlda.estimator.lazy import plots, reports
from pyro_survlda.results import checks
from pyro_survlda.results.study import cohort, table_one, table_two
from pyro_survlda.results.study.validation import Validated

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Model = TypeVar("_Model")


class Validation(Generic[_Model]):
    """A model's performance in another cohort. Intervals are 95%, and hold the model fixed.

    Attributes
    ----------
    metrics : the rows of `evaluate`, and `observed_expected` at each time.
    risks : by time, the cohort's `observed` risk with its `lower` and `upper` limit, and its mean
        `predicted` and `recalibrated` risk.
    decision_curve : by `time` and `threshold` of risk, the `share_treated` and the `net_benefit`
        of treating them, with its `lower` and `upper` limit; and that of `treat_all`.
    topics : a row per topic, with its `share` of subjects and its `hr` beside `training_share` and
        `training_hr`. Both ratios compare the same two typical subjects, and `p_difference` tests
        whether they differ. `finding_agreement` correlates the findings that set it apart.
    findings : the shares of subjects with each topic's top words, here and in training.
    case_mix : the share of subjects with each word, here and in training.
    recalibrated : the model with this cohort's baseline. It ranks subjects as before.
    """

    def __init__(self, found: Validated, recalibrated: _Model) -> None:
        self._found, self._result, self.recalibrated = found, found.result, recalibrated
        self.metrics, self.risks = found.metrics.copy(), found.risks.copy()
        self.decision_curve, self.topics = found.decision_curve.copy(), found.topics.copy()
        self.findings, self.case_mix = found.findings.copy(), found.case_mix.copy()

    def __repr__(self) -> str:
        counts = self._result.training.outcomes.event
        table = self.metrics.round(3).to_string(index=False, na_rep="")
        return f"Validation in {len(counts):,} subjects with {counts.sum():,} events\n{table}"

    def check_calibration(self, n_groups: int = 4) -> pd.DataFrame:
        """As `SurvLDA.check_calibration`, in this cohort."""
        return checks.check_calibration(self._result, n_groups, self._found.times)

    def describe_topics(self) -> pd.DataFrame:
        """Table 1 of this cohort."""
        return table_one.table_one(self._result, self._result.training, self._found.times)

    def describe_follow_up(self) -> pd.DataFrame:
        """As `SurvLDA.describe_follow_up`, in this cohort."""
        return cohort.follow_up(self._result, self._result.training)

    def describe_missing(self) -> pd.DataFrame:
        """As `SurvLDA.describe_missing`, in this cohort."""
        return cohort.missing(self._result.training)

    def hazard_ratio_table(self) -> pd.DataFrame:
        """Table 2 of this cohort: crude and adjusted Cox regressions on the leading topic."""
        return table_two.table_two(self._result, self._found.reference, 0.95)

    def plot_calibration(self, ax: "Axes | None" = None, *, n_groups: int = 4) -> "Axes":
        """`check_calibration` as observed against predicted, with a line per time."""
        return plots().plot_calibration(self._result, ax, n_groups, self._found.times)

    def plot_decision_curve(self, ax: "Axes | None" = None, *, time: float | None = None) -> "Axes":
        """The net benefit at one of the times; by default the last that has one."""
        return plots().plot_decision_curve(self._found, ax, time)

    def plot_km(self, ax: "Axes | None" = None, *, topics: Any = None) -> "Axes":
        """As `SurvLDA.plot_km`, in this cohort."""
        return plots().plot_km(self._result, ax, topics)

    def plot_replication(self, ax: "Axes | None" = None) -> "Axes":
        """Each topic's hazard ratio and share of subjects, beside those of training."""
        return plots().plot_replication(self._found, ax)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page, atomically. It holds no individual's row or id."""
        reports().write_validation_report(self._found, path)
