"""The model's log density, as a function of one unconstrained vector."""

from typing import Any

import torch
from pyro import poutine
from pyro.distributions.util import scale_and_mask
from pyro.poutine.util import site_is_subsample
from torch import Tensor
from torch.distributions import biject_to

from pyro_survlda.guides.sites import global_priors
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Cohort, Sites


class LogDensity:
    """The vector holds the global sites, smallest first, and then the log weights by topic.

    Attributes
    ----------
    sizes : how many entries each global site has.
    """

    def __init__(self, model: SurvLDAModel, cohort: Cohort) -> None:
        self.model, self.cohort = model, cohort
        priors = sorted(global_priors(model).items(), key=lambda p: p[1].event_shape.numel())
        self._transforms: dict[str, Any] = {name: biject_to(p.support) for name, p in priors}
        self._shapes = [self._transforms[name].inverse_shape(p.event_shape) for name, p in priors]
        self.sizes = [torch.Size(shape).numel() for shape in self._shapes]

    def dispersed(self, latent: Sites) -> Tensor:
        """A start for a chain: one replica's sites, each entry moved by up to 1, as in PyMC."""
        parts = [transform.inv(latent[name]) for name, transform in self._transforms.items()]
        point = torch.cat([part.flatten() for part in (*parts, latent["log_weights"].mT)])
        return point + torch.empty_like(point).uniform_(-1, 1)

    def sites(self, points: Tensor) -> Sites:
        """The latent sites of (replicas, entries) points."""
        return self._constrained(points)[0]

    def __call__(self, point: Tensor) -> tuple[Tensor, Tensor]:
        """The log density and its gradient."""
        with torch.enable_grad():
            point = point.detach().requires_grad_()
            values, terms = self._constrained(point[None])
            trace: Any = poutine.trace(poutine.condition(self.model, values)).get_trace(self.cohort)
            for site in trace.nodes.values():
                if site["type"] == "sample" and not site_is_subsample(site):
                    log_prob = site["fn"].log_prob(site["value"])
                    terms.append(scale_and_mask(log_prob, site["scale"], site["mask"]))
            # In float32, the total of a large cohort would be coarser than NUTS needs.
            total = torch.cat([term.flatten() for term in terms]).sum(dtype=torch.float64)
            return total.detach(), torch.autograd.grad(total, point)[0]

    def _constrained(self, points: Tensor) -> tuple[Sites, list[Tensor]]:
        """Also the logs of the Jacobians."""
        *parts, weights = points.split([*self.sizes, points.shape[1] - sum(self.sizes)], 1)
        values = {"log_weights": weights.unflatten(1, (-1, len(self.cohort))).mT}
        jacobians = []
        for (name, transform), part, shape in zip(
            self._transforms.items(), parts, self._shapes, strict=True
        ):
            free = part.reshape(len(points), 1, *shape)
            values[name] = transform(free)
            if values[name] is not free:
                jacobians.append(transform.log_abs_det_jacobian(free, values[name]))
        return values, jacobians
