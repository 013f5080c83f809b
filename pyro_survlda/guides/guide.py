"""The amortized guide."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyro
import torch
from torch import Tensor, nn
from torch.distributions import biject_to

from pyro_survlda.distributions import DiagonalNormal, PointEstimate, topic_softmax
from pyro_survlda.guides.amortizers import LinearAmortizer, Parameters
from pyro_survlda.guides.centring import CentredFeatures
from pyro_survlda.guides.penalty import Penalty
from pyro_survlda.guides.sites import condition, global_priors, topic_axes
from pyro_survlda.model import SubjectWeights, SurvLDAModel, of_replicas
from pyro_survlda.pyro_internals import make_picklable
from pyro_survlda.tensors import Cohort, Sites


@dataclass(frozen=True)
class GuideInput:
    """How the guide reads subjects; fixed by the training cohort.

    Attributes
    ----------
    centre : what is taken off the features; see `fit_centre`.
    typical_length : the training mean of `log1p(document length)`.
    has_words : (1 or replicas, features), those that the topics are read from.
    basis : the amortizer's fixed tensors, which the replicas share.
    order : the amortizer's output for each topic, once topics have been reordered.
    """

    amortizer: LinearAmortizer
    centre: Tensor
    typical_length: float
    has_words: Tensor
    basis: Parameters
    order: Tensor | None = None


class SurvLDAGuide(nn.Module):
    """The variational posterior of a `SurvLDAModel`. It never reads outcomes.

    Log weights are normal, with means from the subject's features; β is normal; every other global
    site is a point. Each parameter has a leading replica dimension. `start_guide` builds one.
    """

    def __init__(
        self,
        model: SurvLDAModel,
        guide_input: GuideInput,
        values: Parameters,
        penalty: Penalty | None = None,
    ) -> None:
        super().__init__()
        self.model, self.input = model, guide_input
        self.penalty = penalty if penalty and penalty.precision.any() else None
        self.learned = nn.ParameterDict(
            {name: value.detach().clone().contiguous() for name, value in values.items()}
        )
        # Plain dictionaries, since going through `learned` costs more per step than the maths.
        self._stored = {f"survlda.{name}": value for name, value in self.learned.items()}
        self._gather_network()
        self._supports = {name: prior.support for name, prior in global_priors(model).items()}

    def forward(self, cohort: Cohort) -> None:
        self._register()
        with pyro.plate("replica", self.model.n_replicas, dim=-2), SubjectWeights(cohort):
            sites = self.sites()
            for name, value in sites.items():
                if name == "beta":
                    scale = self.learned["log_spread_beta"].exp()
                    pyro.sample(name, DiagonalNormal(value, scale, shared_noise=True))
                else:
                    pyro.sample(name, PointEstimate(value, event_dim=value.dim() - 2))

            mean, spread = self._amortize(cohort)
            charged: Any = {}
            if self.penalty is not None and cohort.follow_up is not None:
                gram = self.gram(self.penalty.precision)
                cost = self.penalty(self.model, gram, self._with_derived(sites), mean)
                cost = (self.model.eta * cost).unsqueeze(-1)
                pyro.factor("penalty", cost, has_rsample=True)
                charged["penalty"] = self.model.eta, cost  # for `PenaltyRefund`

            with pyro.plate("subject", len(cohort), dim=-1):
                spread = self._spread(cohort) if spread is None else spread
                posterior = DiagonalNormal(mean, spread, shared_noise=True)
                pyro.sample("log_weights", posterior, infer=charged)

    def __getstate__(self) -> dict[str, Any]:
        make_picklable(self.parameters())
        return super().__getstate__()

    def get_extra_state(self) -> dict[str, Any]:
        """The rest of `state_dict`: how subjects are read, and the penalty."""
        state = {name: value for name, value in vars(self.input).items() if name != "amortizer"}
        return state | {"precision": self.penalty and self.penalty.precision}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        state = dict(state)
        precision = state.pop("precision")
        self.input = replace(self.input, **state)
        self.penalty = None if precision is None else Penalty(precision)
        self._gather_network()

    def sites(self) -> Sites:
        """The point estimates of the global sites."""
        return {
            name: biject_to(support)(self.learned[f"site_{name}"])
            for name, support in self._supports.items()
        }

    def topic_weights(self, cohort: Cohort) -> Tensor:
        """The point estimates of the topic weights, (replicas, subjects, topics)."""
        return topic_softmax(self.log_weights(cohort))

    def log_weights(self, cohort: Cohort) -> Tensor:
        return self._amortize(cohort)[0]

    def gram(self, precision: Tensor) -> Tensor:
        gram, order = self.input.amortizer.gram(self._network, precision), self.input.order
        return gram if order is None else gram[:, order][..., order]

    def estimates(self) -> Sites:
        """`sites`, with those that the topic and survival models derive from them."""
        sites = {name: value.detach() for name, value in self.sites().items()}
        return self._with_derived(sites) | condition(self.model.topics, self.model.layout, sites)[0]

    def values(self) -> Parameters:
        return {name: value.detach() for name, value in self.learned.items()}

    def learning_rates(self, per_feature: Tensor, per_word: Tensor) -> dict[str, Tensor | float]:
        """Adam's step for each parameter, given those that suit a loading and a word's logit."""
        rates: dict[str, Tensor | float] = dict.fromkeys(self.learned, 0.05)
        for site in self._supports:
            by_word = self.learned[f"site_{site}"].shape[-1] == self.model.layout.n_words
            rates[f"site_{site}"] = per_word if by_word else 0.1
        own = self.input.amortizer.rates(self._network, per_feature)
        # β starts at 0 and must reach several units in a few dozen steps; a class's needs fewer.
        beta = 0.15 if self.model.layout.has_classes else 0.3
        rates |= {name: beta for name in rates if name.startswith("site_beta")}
        return rates | {f"amortizer_{name}": own[name] for name in own}

    def replicas(
        self, index: Tensor, eta: Tensor | float, penalty: Penalty | None = None
    ) -> "SurvLDAGuide":
        """A new guide made of copies of the replicas in `index`, with a model to match."""
        values = {name: value[index] for name, value in self.values().items()}
        guide_input = replace(self.input, has_words=of_replicas(self.input.has_words, index))
        return SurvLDAGuide(self.model.replicas(index, eta), guide_input, values, penalty)

    def replica(self, number: int) -> "SurvLDAGuide":
        """One replica alone, with its η and its penalty."""
        index, eta = torch.tensor([number]), torch.as_tensor(self.model.eta).flatten()[number]
        penalty = self.penalty and Penalty(self.penalty.precision[index])
        return self.replicas(index, float(eta), penalty)

    def untempered(self) -> "SurvLDAGuide":
        """A copy with no penalty, whose `model` has η = 1: the pair for a plain ELBO."""
        return self.replicas(torch.zeros(1, dtype=torch.long), 1.0)

    def reordered(self, order: Tensor) -> "SurvLDAGuide":
        """The same fit with topic `order[j]` as topic `j`."""
        values = self.values()
        axes = {f"site_{name}": found for name, found in topic_axes(self.model).items()}
        axes |= {"log_spread": [-1], "log_spread_beta": [-1], "prevalence_loadings": [-2]}
        for name in values:
            for axis in axes.get(name, []):
                values[name] = values[name].index_select(axis, order)
        layout, before = self.model.layout, self.input.order
        if layout.seeds is not None:
            layout = replace(layout, seeds=layout.seeds[order])
        guide_input = replace(self.input, order=order if before is None else before[order])
        return SurvLDAGuide(replace(self.model, layout=layout), guide_input, values, self.penalty)

    def on_cpu(self) -> "SurvLDAGuide":
        order, weights = (
            None if part is None else part.cpu()
            for part in (self.input.order, self.model.word_weights)
        )
        return SurvLDAGuide(
            replace(self.model, layout=self.model.layout.to("cpu"), word_weights=weights),
            replace(
                self.input,
                centre=self.input.centre.cpu(),
                has_words=self.input.has_words.cpu(),
                basis={name: value.cpu() for name, value in self.input.basis.items()},
                order=order,
            ),
            {name: value.cpu() for name, value in self.values().items()},
            self.penalty and Penalty(self.penalty.precision.cpu()),
        )

    def _gather_network(self) -> None:
        self._network = self.input.basis | {
            name.removeprefix("amortizer_"): value
            for name, value in self.learned.items()
            if name.startswith("amortizer_")
        }

    def _with_derived(self, sites: Sites) -> Sites:
        """With the survival model's derived sites, such as a non-centred β."""
        if not self._derives_sites:
            return sites
        return sites | condition(self.model.survival, self.model.layout, sites)[0]

    @cached_property
    def _derives_sites(self) -> bool:
        found = condition(self.model.survival, self.model.layout, self.sites())[0]
        return not found.keys() <= self._supports.keys()

    def _amortize(self, cohort: Cohort) -> tuple[Tensor, Any]:
        guide_input = self.input
        mean, spread = guide_input.amortizer(
            self._network, CentredFeatures(cohort, guide_input.centre)
        )
        if guide_input.order is not None:
            mean = mean.mT[:, guide_input.order].mT
            spread = None if spread is None else spread[..., guide_input.order]
        if cohort.prevalence is not None:
            mean = mean + (self.learned["prevalence_loadings"] @ cohort.prevalence.T).mT
        return mean, spread

    def _spread(self, cohort: Cohort) -> Tensor:
        """Longer documents pin their weights down more tightly."""
        surplus = cohort.lengths.log1p() - self.input.typical_length
        shrink = (-self.learned["length_power"] * surplus).exp()  # (replicas, 1, subjects)
        return (self.learned["log_spread"].exp().mT * shrink).mT

    def _register(self) -> None:
        # Pyro's store is global and keeps the first tensor given under a name, so an entry left
        # by another guide would be trained in place of this one's.
        store = pyro.get_param_store()
        for key, value in list(store.named_parameters()):
            if self._stored.get(key, value) is not value:
                del store[key]
        for key, value in self._stored.items():
            pyro.param(key, value)
