"""Topics in a word-embedding space."""

import warnings
from typing import Any

import numpy as np
import pyro
import torch
from torch import Tensor

from pyro_survlda.distributions import sample_normal
from pyro_survlda.tensors import Layout, Sites
from pyro_survlda.topics.mixture import Mixture


class Embedded(Mixture):
    """A topic is a point among the words' embeddings (Dieng, Ruiz and Blei 2020).

    Parameters
    ----------
    embeddings : a frame with a row per word, an array in the order of the vocabulary, or None to
        learn them.
    n_dimensions : the size of learned embeddings.
    """

    def __init__(self, embeddings: Any = None, n_dimensions: int = 16) -> None:
        self.embeddings, self.n_dimensions = embeddings, n_dimensions

    def for_vocabulary(self, words: tuple[str, ...]) -> "Embedded":
        given = self.embeddings
        if given is None:
            return self
        if hasattr(given, "reindex"):
            absent = [word for word in words if word not in given.index]
            if len(absent) == len(words):
                raise ValueError(
                    f"The embeddings' index has none of the words, such as {words[0]!r}."
                )
            if absent:
                warnings.warn(
                    f"{len(absent)} words, such as {absent[0]!r}, have no embedding, so no topic "
                    "will favour them.",
                    stacklevel=2,
                )
            given = given.reindex(words).fillna(given.mean())
        vectors = np.asarray(given, dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(words) or not np.isfinite(vectors).all():
            raise ValueError(
                f"embeddings must be finite, with a row for each of the {len(words)} words; "
                f"its shape is {vectors.shape}."
            )
        vectors = vectors - vectors.mean(0)
        return Embedded(vectors / max(float(np.linalg.norm(vectors, axis=1).mean()), 1e-12))

    def sample(self, layout: Layout) -> Sites:
        if self.embeddings is None:
            mean = layout.zeros(self.n_dimensions, layout.n_words)
            words = sample_normal("word_embeddings", mean, 0.5)
        else:
            words = self._given(layout)
        mean = layout.zeros(layout.n_topics, words.shape[-2])
        topics = sample_normal("topic_embeddings", mean, 2.0)
        logits = layout.expected_logits + topics @ words
        return {
            "topic_logits": pyro.deterministic("topic_logits", logits, event_dim=2),
            "topic_embeddings": topics,
            "word_embeddings": words,
        }

    def start(self, layout: Layout, rough_logits: Tensor) -> Sites:
        deviations = rough_logits - layout.expected_logits
        if self.embeddings is not None:
            return {
                "topic_embeddings": deviations @ torch.linalg.pinv(self._given(layout), rtol=0.05)
            }
        topics = torch.nn.functional.normalize(
            layout.zeros(layout.n_topics, self.n_dimensions).normal_(), dim=1
        )
        return {
            "topic_embeddings": topics,
            "word_embeddings": torch.linalg.pinv(topics) @ deviations,
        }

    def describe(self, sites: Sites, layout: Layout) -> dict[str, tuple[Tensor, tuple[str, ...]]]:
        return {
            "topic_embeddings": (sites["topic_embeddings"], ("topic", "dimension")),
            "word_embeddings": (sites["word_embeddings"].mT, ("word", "dimension")),
        }

    def _given(self, layout: Layout) -> Tensor:
        return torch.as_tensor(self.embeddings, device=layout.word_totals.device).T
