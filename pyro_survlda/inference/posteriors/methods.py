"""Draws of the topics and their effects, by three methods on the one model function."""

from dataclasses import dataclass, replace

import torch
from pyro.infer import Predictive
from torch import Tensor
from torch.distributions import biject_to

from pyro_survlda.distributions import topic_softmax
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.guides.sites import condition, global_priors, topic_axes
from pyro_survlda.inference.alignment import match, word_profiles
from pyro_survlda.inference.effects import topic_effects
from pyro_survlda.inference.isolation import isolated
from pyro_survlda.inference.posteriors.nuts import sample_chain
from pyro_survlda.inference.refit import fit_survival_afterwards
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.inference.training.svi import Training
from pyro_survlda.inference.workers.pool import Workers
from pyro_survlda.tensors import Cohort, Sites

_CHUNK_CELLS = 5_000_000
_BOOTSTRAP_STEPS = 200  # with fewer, the draws stay near their shared start


@dataclass(frozen=True)
class Draws:
    """One chain. Every tensor's first dimension runs over the draws.

    Attributes
    ----------
    beta : (draws, topics), centred.
    weights : (draws, subjects, topics).
    sites : the global sites, which `Predictive` needs to replicate words.
    """

    beta: Tensor
    weights: Tensor
    sites: Sites
    diverging: Tensor | None = None


@dataclass(frozen=True, eq=False)
class Request:
    guide: SurvLDAGuide
    cohort: Cohort
    seed: int
    n_draws: int
    n_chains: int
    n_warmup: int


def repeated_sites(guide: SurvLDAGuide, n_draws: int) -> Sites:
    return {name: v.expand(n_draws, *v.shape[1:]) for name, v in guide.estimates().items()}


def guide_draws(guide: SurvLDAGuide, cohort: Cohort, n_draws: int) -> tuple[Sites, Tensor]:
    """The guide's global sites as (draws, 1, ...), and its weights as (draws, subjects, topics)."""
    sites = repeated_sites(guide, n_draws)
    drawn = Predictive(
        guide, num_samples=n_draws, return_sites=["beta", "log_weights"], parallel=True
    )(cohort.unobserved())
    sites["beta"] = drawn["beta"].reshape(n_draws, 1, -1)
    return sites, topic_softmax(drawn["log_weights"].reshape(n_draws, len(cohort), -1))


def replicate_words(guide: SurvLDAGuide, cohort: Cohort, draws: Draws, rows: Tensor) -> Tensor:
    """(rows, subjects, words): new words for the same subjects, from the draws in `rows`."""
    model, unobserved = guide.model, cohort.unobserved()
    latent = global_priors(model)
    parts = []
    for chunk in rows.split(max(1, _CHUNK_CELLS // (len(cohort) * model.layout.n_words))):
        samples = {name: draws.sites[name][chunk, None] for name in latent}
        samples["log_weights"] = draws.weights[chunk, None].clamp(min=1e-30).log()
        words = Predictive(model, samples, return_sites=["words"], parallel=True)(unobserved)[
            "words"
        ]
        parts.append(words.reshape(len(chunk), len(cohort), -1).int())
    return torch.cat(parts)


def prior_effects(guide: SurvLDAGuide, mean_weight: Tensor, n_draws: int) -> Tensor:
    """(draws, topics): β from its prior, centred like the posterior's."""
    beta = global_priors(guide.model)["beta"].sample((n_draws,)).reshape(n_draws, -1).double()
    return beta - (beta @ mean_weight)[:, None]


def by_svi(request: Request, workers: Workers) -> list[Draws]:
    guide, cohort = request.guide, request.cohort
    with isolated(request.seed, cohort.device), torch.no_grad():
        sites, weights = guide_draws(guide, cohort, request.n_draws)
        beta = topic_effects(
            guide.model.survival, sites, guide.topic_weights(cohort), cohort.subject_weights
        )
    return [Draws(beta, weights, sites)]


def by_nuts(request: Request, workers: Workers) -> list[Draws]:
    return workers.map(_chain, [(number,) for number in range(request.n_chains)])


def by_bootstrap(request: Request, workers: Workers) -> list[Draws]:
    with isolated(request.seed, request.cohort.device):
        batches = Batches.sized_for(request.cohort)
    blocks = batches.blocks(request.n_draws, request.guide.model.layout.n_topics)
    parts = workers.map(_resample, [(block,) for block in blocks])
    sites = {name: torch.cat([part.sites[name] for part in parts]) for name in parts[0].sites}
    beta, weights = (torch.cat([getattr(part, n) for part in parts]) for n in ("beta", "weights"))
    return [Draws(beta, weights, sites)]


def _chain(request: Request, number: int) -> Draws:
    """NUTS at η = 1 and without the penalty: the plain posterior of the generative model."""
    guide, cohort = request.guide, request.cohort
    model = replace(guide.model, eta=1.0)
    with isolated(request.seed + number, cohort.device):
        with torch.no_grad():
            sites, weights = guide_draws(guide, cohort, 1)
        start = {
            name: biject_to(prior.support).inv(sites[name])
            for name, prior in global_priors(model).items()
        }
        start = {name: value + 0.01 * torch.randn_like(value) for name, value in start.items()}
        log_weights = weights.clamp(min=1e-12).log()
        start["log_weights"] = log_weights - log_weights.mean(-1, keepdim=True)
        samples, diverging = sample_chain(model, cohort, start, request.n_draws, request.n_warmup)
        samples = {name: value[:, 0] for name, value in samples.items()}
        weights = topic_softmax(samples.pop("log_weights"))
        samples |= condition(model.topics, model.layout, samples)[0]
        found = _aligned(request, samples, weights, cohort.subject_weights)
    return replace(found, diverging=diverging)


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
            return _aligned(
                request, replicas.estimates(), replicas.topic_weights(cohort), case_weights
            )


def _aligned(request: Request, sites: Sites, weights: Tensor, case_weights: Tensor) -> Draws:
    """Give every draw the fit's topic labels."""
    model = request.guide.model
    sites = dict(sites)
    reference = word_profiles(request.guide.estimates()["topic_logits"][0, 0], model.layout)
    order, _ = match(reference, word_profiles(sites["topic_logits"][:, 0], model.layout))
    beta = topic_effects(model.survival, sites, weights, case_weights).gather(1, order)
    for name, axes in (topic_axes(model) | {"topic_logits": [-2]}).items():
        for axis in axes:
            shape = [len(order), *[1] * (sites[name].dim() - 1)]
            shape[axis] = -1
            sites[name] = sites[name].take_along_dim(order.view(shape), axis)
    return Draws(beta, weights.take_along_dim(order[:, None], -1), sites)
