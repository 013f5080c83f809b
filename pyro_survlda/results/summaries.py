"""Tables about the topics."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from pyro_survlda.arguments import whole_number
from pyro_survlda.data.labels import as_list, quote
from pyro_survlda.errors import InputError, warn
from pyro_survlda.inference.alignment import word_profiles
from pyro_survlda.results import hazard_ratios
from pyro_survlda.results.attributes import topic_words, vocabulary
from pyro_survlda.results.causes import of_cause
from pyro_survlda.results.result import Result
from pyro_survlda.results.topic_spread import frequency_limits
from pyro_survlda.tensors import Sites

_SAME_WORDS = 0.9  # the correlation at which two topics are duplicates
_UNUSED_SHARE = 0.2  # of an average topic's part in explaining the words
_RANKED_WORDS = 10


def summary(
    result: Result, prob: float = 0.95, reference: str | None = None, cause: Any = None
) -> pd.DataFrame:
    """A row per topic, in rising risk.

    `hr` compares the topic's typical subject, who has the mean out-of-fold weights of those in
    whom it leads, with the typical subject of the `reference` topic. By default that is the
    lowest-risk topic that leads in enough subjects. `coef` is the log hazard ratio of a subject
    made of the topic alone against the average subject.
    `stability` is the share of refits on resampled subjects in which the topic comes back,
    and `note` flags a topic that is unused or duplicates another. `cause` picks a
    `competing_value`, whose effects are given for the same topics in the same order.
    """
    result = of_cause(result, cause)
    figures, base = result.figures, hazard_ratios.reference_topic(result, reference)
    table = hazard_ratios.coefficients(figures.coef, figures.coef_spread, prob)
    table |= hazard_ratios.topic_ratios(result, base, prob)
    table["reference"] = result.names[base]
    if not hazard_ratios.has_hazard_ratios(result):
        warn(hazard_ratios.REFIT)
    # Of few words, even the fifth may be rarer in the topic than in the cohort.
    top = [
        result.words[[best, *(word for word in rest if ratios[word] > 0)]]
        for (best, *rest), ratios in zip(_top_positions(result, 5), log_ratios(result), strict=True)
    ]
    table |= {
        "mean_weight": figures.mean_weight,
        "n_dominant": figures.n_dominant,
        "top_words": [", ".join(map(str, words)) for words in top],
        "stability": result.stability.of_topics.numpy(),
        "fold_agreement": figures.agreement,
        "note": topic_notes(result),
    }
    return pd.DataFrame(table, result.topics)


def top_words(result: Result, n: int = 10, prob: float = 0.95) -> pd.DataFrame:
    """Each topic's `n` most telling words: common in the topic, and commoner than in the cohort.

    `prevalence` and `prevalence_rest` are the shares of training subjects with the finding, where
    the topic has the largest weight and elsewhere, among those whose column was recorded.
    `share_dominant` and `share_rest` count the others too, as lacking it. `stability` is the share
    of refits in which the word is among the topic's top `max(n, 10)`. `lower` and `upper` bound the
    pure topic's `relative_frequency`, which a fit tends to understate, so they are not symmetric.
    """
    positions = _top_positions(result, whole_number("n", n, 1))
    topics, words = np.arange(len(positions)).repeat(positions.shape[1]), positions.ravel()
    entries, figures = vocabulary(result).iloc[words], result.figures
    probability = topic_words(result).to_numpy()[topics, words]
    stability = result.stability.of_words(max(n, _RANKED_WORDS)).numpy()
    lower, upper = frequency_limits(result, prob)[:, topics, words]
    return pd.DataFrame(
        {
            "topic": result.topics[topics],
            "word": entries["word"].to_numpy(),
            "column": entries["column"].to_numpy(),
            "relative_frequency": probability / entries["frequency"].to_numpy(),
            "probability": probability,
            "share_dominant": figures.share_dominant[topics, words],
            "share_rest": figures.share_rest[topics, words],
            "stability": stability[topics, words],
            "prevalence": prevalence(result, figures.share_dominant)[topics, words],
            "prevalence_rest": prevalence(result, figures.share_rest)[topics, words],
            "lower": lower,
            "upper": upper,
        }
    )


def prevalence(result: Result, shares: np.ndarray) -> np.ndarray:
    """(..., words) shares of subjects, leaving out those with a gap in a word's table column."""
    layout = result.model.layout
    if layout.word_columns is None:
        return shares
    recorded = layout.columns.of_column(torch.tensor(shares)).numpy()
    recorded[..., result.inputs.words.word_groups >= len(result.inputs.words.table.columns)] = 1
    return np.divide(shares, recorded, out=np.full_like(shares, np.nan), where=recorded > 0)


