"""Fitting the survival model, untempered, to fixed topic weights."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import biject_to

from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.guides.sites import condition, global_priors
from pyro_survlda.inference.training.adam import Adam
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.tensors import Cohort, Sites

N_RESAMPLES = 20
_DIFFERENCE = 1e-5
_NUDGE = 1e-3
_NETWORK_STEPS = 80
_MOST_CELLS = 1_000_000  # replicas x subjects evaluated at once
_LINEAR_SITES = ("beta", "adjustment")


@dataclass(frozen=True)
class Refit:
    """An estimate of the survival sites and its uncertainty, in one form for every model.

    Attributes
    ----------
    sites : the estimate as replica 0, then replicas that are displaced from it.
    reach : (displaced replicas,). Any quantity's variance is the sum of the squares of its
        displacements, each multiplied by its reach.
    """

    sites: Sites
    reach: Tensor

    def displacements(self, values: Tensor) -> Tensor:
        """(displaced replicas, ...) from a quantity computed for every replica."""
        return (values[1:] - values[0]) * self.reach.view(-1, *[1] * (values.dim() - 1))

    def widened(self, extra: Tensor) -> "Refit":
        """With further independent displacements of β, given as (any, topics)."""
        sites = {
            name: torch.cat([value, value[:1].expand(len(extra), *value.shape[1:])])
            for name, value in self.sites.items()
        }
        sites["beta"][1 + len(self.reach) :, 0] += _NUDGE * extra
        return Refit(sites, torch.cat([self.reach, self.reach.new_full((len(extra),), 1 / _NUDGE)]))


def refit(guide: SurvLDAGuide, weights: Tensor, batches: Batches) -> Refit:
    """Fit to (subjects, topics) weights, starting from a one-replica guide's own survival sites."""
    posterior, counted = _Posterior(guide, weights, batches), batches.cohort.subject_weights
    if guide.model.survival.resampled:
        draws = counted.new_empty(N_RESAMPLES, counted.shape[1]).exponential_()
        points = posterior.descend(torch.cat([counted, counted * draws]))
        reach = N_RESAMPLES**-0.5
    else:
        mode, root = posterior.newton(posterior.start, counted, posterior.everything)
        points, reach = torch.cat([mode, mode + _NUDGE * root]), 1 / _NUDGE
    return Refit(posterior.sites(points)[0], points.new_full((len(points) - 1,), reach))


def fit_survival_afterwards(
    guide: SurvLDAGuide, replicas: Tensor, counted: Tensor, batches: Batches
) -> None:
    """At η = 0 the survival sites learn nothing, so fit them to each replica's finished topics."""
    for replica, row in zip(replicas, counted[:, None], strict=True):
        single = guide.replicas(replica[None], 0.0)
        with torch.no_grad():
            posterior = _Posterior(single, single.topic_weights(batches.cohort)[0], batches)
        if guide.model.survival.resampled:
            mode = posterior.descend(row)
        else:
            mode = posterior.newton(posterior.start, row, posterior.everything)[0]
        for name, value in posterior.split(mode).items():
            guide.learned[f"site_{name}"].data[replica] = value[0]


class _Posterior:
    """The log posterior of the survival sites, flattened into rows of float64 points."""

    def __init__(self, guide: SurvLDAGuide, weights: Tensor, batches: Batches) -> None:
        self._model, self._weights, self._batches = guide.model, weights, batches
        priors = global_priors(guide.model)
        names = condition(self._model.survival, self._model.layout, guide.sites())[0]
        self._supports = {name: priors[name].support for name in names if name in priors}
        self._start = {name: guide.values()[f"site_{name}"] for name in self._supports}
        self.start = torch.cat([value.flatten(1) for value in self._start.values()], 1).double()
        self.everything = torch.arange(self.start.shape[1], device=weights.device)

    def split(self, points: Tensor) -> Sites:
        parts = points.split([value.numel() for value in self._start.values()], 1)
        pairs = zip(self._start.items(), parts, strict=True)
        return {name: part.reshape(-1, *value.shape[1:]) for (name, value), part in pairs}

    def sites(self, points: Tensor) -> tuple[Sites, Tensor]:
        values = {
            name: biject_to(self._supports[name])(v) for name, v in self.split(points).items()
        }
        return condition(self._model.survival, self._model.layout, values)

    def newton(self, point: Tensor, counted: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
        """The mode over the coordinates `free`, and the rows of a root of its covariance."""
        cohort = self._batches.cohort.reweighted(counted)
        moves = torch.eye(point.shape[1], dtype=point.dtype, device=point.device)[free]
        probes = _DIFFERENCE * torch.cat([torch.zeros_like(point), moves])
        for _ in range(50):
            values, gradients = self._evaluate(point + probes, cohort)
            curvature = (gradients[0] - gradients[1:])[:, free] / _DIFFERENCE
            sizes, axes = torch.linalg.eigh((curvature + curvature.T) / 2)
            root = (axes / sizes.abs().clamp(min=1e-3).sqrt()).T @ moves
            standardised = root @ gradients[0]
            step = standardised @ root
            if standardised.norm() < 0.1:  # within a tenth of an sd, one more step is exact enough
                return point + step, root
            for _ in range(30):
                if self._evaluate(point + step, cohort)[0] >= values[0]:
                    break
                step = step / 2
            point = point + step
        return point, root

    def descend(self, counted: Tensor) -> Tensor:
        """A mode per row of `counted`, for a network: Adam, then Newton on the linear terms."""
        points = self.start.float().repeat(len(counted), 1).requires_grad_()
        adam, batches = Adam({points: 0.05}), self._batches
        parts = [
            batches.part(number, counted) for number in range(min(len(batches), _NETWORK_STEPS))
        ]
        for step in range(_NETWORK_STEPS):
            number = step % len(parts)
            weights = self._weights[batches.rows[number]]
            (-self._log_density(points, weights, parts[number]).sum()).backward()
            adam.pace = min(1, 2 * (1 - step / _NETWORK_STEPS))
            adam([points])

        found = points.detach().double()
        positions = self.split(self.everything[None])
        linear = torch.cat(
            [positions[name].flatten() for name in _LINEAR_SITES if name in positions]
        )
        mode, root = self.newton(found[:1], counted[:1], linear)
        found = found + (mode - found[:1])
        size = max(1, _MOST_CELLS // 10 // counted.shape[1])
        for rows in torch.arange(1, len(found)).split(size) if len(found) > 1 else ():
            cohort = batches.cohort.reweighted(counted[rows])
            for _ in range(2):  # the resamples have nearly the estimate's curvature
                found[rows] += self._evaluate(found[rows], cohort)[1] @ root.T @ root
        return found

    def _log_density(self, points: Tensor, weights: Tensor, cohort: Cohort) -> Tensor:
        sites, log_prior = self.sites(points)
        survival, layout = self._model.survival, self._model.layout
        return log_prior + cohort.scale * survival.log_likelihood(
            sites, weights[None], cohort, layout
        )

    def _evaluate(self, points: Tensor, cohort: Cohort) -> tuple[Tensor, Tensor]:
        points, weights = points.detach().requires_grad_(), self._weights.double()
        values = []
        for part in points.split(max(1, _MOST_CELLS // len(cohort))):
            values.append(self._log_density(part, weights, cohort))
            values[-1].sum().backward()
        assert points.grad is not None
        return torch.cat(values).detach(), points.grad
