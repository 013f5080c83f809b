"""What moves one subject's risk."""

from pyro_survlda.estimator.fitted import Fitted


class Explanations(Fitted):
    """What moves one subject's risk."""
