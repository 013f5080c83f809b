"""Measures of survival predictions, on plain arrays.

Every argument has one entry per subject and is matched by position. A higher risk means an
earlier event, and survival curves are frames of times x subjects.
"""

from pyro_survlda.metrics.bootstrap import bootstrap_interval
from pyro_survlda.metrics.brier import brier_score, integrated_brier_score
from pyro_survlda.metrics.calibration import calibration_slope
from pyro_survlda.metrics.concordance import (
    antolini_concordance,
    harrell_concordance,
    uno_concordance,
)
from pyro_survlda.metrics.evaluation import evaluate_predictions

__all__ = [
    "antolini_concordance",
    "bootstrap_interval",
    "brier_score",
    "calibration_slope",
    "evaluate_predictions",
    "harrell_concordance",
    "integrated_brier_score",
    "uno_concordance",
]
