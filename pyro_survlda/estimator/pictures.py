"""Plots and the report."""

from pyro_survlda.estimator.fitted import Fitted


class Pictures(Fitted):
    """Plots and the report."""
