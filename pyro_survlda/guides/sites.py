"""Finding a model's global sites, so that no component has to list them."""

from dataclasses import replace
from typing import Any

import torch
from pyro import plate, poutine
from torch import Tensor

from pyro_survlda.errors import InputError
from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Layout, Sites


def condition(component: Any, layout: Layout, values: Sites) -> tuple[Sites, Tensor]:
    """All of a topic or survival model's sites at the given values, and their log prior."""
    with poutine.block(), poutine.trace() as tracer, poutine.condition(data=values):
        sites = component.sample(layout)
    nodes: dict[str, Any] = tracer.trace.nodes
    given = [site for name, site in nodes.items() if name in values]
    sites |= {site["name"]: site["value"] for site in given}
    return sites, torch.stack([site["fn"].log_prob(site["value"])[:, 0] for site in given]).sum(0)


def global_priors(model: SurvLDAModel) -> dict[str, Any]:
    """The prior of each learned global site, for one replica."""
    return {
        name: site["fn"] for name, site in _global_sites(model).items() if not site["is_observed"]
    }


def _global_sites(model: SurvLDAModel) -> dict[str, Any]:
    """The trace's entries of the learned sites, and of those derived from them."""
    with poutine.block(), torch.random.fork_rng(devices=[]), poutine.trace() as tracer:
        torch.default_generator.manual_seed(0)
        with plate("replica", 1, dim=-2):
            model.sample_globals()
    return {
        name: site
        for name, site in tracer.trace.nodes.items()
        if site["type"] == "sample" and name != "replica"
    }


def topic_axes(model: SurvLDAModel) -> dict[str, list[int]]:
    """The axes of each site that run over topics: those that grow when a topic is added."""
    layout: Layout = model.layout
    larger = replace(model, layout=replace(layout, n_topics=layout.n_topics + 1, seeds=None))
    grown = _global_sites(larger)
    model = replace(model, layout=replace(layout, seeds=None))
    axes = {}
    for name, site in _global_sites(model).items():
        prior = site["fn"]
        sizes = zip(prior.event_shape, grown[name]["fn"].event_shape, strict=True)
        axes[name] = [axis - prior.event_dim for axis, (a, b) in enumerate(sizes) if a != b]
        if any(prior.event_shape[axis] != layout.n_topics for axis in axes[name]):
            raise InputError(
                f"The site {name!r} has shape {tuple(prior.event_shape)}. Topics are put in order "
                "of risk, so a dimension that grows with them must have one entry per topic."
            )
    return axes
