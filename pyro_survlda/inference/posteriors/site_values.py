"""Every global site of a model, latent or derived: its values and the names of its dimensions."""

from dataclasses import replace
from typing import Any

import pyro
import torch
from pyro import poutine
from pyro.poutine.util import site_is_subsample

from pyro_survlda.model import SurvLDAModel
from pyro_survlda.tensors import Sites

_SIZES = {
    "topic": "n_topics",
    "stratum": "n_strata",
    "adjuster": "n_adjusters",
    "prevalence_term": "n_prevalence",
    "content_term": "n_content",
}


def global_sites(model: SurvLDAModel, n_draws: int, given: Sites | None = None) -> Sites:
    """Each as (draws, 1, ...). Those not `given` are drawn from the prior, parents first."""
    given = given or {}
    with (
        poutine.block(),
        poutine.trace() as tracer,
        poutine.condition(data=given),
        pyro.plate("replica", n_draws, dim=-2),
    ):
        returned = model.sample_globals()
    nodes: dict[str, Any] = tracer.trace.nodes
    traced = {name: node["value"] for name, node in nodes.items() if not site_is_subsample(node)}
    return traced | returned | given


def site_dims(model: SurvLDAModel) -> dict[str, list[str | None]]:
    """What each axis of each site runs over, found by which axes grow with the layout's sizes."""

    def shapes(**sizes: Any) -> dict[str, torch.Size]:
        layout = replace(model.layout, seeds=None, **sizes)
        with torch.random.fork_rng(devices=[]):
            sites = global_sites(replace(model, layout=layout), 1)
        return {name: value.shape[2:] for name, value in sites.items()}

    found = shapes()
    dims: dict[str, list[str | None]] = {name: [None] * len(shape) for name, shape in found.items()}
    for dim, field in _SIZES.items():
        size = getattr(model.layout, field)
        for name, grown in shapes(**{field: size + 1}).items() if size else ():
            for axis, pair in enumerate(zip(found.get(name, ()), grown, strict=False)):
                if pair == (size, size + 1):
                    dims[name][axis] = dim
    with poutine.block(), poutine.trace() as tracer, torch.random.fork_rng(devices=[]):
        of_survival = {*model.survival.sample(model.layout), *tracer.trace.nodes}
    for name in set(dims) - of_survival:
        if found[name][-1:] == (model.layout.n_words,):
            dims[name][-1] = dims[name][-1] or "word"
    return dims
