"""Topics in a word-embedding space."""

import copy
from typing import Any, Self

import numpy as np
import pyro
import torch
from torch import Tensor

from pyro_survlda.arguments import whole_number
from pyro_survlda.distributions import sample_normal
from pyro_survlda.errors import InputError, Option, warn
from pyro_survlda.priors import Prior, read_prior
from pyro_survlda.tensors import Layout, Sites
from pyro_survlda.topics.mixture import Mixture

_EMBEDDINGS = Option("embeddings")
_N_DIMENSIONS = 16


class Embedded(Mixture):
    """A topic is a point among the words' embeddings (Dieng, Ruiz and Blei 2020).

    Parameters
    ----------
    embeddings : a frame with a row per word, an array in the order of the vocabulary, or None to
        learn them.
    n_dimensions : the size of learned embeddings, 16 by default.
    embedding_prior : of the topics' points.
    """

    embedding_prior = Prior(2.0)

    def __init__(
        self,
        embeddings: Any = None,
        n_dimensions: int | None = None,
        *,
        embedding_prior: Prior | float | None = None,
    ) -> None:
        self.embedding_prior = read_prior("embedding_prior", embedding_prior, self.embedding_prior)
        if embeddings is not None and n_dimensions is not None:
            raise InputError(Option("n_dimensions"), " is for learned embeddings, not your own.")
        size = _N_DIMENSIONS if n_dimensions is None else n_dimensions
        self.embeddings, self.n_dimensions = embeddings, whole_number("n_dimensions", size, 1)

    def for_vocabulary(self, words: tuple[str, ...]) -> Self:
        if self.embeddings is None:
            return self
        ready = copy.copy(self)
        vectors = _vectors_of(words, self.embeddings)
        vectors = vectors - vectors.mean(0)
        if not vectors.any():
            raise InputError(_EMBEDDINGS, " gives all words one vector, so topics cannot differ.")
        ready.embeddings = (vectors / np.linalg.norm(vectors, axis=1).mean()).astype(np.float32)
        return ready

    def sample(self, layout: Layout) -> Sites:
        sites: Sites = {}
        background = layout.expected_logits
        if self.embeddings is None:
            mean = layout.zeros(self.n_dimensions, layout.n_words)
            words = sites["word_embeddings"] = sample_normal("word_embeddings", mean, 0.5)
        else:
            words = self._given(layout)
            # The cohort's frequencies are a mixture of the topics, not the centre of their logits,
            # and fixed embeddings cannot make up the difference.
            shift = sample_normal("background_shift", layout.zeros(layout.n_words), 0.5)
            background = background + shift.unsqueeze(-2)
        mean = layout.zeros(layout.n_topics, words.shape[-2])
        topics = self.embedding_prior.sample("topic_embeddings", mean)
        logits = background + topics @ words
        logits = pyro.deterministic("topic_logits", logits, event_dim=2)
        return sites | {"topic_logits": logits, "topic_embeddings": topics}

    def start(self, layout: Layout, rough_logits: Tensor) -> Sites:
        deviations = rough_logits - layout.expected_logits
        if self.embeddings is not None:
            topics, words = deviations @ torch.linalg.pinv(self._given(layout), rtol=0.05), {}
        else:
            # Orthogonal, or the inverse would blow up with about as many topics as dimensions.
            topics = torch.nn.init.orthogonal_(layout.zeros(layout.n_topics, self.n_dimensions))
            words = {"word_embeddings": topics.T @ deviations}
        return words | self.embedding_prior.start("topic_embeddings", topics, 0 * topics)

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        words = sites["word_embeddings"] if self.embeddings is None else self._given(layout)
        return {
            "topic_embeddings": (sites["topic_embeddings"], ("topic", "dimension")),
            "word_embeddings": (words.mT, ("word", "dimension")),
        }

    def _given(self, layout: Layout) -> Tensor:
        return torch.as_tensor(self.embeddings, device=layout.word_totals.device).T


def _vectors_of(words: tuple[str, ...], given: Any) -> np.ndarray:
    """(words, dimensions). A word that a frame lacks gets the mean of those that it has."""
    known = np.ones(len(words), dtype=bool)
    if hasattr(given, "reindex"):
        given = given[given.index.isin(words)]
        if not len(given):
            raise InputError(f"The embeddings' index has none of the words, such as {words[0]!r}.")
        if len(repeated := given.index[given.index.duplicated()]):
            raise InputError(_EMBEDDINGS, f" has several rows for {repeated[0]!r}; keep one.")
        known = np.array([word in given.index for word in words])
        given = given.reindex([word for word in words if word in given.index])
    try:
        vectors = np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            _EMBEDDINGS, f" must be numbers, in an array or a frame indexed by word ({error})."
        ) from None
    if vectors.ndim != 2 or len(vectors) != known.sum() or not np.isfinite(vectors).all():
        raise InputError(
            _EMBEDDINGS,
            f" must be finite, with a row for each of the {len(words)} words; "
            f"its shape is {vectors.shape}.",
        )
    if not known.all():
        warn(
            f"{(~known).sum()} words, such as {words[known.argmin()]!r}, have no embedding, so no "
            "topic will favour them."
        )
    filled = np.tile(vectors.mean(0), (len(words), 1))
    filled[known] = vectors
    return filled
