"""The labelled facade: pandas in, pandas out."""

from pyro_survlda.estimator.survlda import SurvLDA

__all__ = ["SurvLDA"]
