"""Fitting the survival model, untempered, to fixed topic weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.distributions import biject_to
from torch.nn.functional import pad

from pyro_survlda.errors import Option, warn
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.guides.sites import condition, global_priors
from pyro_survlda.inference.training.adam import Adam
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.risk.newton import maximise
from pyro_survlda.tensors import Cohort, Sites

N_RESAMPLES = 20  # an sd is then known to about 16%
_DIFFERENCE = 1e-5  # for the curvature, from float64 gradients
_NUDGE = 1e-3  # in sds: so small that every quantity moves linearly, as in the delta method
_NETWORK_STEPS = 80  # enough for the bends, since Newton's method finishes the linear terms
_MOST_CELLS = 1_000_000  # replicas x subjects evaluated at once
_LINEAR_SITES = ("beta", "adjustment")  # with these, a competing cause's names start too

# A further log prior, (replicas,), from each cause's sites.
Restraint = Callable[[list[Sites]], Tensor]


@dataclass(frozen=True)
class Refit:
    """An estimate of the survival sites and its uncertainty, in one form for every model.

    Attributes
    ----------
    sites : the estimate as replica 0, then replicas that are displaced from it.
    scales : (displaced replicas,). Any quantity's variance is the sum of the squares of its
        displacements, each multiplied by its scale.
    """

    sites: Sites
    scales: Tensor

    def displacements(self, values: Tensor) -> Tensor:
        """(displaced replicas, ...) from a quantity computed for every replica."""
        return (values[1:] - values[0]) * self.scales.view(-1, *[1] * (values.dim() - 1))

    def cpu(self) -> "Refit":
        return Refit({name: value.cpu() for name, value in self.sites.items()}, self.scales.cpu())

    def widened(self, extra: Tensor) -> "Refit":
        """With further independent displacements of β, given as (any, topics)."""
        sites = {
            name: torch.cat([value, value[:1].expand(len(extra), *value.shape[1:])])
            for name, value in self.sites.items()
        }
        sites["beta"][1 + len(self.scales) :, 0] += _NUDGE * extra
        return Refit(sites, pad(self.scales, (0, len(extra)), value=1 / _NUDGE))


def refit(
    guide: SurvLDAGuide, weights: Tensor, batches: Batches, restraint: Restraint | None = None
) -> Refit:
    """Fit to (subjects, topics) weights, starting from a one-replica guide's own survival sites."""
    posterior = _Posterior(guide, weights, batches, restraint)
    case_weights = batches.cohort.subject_weights
    if guide.model.survival.resampled:
        draws = batches.cohort.resampled_weights(N_RESAMPLES)
        points = posterior.descend(torch.cat([case_weights, draws]))
        scale = N_RESAMPLES**-0.5
    else:
        mode, root = posterior.newton(posterior.start, case_weights, posterior.everything)
        if batches.cohort.outcomes.cluster is not None:
            root = posterior.sandwich(mode, root)
        points, scale = torch.cat([mode, mode + _NUDGE * root]), 1 / _NUDGE
    return Refit(posterior.sites(points)[0], points.new_full((len(points) - 1,), scale))


def refit_with_scores(
    guide: SurvLDAGuide, weights: Tensor, batches: Batches, restraint: Restraint | None
) -> Refit:
    """`refit`, where the batches' cohort has more adjusting terms than the guide was trained on."""
    assert batches.cohort.adjusters is not None
    layout = replace(guide.model.layout, n_adjusters=batches.cohort.adjusters.shape[1])
    model, values = replace(guide.model, layout=layout), guide.values()
    for name, prior in global_priors(model).items():
        start, shape = values.get(f"site_{name}"), (1, 1, *prior.event_shape)
        if start is None or start.shape != shape:
            values[f"site_{name}"] = layout.zeros(*shape)
    return refit(SurvLDAGuide(model, guide.input, values), weights, batches, restraint)


