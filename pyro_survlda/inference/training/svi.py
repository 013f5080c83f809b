"""One SVI run, which trains all of a guide's replicas at once."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pyro.infer import ELBO, SVI, Trace_ELBO
from pyro.optim.lr_scheduler import PyroLRScheduler
from pyro.poutine import Trace
from torch import Tensor
from torch.optim.lr_scheduler import ReduceLROnPlateau

from pyro_survlda.errors import InputError, Option
from pyro_survlda.guides import SurvLDAGuide
from pyro_survlda.inference.training.adam import Adam
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.inference.training.schedule import Schedule
from pyro_survlda.pyro_internals import watched

LOSS_TERMS = ("loss", "words", "survival", "penalty")

_STEPS_FOR_OWN_OPTIMIZER = 300


class DivergenceError(InputError):
    """The loss stopped being finite."""


@dataclass(frozen=True)
class Training:
    """How SVI runs. None means `Trace_ELBO`, the built-in Adam, and stopping on convergence."""

    elbo: ELBO | None = None
    optimizer: Any = None
    n_steps: int | None = None

    def run(self, guide: SurvLDAGuide, batches: Batches, weights: Tensor) -> np.ndarray:
        """Train under (replicas, subjects) weights. Returns (steps, replicas, `LOSS_TERMS`)."""
        own = self.optimizer is not None
        optimizer = copy.deepcopy(self.optimizer) if own else Adam(_rates(guide, batches))
        recorder = _Recorder(self.elbo or Trace_ELBO(max_plate_nesting=2))
        svi = SVI(guide.model, guide, optimizer, recorder.elbo)
        fixed = self.n_steps or (_STEPS_FOR_OWN_OPTIMIZER if own else None)
        schedule = Schedule(guide, batches, fixed)

        history: list[Tensor] = []
        for step, batch in enumerate(batches.cycle(weights)):
            pace = schedule.pace(history)
            if pace <= 0:
                break
            optimizer.pace = pace
            try:
                loss = svi.step(batch)
            except torch.linalg.LinAlgError:
                loss = math.nan
            if not math.isfinite(loss):
                raise _diverged(step)
            history.append(recorder.terms())
            if isinstance(optimizer, PyroLRScheduler):  # SVI leaves its steps to the caller
                needs_loss = optimizer.pt_scheduler_constructor is ReduceLROnPlateau
                optimizer.step(*[loss] * needs_loss)
        if not all(value.isfinite().all() for value in guide.parameters()):
            raise _diverged(len(history))
        with torch.no_grad():
            for name, value in guide.model.topics.finish(guide.sites(), guide.model.layout).items():
                guide.learned[f"site_{name}"].copy_(value)
        return torch.stack(history).cpu().numpy()


def _diverged(step: int) -> DivergenceError:
    return DivergenceError(
        f"Training diverged at step {step}: the loss is no longer finite. Try a smaller ",
        Option("eta"),
        " or ",
        Option("penalty"),
        ", a lower learning rate if you gave one, or capping extreme counts.",
    )


def _rates(guide: SurvLDAGuide, batches: Batches) -> dict[Tensor, Tensor | float]:
    layout, cohort = guide.model.layout, batches.cohort
    # A step on every loading moves a log weight by about the rate times the features' total sd.
    has_words = guide.input.has_words[:, None]
    spread = (cohort.features.variance * has_words).sum(-1, keepdim=True).clamp(min=1e-6).sqrt()
    per_feature = 0.1 * has_words / spread
    # Over many features those steps add up to noise: 2000 words lose 0.05 of their NMI to it.
    per_feature *= (20 / has_words.sum(-1, keepdim=True)).sqrt().clamp(max=1)
    # Adam would take full steps on a word that most batches lack, so rare words go slower.
    seen = layout.word_totals * min(1, batches.n_documents / len(cohort))
    per_word = 0.4 * (seen / layout.n_topics).sqrt().clamp(0.1, 1)

    if layout.has_classes:  # they need only a polish; at full rates planted classes blur
        per_feature, per_word = per_feature / 2, per_word / 4
    rates = guide.learning_rates(per_feature, per_word)
    return {value: rates[name] for name, value in guide.learned.items()}


class _Recorder:
    """Reads each replica's loss terms off the traces that the ELBO builds anyway."""

    def __init__(self, elbo: ELBO) -> None:
        self.elbo = watched(elbo, self._keep)
        self._signs: Tensor | None = None

    def _keep(self, *traces: Trace) -> None:
        self._traces = traces

    @torch.no_grad()
    def terms(self) -> Tensor:
        model, guide = (
            {name: site["log_prob"] for name, site in trace.nodes.items() if "log_prob" in site}
            for trace in self._traces
        )
        sums = torch.stack([values.sum(-1) for values in (*guide.values(), *model.values())], -1)
        if self._signs is None:  # (sites, terms)
            names = [*((1.0, name) for name in guide), *((-1.0, name) for name in model)]
            signs = [[sign * (t in ("loss", name)) for t in LOSS_TERMS] for sign, name in names]
            self._signs = sums.new_tensor(signs)
        terms = sums @ self._signs
        return terms if terms.dim() == 2 else terms.mean(0)  # over vectorised particles
