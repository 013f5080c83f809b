"""Classical LDA."""

from pyro_survlda.distributions import MixtureWords
from pyro_survlda.topics.base import TopicModel


class Mixture(TopicModel):
    """Words from `Wᵀ softmax(H)`. With Cox, the survLDA of Dawson and Kendziorski (2012)."""

    words = MixtureWords
