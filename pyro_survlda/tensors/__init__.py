"""What one model call takes: a cohort, its guide features and its risk sets."""

from pyro_survlda.tensors.cohort import Cohort
from pyro_survlda.tensors.features import Features
from pyro_survlda.tensors.follow_up import FollowUp
from pyro_survlda.tensors.layout import Layout, Sites
from pyro_survlda.tensors.word_columns import WordColumns

__all__ = ["Cohort", "Features", "FollowUp", "Layout", "Sites", "WordColumns"]
