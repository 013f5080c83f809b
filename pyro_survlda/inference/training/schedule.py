"""When to stop training."""

import math

import torch
from torch import Tensor

from pyro_survlda.guides import LinearAmortizer, SurvLDAGuide
from pyro_survlda.inference.training.batches import Batches
from pyro_survlda.model import SurvLDAModel

_FEWEST_STEPS, _MOST_STEPS = 21, 1000
_SHORTEST_COOLING = 30
_TOLERANCE = 0.04
# At an η of 80, planted classes start to take in an unrelated risk factor.
SMALL_ETAS = [1.0, 15.0]
_POLISHING_STEPS = 14  # 55 give the same concordance, and 0.03 less NMI with known classes


def only_polishes(model: SurvLDAModel) -> bool:
    """Whether training leaves the topics close to the latent classes that they start from."""
    is_gentle = float(torch.as_tensor(model.eta).max()) <= max(SMALL_ETAS)
    return model.layout.has_classes and model.layout.seeds is None and is_gentle


def _starts_whole(guide: SurvLDAGuide) -> bool:
    """Whether the start leaves nothing but β to learn from scratch."""
    is_linear = type(guide.input.amortizer) is LinearAmortizer
    return is_linear and guide.sites().keys() == {"topic_logits", "beta"}


class Schedule:
    """Full pace until neither half of the loss improves, then a cool-down that settles the noise.

    A half has converged when the last window of steps added under 4% to what it has gained.
    """

    def __init__(self, guide: SurvLDAGuide, batches: Batches, n_steps: int | None) -> None:
        if n_steps is None and only_polishes(guide.model) and _starts_whole(guide):
            n_steps = _POLISHING_STEPS
        self._guide, self._cooling = guide, None if n_steps is None else (n_steps // 2, n_steps)
        # Whole passes over the batches, where those are short, so that like is compared with like.
        self._window = math.ceil(7 / len(batches)) * min(len(batches), 12)
        probe = batches.part(0, batches.cohort.subject_weights)
        self._probe = probe.take(torch.arange(min(len(probe), batches.n_documents)))
        self._word_gain = -math.inf
        # Every topic's logit of every word needs a few occurrences to learn from.
        layout = guide.model.layout
        needed = 5 * layout.n_topics * layout.n_words / math.exp(guide.input.typical_length)
        self._fewest = max(_FEWEST_STEPS, min(needed, len(batches.cohort)) / batches.n_documents)

    def pace(self, history: list[Tensor]) -> float:
        """The share of the full learning rate for the next step; 0 when training is over."""
        step = len(history)
        if (
            self._cooling is None
            and step % self._window == 0
            and step + self._window >= self._fewest
        ):
            settled = self._words_settled() and self._survival_settled(history)
            if settled or step >= _MOST_STEPS:
                self._cooling = step, step + max(_SHORTEST_COOLING, step // 3)
        start, stop = self._cooling or (step, step + 1)
        return min(1, (step + 1) / 3, (stop - step) / (stop - start))

    @torch.no_grad()
    def _words_settled(self) -> bool:
        # The recorded word loss varies too much with the documents read, so these are fixed.
        guide, probe, layout = self._guide, self._probe, self._guide.model.layout
        counts = guide.model.observed(probe)
        fit = guide.model.words(guide.estimates(), guide.topic_weights(probe), probe).log_prob(
            counts
        )
        gain = float((fit - counts @ layout.columns.log_softmax(layout.background)).mean())
        before, self._word_gain = self._word_gain, gain
        return gain - before < _TOLERANCE * max(abs(gain), 1)

    def _survival_settled(self, history: list[Tensor]) -> bool:
        eta = torch.as_tensor(self._guide.model.eta).clamp(min=1e-9)
        loss = (torch.stack(history)[..., 2:].sum(-1) / eta).mean(1)
        first, before, last = loss.view(-1, self._window).mean(1)[[0, -2, -1]].tolist()
        return before - last < _TOLERANCE * max(first - last, 30)
