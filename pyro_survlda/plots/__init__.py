"""Pictures of a fitted result. `SurvLDA`'s methods document them."""

from pyro_survlda.plots.coefficients import plot_coefficients
from pyro_survlda.plots.cohort import plot_calibration, plot_km
from pyro_survlda.plots.heatmap import plot_topics
from pyro_survlda.plots.replicated import plot_replicated_km
from pyro_survlda.plots.subjects import plot_subject, plot_survival
from pyro_survlda.plots.training import plot_history, plot_search
from pyro_survlda.plots.validation import plot_decision_curve, plot_replication

__all__ = [
    "plot_calibration",
    "plot_coefficients",
    "plot_decision_curve",
    "plot_history",
    "plot_km",
    "plot_replicated_km",
    "plot_replication",
    "plot_search",
    "plot_subject",
    "plot_survival",
    "plot_topics",
]
