"""Latent classes by EM, from the words alone. A table's topics start from them.

EM starts with too many classes and drops the least useful ones in turn. That finds rare classes
which random starts miss, and passes through every number of classes on the way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pyro_survlda.tensors import WordColumns

# Spare classes matter more than rounds: with 12, five or six of AML's classes come back, and with
# 20 seven or eight.
_FIRST_ROUNDS, _ROUNDS_PER_DROP = 8, 5
_MOST_SPARE = 20
_IMAGINARY_SUBJECTS = 4  # in each class, with the cohort's frequencies; 1 to 5 do about as well
# A class departs from the cohort in a column only on this much evidence, in nats per word. Without
# it, the noise of a hundred rare flags decides how the large classes are split.
_NATS_TO_DEPART = 1.75
# EM gains over a nat per parameter from noise: at a price of 1.3, small cohorts get spare classes.
_NATS_PER_PARAMETER = 2.0
_NATS_PER_SUBJECT = 0.005  # so that a huge cohort gets no class that hardly differs from another


@dataclass(frozen=True)
class Classes:
    """Several solutions side by side.

    Attributes
    ----------
    log_probs : (replicas, classes, words), within each column.
    log_shares : (replicas, classes, 1).
    departures : (replicas, classes, words), the chance that each differs from the cohort's.
    """

    log_probs: Tensor
    log_shares: Tensor
    departures: Tensor

    def __len__(self) -> int:
        return self.log_probs.shape[1]

    def of_replica(self, number: int) -> "Classes":
        return Classes(*(part[number][None] for part in vars(self).values()))

    def only(self, kept: Tensor) -> "Classes":
        """The (replicas, any) classes."""
        return Classes(*(part.take_along_dim(kept[..., None], 1) for part in vars(self).values()))


class LatentClassModel:
    """(subjects, words) counts, under (replicas, subjects) and (1 or replicas, 1, words) weights.

    Its searches draw from torch's random state.
    """

    def __init__(
        self, counts: Tensor, columns: WordColumns, weights: Tensor, word_weights: Tensor
    ) -> None:
        self.counts, self.columns, self.word_weights = counts, columns, word_weights
        self.weights = (weights / weights[weights > 0].mean())[:, None]
        totals = counts.sum(0) + 0.5
        self.background = totals / columns.of_column(totals)
        self._imaginary = _IMAGINARY_SUBJECTS * totals / len(counts)
        ones, own = torch.ones_like(totals), torch.arange(len(totals), device=totals.device)
        # In a long column, each word departs on its own.
        codes = columns.codes.where(columns.in_short_column, columns.size + own)
        self._departing = WordColumns(codes.unique(return_inverse=True)[1])
        self._evidence_needed = _NATS_TO_DEPART * self._departing.of_column(ones).clamp(min=2)

    def fit(self, n_classes: int) -> Classes:
        return next(found for found in self._path(n_classes) if len(found) == n_classes)

    def finds_classes(self) -> bool:
        """Whether two classes are worth their parameters, which independent columns' are not."""
        one, two = self.improved(self._first_members(1), 1), self.fit(2)
        return bool(self._merits(two).max() > self._merits(one).max())

    def choose(self, most: int) -> Classes:
        """The best of the replicas, with as many classes as the words support, from 2 to `most`."""
        merit, best = -torch.inf, None
        for found in self._path(most):
            merits = self._merits(found)
            if best is None or merits.max() > merit:
                merit, best = float(merits.max()), found.of_replica(int(merits.argmax()))
            elif len(found) < len(best) - 2:
                break
        assert best is not None
        return best

    def scores(self, found: Classes) -> Tensor:
        """(replicas, classes, subjects): the log probability of a class and a subject's words."""
        return ((found.log_probs * self.word_weights) @ self.counts.T).add_(found.log_shares)

    def members(self, found: Classes) -> Tensor:
        # The floor keeps them clear of denormal numbers, which are many times slower.
        return self.scores(found).softmax(1).clamp_(min=1e-12)

    def improved(self, members: Tensor, n_rounds: int, *, sparse: bool = True) -> Classes:
        """Rounds of EM from (replicas, classes, subjects) memberships."""
        found = self._maximised(members, sparse)
        for _ in range(n_rounds - 1):
            found = self._maximised(self.members(found), sparse)
        return found

    def _maximised(self, members: Tensor, sparse: bool) -> Classes:
        members = members * self.weights
        totals, sizes = members @ self.counts, members.sum(-1, keepdim=True) + 1
        answers = self.columns.of_column(totals)
        probs = totals + self._imaginary
        probs, departures = probs / self.columns.of_column(probs), torch.ones_like(probs)
        if sparse:
            gains = totals * (probs / self.background).log() - answers * (probs - self.background)
            departures = (self._departing.of_column(gains) - self._evidence_needed).sigmoid()
            probs = torch.lerp(self.background, probs, departures)
            probs = probs / self.columns.of_column(probs)
        return Classes(probs.log(), (sizes / sizes.sum(1, keepdim=True)).log(), departures)

    def _merits(self, found: Classes) -> Tensor:
        """(replicas,): the log-likelihood per subject, less a price for the parameters."""
        weights = self.weights[:, 0]
        fit = (self.scores(found).logsumexp(1) * weights).sum(-1)
        n_parameters = (found.departures * (1 - self.background) * self.word_weights).sum((1, 2))
        net = (fit - _NATS_PER_PARAMETER * n_parameters) / weights.sum(-1)
        return net - _NATS_PER_SUBJECT * len(found)

    def _first_members(self, n_classes: int) -> Tensor:
        """Each class starts as the subjects with one word, most likely one that others go with."""
        noise = self.counts.new_empty(len(self.weights), n_classes, len(self.counts)).uniform_()
        words, strength = self._seed_words
        if not len(words):
            return noise / noise.sum(1, keepdim=True)
        drawn = torch.multinomial(strength.expand(len(noise), -1), min(n_classes, len(words)))
        holders = self.counts.T[words[drawn]]
        members = 0.02 * noise
        members[:, : drawn.shape[1]] += holders / holders.mean(-1, keepdim=True).sqrt()
        return members / members.sum(1, keepdim=True)

    @cached_property
    def _seed_words(self) -> tuple[Tensor, Tensor]:
        """Answers that a minority give, and odds that rise steeply with their correlations."""
        counts, codes = self.counts, self.columns.codes
        is_answer = self._departing.of_column(torch.ones_like(self.background)) > 1
        words = (is_answer & (counts.sum(0) >= 10) & (self.background <= 0.5)).nonzero()[:, 0]
        unit = normalize(counts - counts.mean(0), dim=0)
        squares = (unit[:, words].T @ unit).square() * (codes[words, None] != codes)
        strength = (squares @ self.word_weights[-1, 0].expand(len(codes))).double() + 1e-9
        return words, strength**5

    def _path(self, most: int) -> Iterator[Classes]:
        """Solutions with `most` classes, then one fewer, and so on down to 2."""
        # A class that starts from one word departs nowhere else, so it must first grow freely.
        found = self.improved(
            self._first_members(most + min(3 * most // 2, _MOST_SPARE)), _FIRST_ROUNDS, sparse=False
        )
        while len(found) > 2:
            # What the likelihood would lose if the other classes took over a class's subjects.
            others = (1 - self.members(found)).clamp_(min=1e-6).log_() @ self.weights.mT
            loss = (-found.log_shares.exp()).log1p() - others / self.weights.sum(-1, keepdim=True)
            n_dropped = max(1, (len(found) - most) // 2)
            found = found.only(loss[..., 0].argsort(1)[:, n_dropped:])
            found = self.improved(self.members(found), _ROUNDS_PER_DROP)
            if len(found) <= most:
                yield found
