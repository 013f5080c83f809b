"""Sparse additive topics."""

import pyro
import pyro.distributions as dist
from torch import Tensor

from pyro_survlda.arguments import positive_number
from pyro_survlda.distributions import sample_normal
from pyro_survlda.tensors import Layout, Sites
from pyro_survlda.topics.base import TopicModel


class Sage(TopicModel):
    """Sparse deviations from a learned background (Eisenstein, Ahmed and Xing 2011).

    Parameters
    ----------
    sparsity : about how many standard errors a deviation needs in order to be non-zero.
    """

    def __init__(self, sparsity: float = 1.0) -> None:
        self.sparsity = positive_number("sparsity", sparsity)

    def sample(self, layout: Layout) -> Sites:
        background = sample_normal("background", layout.background, 1.0)
        prior = dist.Laplace(self._lift(layout), self._standard_error(layout) / self.sparsity)
        deviations = pyro.sample("deviations", prior.to_event(2))
        logits = background.unsqueeze(-2) + deviations
        return {
            "topic_logits": pyro.deterministic("topic_logits", logits, event_dim=2),
            "deviations": deviations,
        }

    def start(self, layout: Layout, rough_logits: Tensor) -> Sites:
        background = rough_logits.quantile(0.5, dim=0)
        return {"background": background, "deviations": rough_logits - background}

    def finish(self, sites: Sites, layout: Layout) -> Sites:
        # A gradient step hovers around the prior's kink instead of landing on it.
        hovering = sites["deviations"].abs() < self._standard_error(layout).clamp(0.05, 0.25)
        return {"deviations": sites["deviations"].masked_fill(hovering, 0)}

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        return {"deviations": (sites["deviations"], ("topic", "word"))}

    def _lift(self, layout: Layout) -> Tensor:
        return layout.expected_logits - layout.background

    def _standard_error(self, layout: Layout) -> Tensor:
        """Of one deviation, when a topic's weight varies by about 1 / topics between subjects."""
        return layout.n_topics / (layout.word_totals + 1).sqrt()