def fit_survival_afterwards(
    guide: SurvLDAGuide, replicas: Tensor, case_weights: Tensor, batches: Batches
) -> None:
    """At η = 0 the survival sites learn nothing, so fit them to each replica's finished topics."""
    for replica, row in zip(replicas, case_weights[:, None], strict=True):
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

    def __init__(
        self,
        guide: SurvLDAGuide,
        weights: Tensor,
        batches: Batches,
        restraint: Restraint | None = None,
    ) -> None:
        self._restraint = restraint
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
        sites, log_prior = condition(self._model.survival, self._model.layout, values)
        if self._restraint is not None:
            log_prior = log_prior + self._restraint(self._model.survival.by_cause(sites))
        return sites, log_prior

    def newton(self, point: Tensor, case_weights: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
        """The mode over the coordinates `free`, and the rows of a root of its covariance."""
        cohort = self._batches.cohort.reweighted(case_weights)
        moves = torch.eye(point.shape[1], dtype=point.dtype, device=point.device)[free]
        probes = _DIFFERENCE * torch.cat([torch.zeros_like(point), moves])

        def height(shift: Tensor) -> Tensor:
            return self._evaluate(point + shift @ moves, cohort)[0]

        def derivatives(shift: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            values, gradients = self._evaluate(point + shift @ moves + probes, cohort)
            gradients = gradients[:, free]
            return values[0], gradients[0], (gradients[0] - gradients[1:]) / _DIFFERENCE

        # From within a tenth of an sd, the last step ends within about a hundredth.
        shift, root, converged = maximise(height, derivatives, point.new_zeros(len(free)), 0.1)
        if not converged:
            warn(
                "The survival model did not converge, so its coefficients, intervals and curves "
                "are unreliable. The events may be too few, or all at one time; try another ",
                Option("survival"),
                " model.",
            )
        return point + shift @ moves, root @ moves

    def sandwich(self, mode: Tensor, root: Tensor) -> Tensor:
        """The root of the cluster-robust covariance, from that of the inverse curvature.

        A subject's log-likelihood is the gradient in their weight, so any model gives its scores.
        """
        cohort, weights = self._batches.cohort, self._weights.double()
        points, terms = torch.cat([mode, mode + _DIFFERENCE * root]), []
        for part in points.split(max(1, _MOST_CELLS // len(cohort))):
            each = cohort.subject_weights.double().repeat(len(part), 1).requires_grad_()
            fit = self._log_density(part, weights, cohort.reweighted(each))
            terms.append(torch.autograd.grad(fit.sum(), each)[0] * each.detach())
        by_row, outcomes = torch.cat(terms).cpu().numpy(), cohort.checked_outcomes()
        scores = (
            np.stack([outcomes.by_cluster(row - by_row[0]) for row in by_row[1:]]) / _DIFFERENCE
        )
        # The prior's own curvature keeps an interval wide where the data say nothing.
        [slopes] = torch.autograd.grad(self.sites(points.requires_grad_())[1].sum(), points)
        meat = root.new_tensor(scores @ scores.T) + (slopes[0] - slopes[1:]) @ root.T / _DIFFERENCE
        sizes, axes = torch.linalg.eigh(meat)
        return (axes * sizes.clamp(min=0).sqrt()).T @ root

    def descend(self, case_weights: Tensor) -> Tensor:
        """A mode per row of weights, for a network: Adam, then Newton on the linear terms."""
        points = self.start.float().repeat(len(case_weights), 1).requires_grad_()
        adam, batches = Adam({points: 0.05}), self._batches
        parts = [
            batches.part(number, case_weights)
            for number in range(min(len(batches), _NETWORK_STEPS))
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
            [part.flatten() for name, part in positions.items() if name.startswith(_LINEAR_SITES)]
        )
        mode, root = self.newton(found[:1], case_weights[:1], linear)
        found = found + (mode - found[:1])
        size = max(1, _MOST_CELLS // 10 // case_weights.shape[1])
        for rows in torch.arange(1, len(found)).split(size) if len(found) > 1 else ():
            cohort = batches.cohort.reweighted(case_weights[rows])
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