def details(result: Result) -> dict[str, pd.DataFrame | pd.Series]:
    """What the chosen components learned besides topics and β, such as `"correlation"`."""
    model = result.model
    sites = _first_replica(result.guide.estimates())
    found = model.topics.describe(sites, model.layout)
    found |= model.survival.describe(_first_replica(result.topic_survival.sites), model.layout)
    strata = result.inputs.strata
    labels = {
        "topic": result.topics,
        "word": result.words,
        "stratum": pd.Index(strata.levels if strata else ["all"], name="stratum"),
        "until": pd.Index(model.layout.time_grid.numpy(), name="until"),
    }
    if prevalence := result.inputs.covariates.get("prevalence"):
        effects = sites["prevalence_effects"] / torch.tensor(prevalence.scale[:, None])
        found["prevalence"] = effects - effects.mean(1, keepdim=True), ("prevalence", "topic")
        labels["prevalence"] = pd.Index(prevalence.terms, name="term")
    if content := result.inputs.covariates.get("content"):
        effects = sites["content_effects"] / torch.tensor(content.scale[:, None])
        found["content"] = effects - effects.mean(1, keepdim=True), ("content", "word")
        labels["content"] = pd.Index(content.terms, name="term")
    return {
        name: (pd.DataFrame if len(axes) == 2 else pd.Series)(
            values.double().numpy().copy(), *(labels.get(axis) for axis in axes)
        )
        for name, (values, axes) in found.items()
    }


def renamed(result: Result, names: Any) -> Result:
    if isinstance(names, pd.Series) and names.index.isin(result.names).any():
        names = names.to_dict()
    if isinstance(names, Mapping):
        if unknown := [name for name in names if name not in result.names]:
            raise InputError(f"There is no topic {quote(unknown)}; there are {result.names}.")
        names = [names.get(name, name) for name in result.names]
    names = as_list(names)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"Topic names must be text, and not empty; got {names!r}.")
    if not len(set(names)) == len(names) == len(result.names):
        raise InputError(f"Give {len(result.names)} distinct names, one per topic; got {names!r}.")
    return replace(result, names=[str(name) for name in names])


def log_ratios(result: Result) -> np.ndarray:
    """(topics, words): log frequency relative to the cohort's."""
    logits = result.guide.estimates()["topic_logits"][0, 0].double()
    return result.model.layout.log_ratios(logits).numpy()


def _top_positions(result: Result, n: int) -> np.ndarray:
    logits = result.guide.estimates()["topic_logits"][0, 0].double()
    return result.model.layout.ranking(logits)[:, :n].numpy()


def topic_notes(result: Result) -> list[str]:
    figures, names = result.figures, result.names
    logits = result.guide.estimates()["topic_logits"][0, 0].double()
    profiles = word_profiles(logits, result.model.layout).numpy()
    profiles = profiles - figures.mean_weight @ profiles
    sizes = np.linalg.norm(profiles, axis=1).clip(min=1e-12)
    likeness = np.tril(profiles @ profiles.T / np.outer(sizes, sizes), -1)
    use = (sizes * figures.sd_weight) ** 2
    matters = abs(figures.coef) > 2 * np.linalg.norm(figures.coef_spread, axis=1)
    notes = [""] * len(names)
    for topic in range(len(names)):
        if likeness[topic].max() > _SAME_WORDS:
            notes[topic] = f"duplicate of {names[likeness[topic].argmax()]}"
        elif use[topic] < _UNUSED_SHARE * use.mean() and not matters[topic]:
            notes[topic] = "unused"
    return notes


def _first_replica(sites: Sites) -> Sites:
    return {name: value[0, 0] for name, value in sites.items()}
