"""The hidden layer that DeepSurv and DeepHit share."""

from torch import Tensor

from pyro_survlda.distributions import sample_normal
from pyro_survlda.tensors import Layout, Sites

_OUTPUT_SCALE = 0.15  # a bend must earn its place against the linear term


def sample_network(layout: Layout, n_hidden: int, n_outputs: int) -> Sites:
    zeros = layout.zeros
    return {
        "hidden_weights": sample_normal("hidden_weights", zeros(n_hidden, layout.n_topics), 1.0),
        "output_weights": sample_normal(
            "output_weights", zeros(n_outputs, n_hidden), _OUTPUT_SCALE
        ),
    }


def run_network(sites: Sites, weights: Tensor) -> Tensor:
    """(..., replicas, outputs, subjects). The inputs are the weights' distance from uniform."""
    n_topics = weights.shape[-1]
    # The distances sum to 0, so a constant added to them gives each unit a bias of its own.
    inputs = 4 * weights.mT + (n_topics**-0.5 - 4 / n_topics)
    hidden = sites["hidden_weights"].squeeze(-3) @ inputs
    return sites["output_weights"].squeeze(-3) @ hidden.relu()
