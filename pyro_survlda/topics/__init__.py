"""Topic models: how topic weights arise, and how they give words."""

from pyro_survlda.topics.base import TopicModel
from pyro_survlda.topics.correlated import Correlated
from pyro_survlda.topics.embedded import Embedded
from pyro_survlda.topics.mixture import Mixture
from pyro_survlda.topics.sage import Sage

__all__ = ["TOPIC_MODELS", "Correlated", "Embedded", "Mixture", "Sage", "TopicModel"]

TOPIC_MODELS: dict[str, type[TopicModel]] = {
    "lda": TopicModel,
    "mixture": Mixture,
    "sage": Sage,
    "ctm": Correlated,
    "etm": Embedded,
}
