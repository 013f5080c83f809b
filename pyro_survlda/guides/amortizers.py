"""Maps from a subject's features to the mean of their log topic weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from pyro_survlda.guides.centring import CentredFeatures

# Learned tensors by name, each with a leading replica dimension.
Parameters = dict[str, Tensor]


class LinearAmortizer:
    """Log weights are linear in the features. The base of all amortizers."""

    def basis(self, features: CentredFeatures) -> Parameters:
        """Tensors that a sample's features fix before training. They join the parameters."""
        return {}

    def start(self, loadings: Tensor, basis: Parameters) -> Parameters:
        """One replica's parameters, given rough (topics, features) loadings."""
        return {"loadings": loadings, "offset": loadings.new_zeros(len(loadings))}

    def __call__(
        self, parameters: Parameters, features: CentredFeatures
    ) -> tuple[Tensor, Tensor | None]:
        """The means (replicas, subjects, topics), and their scales if the amortizer gives any."""
        return features.project(parameters["loadings"], parameters["offset"]).mT, None

    def gram(self, parameters: Parameters, precision: Tensor) -> Tensor:
        """(replicas, topics, topics): products of the topics' loadings, for the penalty."""
        loadings = parameters["loadings"]
        return (loadings * precision.unsqueeze(-2)) @ loadings.mT

    def rates(self, parameters: Parameters, per_feature: Tensor) -> dict[str, Tensor | float]:
        """Learning rates other than the guide's usual. `per_feature` suits a feature's loading."""
        return {"loadings": per_feature}


class DeepAmortizer(LinearAmortizer):
    """The linear map plus one hidden layer, for interactions between features."""

    def __init__(self, n_hidden: int = 16) -> None:
        self.n_hidden = n_hidden

    def start(self, loadings: Tensor, basis: Parameters) -> Parameters:
        n_topics, n_features = loadings.shape
        hidden = loadings.new_empty(self.n_hidden, n_features).normal_() * loadings.std()
        return super().start(loadings, basis) | {
            "hidden_loadings": hidden,
            "hidden_offset": loadings.new_empty(self.n_hidden).normal_(0, 0.5),
            "output": loadings.new_zeros(n_topics, self.n_hidden),
        }

    def __call__(
        self, parameters: Parameters, features: CentredFeatures
    ) -> tuple[Tensor, Tensor | None]:
        linear, _ = super().__call__(parameters, features)
        inner = features.project(parameters["hidden_loadings"], parameters["hidden_offset"])
        return linear + (parameters["output"] @ inner.tanh()).mT, None

    def gram(self, parameters: Parameters, precision: Tensor) -> Tensor:
        inner = (parameters["hidden_loadings"].square() * precision.unsqueeze(-2)).sum(-1)
        outer = parameters["output"]
        return super().gram(parameters, precision) + (outer * (1 + inner.unsqueeze(-2))) @ outer.mT

    def rates(self, parameters: Parameters, per_feature: Tensor) -> dict[str, Tensor | float]:
        return super().rates(parameters, per_feature) | {"hidden_loadings": per_feature}


class ModuleAmortizer(LinearAmortizer):
    """A user's own network.

    `build(n_features, n_topics)` returns a `torch.nn.Module` from centred (subjects, features) to
    the means (subjects, topics), or to a pair of means and positive scales. It runs in eval mode.
    """

    def __init__(self, build: Callable[[int, int], nn.Module]) -> None:
        self.build = build
        self._modules: dict[tuple[int, int], nn.Module] = {}

    def start(self, loadings: Tensor, basis: Parameters) -> Parameters:
        module = self.build(loadings.shape[1], loadings.shape[0]).to(loadings.device)
        learned = {_flat(name): value.detach() for name, value in module.named_parameters()}
        return learned | {"offset": loadings.new_zeros(len(loadings))}

    def __call__(
        self, parameters: Parameters, features: CentredFeatures
    ) -> tuple[Tensor, Tensor | None]:
        inputs = features.to_dense()
        shape = inputs.shape[1], parameters["offset"].shape[-1]
        if shape not in self._modules:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)  # so that random buffers are the same again
                self._modules[shape] = self.build(*shape).eval()
        module = self._modules[shape].to(inputs.device)
        own = {name: parameters[_flat(name)] for name, _ in module.named_parameters()}
        output: Any = vmap(lambda values: functional_call(module, values, inputs))(own)
        mean, scale = output if isinstance(output, tuple) else (output, None)
        return mean + parameters["offset"].unsqueeze(-2), scale

    def gram(self, parameters: Parameters, precision: Tensor) -> Tensor:
        # Nothing is known of the network, so all its matrices decay alike.
        n_topics = parameters["offset"].shape[-1]
        matrices = [value.flatten(1) for value in parameters.values() if value.dim() > 2]
        size = torch.cat(matrices, 1).square().sum(1) * precision.median(-1).values / n_topics
        return size[:, None, None] * torch.eye(n_topics, device=size.device)

    def rates(self, parameters: Parameters, per_feature: Tensor) -> dict[str, Tensor | float]:
        inputs = per_feature.shape[-1:]
        return {name: per_feature for name, v in parameters.items() if v.shape[2:] == inputs}


def _flat(name: str) -> str:
    return "module_" + name.replace(".", "_")
