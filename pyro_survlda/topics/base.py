"""What a topic model is."""

from typing import ClassVar

from pyro.distributions import TorchDistribution
from torch import Tensor

from pyro_survlda.distributions import DiagonalNormal, ProductWords, WordCounts
from pyro_survlda.priors import Prior, read_prior
from pyro_survlda.tensors import Layout, Sites


class TopicModel:
    """The paper's topic model, `topics="lda"`, and the base of all others.

    A topic model holds no learned state. It declares its global sites with priors in `sample`, and
    the guide gives each one a parameter per replica. Override only what differs.

    Parameters
    ----------
    logit_prior : of a topic's logits around the cohort's, in units of `layout.logit_scale`, which
        is 2 for a common word and less for a rare one. A `Prior`, or the sd of a normal one.
    """

    words: ClassVar[type[WordCounts]] = ProductWords
    logit_prior = Prior()

    def __init__(self, *, logit_prior: Prior | float | None = None) -> None:
        self.logit_prior = read_prior("logit_prior", logit_prior, self.logit_prior)

    def sample(self, layout: Layout) -> Sites:
        """Draw the global sites. `topic_logits`, of event shape (topics, words), must be one."""
        logits = self.logit_prior.sample("topic_logits", layout.expected_logits, layout.logit_scale)
        return {"topic_logits": logits}

    def for_vocabulary(self, words: tuple[str, ...]) -> "TopicModel":
        """This model, made ready for a cohort's words. Called once per fit."""
        return self

    def weights_prior(self, sites: Sites, mean: Tensor, layout: Layout) -> TorchDistribution:
        """The prior of one subject's log weights, around `mean` (..., topics)."""
        return DiagonalNormal(mean, layout.prior_scale)

    def start(self, layout: Layout, rough_logits: Tensor) -> Sites:
        """Starting values, from rough (topics, words) logits. Others start near the prior mean."""
        centre, unit = layout.expected_logits, layout.logit_scale
        return self.logit_prior.start("topic_logits", rough_logits, centre, unit)

    def finish(self, sites: Sites, layout: Layout) -> Sites:
        """Replacements for learned sites once training ends."""
        return {}

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        """Entries of `details_`, from one replica's sites, with the names of their dimensions."""
        return {}
