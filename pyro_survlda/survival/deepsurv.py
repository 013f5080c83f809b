"""DeepSurv."""

from typing import Any

from torch import Tensor

from pyro_survlda.arguments import whole_number
from pyro_survlda.survival.cox import Cox
from pyro_survlda.survival.network import run_network, sample_network
from pyro_survlda.tensors import Layout, Sites


class DeepSurv(Cox):
    """A network on the topic weights under the Cox likelihood (Katzman et al. 2018).

    The network adds to a linear term, so its prior shrinks it towards the Cox model.

    Parameters
    ----------
    n_hidden : the width of the hidden layer.
    ties : "efron" or "breslow".
    """

    resampled = True

    def __init__(self, n_hidden: int = 8, ties: str = "efron", **priors: Any) -> None:
        super().__init__(ties, **priors)
        self.n_hidden = whole_number("n_hidden", n_hidden, 1)

    def sample(self, layout: Layout) -> Sites:
        return super().sample(layout) | sample_network(layout, self.n_hidden, 1)

    def topic_risk(self, sites: Sites, weights: Tensor) -> Tensor:
        return super().topic_risk(sites, weights) + run_network(sites, weights).squeeze(-2)
