"""Checks of the fit, on out-of-fold weights."""

from pyro_survlda.estimator.fitted import Fitted


class Checks(Fitted):
    """Checks of the fit, on out-of-fold weights."""
