"""Draws from the fit itself, which counts each outcome η times."""

import torch
from pyro.infer import Predictive

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.posteriors.chains import Draws, Request
from pyro_survlda.inference.posteriors.site_values import global_sites
from pyro_survlda.inference.refit import fit_survival_afterwards
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.inference.training.svi import Training
from pyro_survlda.inference.workers.pool import Workers

_BOOTSTRAP_STEPS = 200  # with fewer, the draws stay near their shared start


def by_svi(request: Request, workers: Workers) -> list[Draws]:
    guide, cohort, n_draws = request.guide, request.cohort, request.n_draws
    with isolated(request.seed, cohort.device), torch.no_grad():
        start = request.start()
        predictive = Predictive(guide, num_samples=n_draws, return_sites=[*start], parallel=True)
        drawn = predictive(cohort.unobserved())
        sites = {name: drawn[name].reshape(n_draws, *v.shape[1:]) for name, v in start.items()}
        weights = topic_softmax(sites.pop("log_weights"))
        sites = global_sites(guide.model, n_draws, sites)
        beta = topic_effects(
            guide.model.survival, sites, guide.topic_weights(cohort), cohort.subject_weights
        )
    return [Draws(beta, weights, sites)]


def by_bootstrap(request: Request, workers: Workers) -> list[Draws]:
    with isolated(request.seed, request.cohort.device):
        batches = Batches.sized_for(request.cohort)
    blocks = batches.blocks(request.n_draws, request.guide.model.layout.n_topics)
    parts = workers.map(_resample, [(block,) for block in blocks])
    sites = {name: torch.cat([part.sites[name] for part in parts]) for name in parts[0].sites}
    beta, weights = (torch.cat([getattr(part, n) for part in parts]) for n in ("beta", "weights"))
    return [Draws(beta, weights, sites)]


def _resample(request: Request, block: range) -> Draws:
    """Continue the fit under Dirichlet weights on the subjects, a replica per draw.

    All blocks train on the same minibatches and noise, so draws differ by their weights alone.
    """
    guide, cohort = request.guide, request.cohort
    with isolated(request.seed + 1 + block.start, cohort.device):
        draws = cohort.resampled_weights(len(block))
    with isolated(request.seed, cohort.device):
        case_weights = draws * cohort.subject_weights.sum() / draws.sum(1, keepdim=True)
        eta = case_weights.new_full((len(block),), float(guide.model.eta))
        replicas = guide.replicas(torch.zeros(len(block), dtype=torch.long), eta, guide.penalty)
        batches = Batches.sized_for(cohort)
        Training(n_steps=_BOOTSTRAP_STEPS).run(replicas, batches, case_weights)
        if guide.model.eta == 0:
            fit_survival_afterwards(replicas, torch.arange(len(block)), case_weights, batches)
        with torch.no_grad():
            return request.aligned(
                replicas.estimates(), replicas.topic_weights(cohort), case_weights
            )
