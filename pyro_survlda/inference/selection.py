"""Choosing among cross-validated settings, and allowing for having chosen."""

from collections.abc import Callable
from itertools import groupby

import numpy as np

from pyro_survlda.inference.trials import Trial

_NEAR = 0.005  # the published tolerance on concordance
_WORTH_MORE_ETA = 0.001
_WORD_SHARE, _WORD_NOISE = 0.9, 0.03
_N_SIMULATED = 400

# From the trials and a concordance for each, to the position of the chosen one.
Rule = Callable[[list[Trial], np.ndarray], int]


def fewest(trials: list[Trial], scores: np.ndarray) -> int:
    """The published rule: the fewest topics within 0.005 of the best concordance."""
    near = np.flatnonzero(scores >= scores.max() - _NEAR)
    return min(near, key=lambda i: (trials[i].setting.n_topics, -scores[i]))


def balanced(trials: list[Trial], scores: np.ndarray) -> int:
    """The fewest topics that predict both outcomes and words nearly as well as any.

    Each number of topics takes the smallest η that costs no concordance, since η costs word fit.
    """
    order = sorted(
        range(len(trials)), key=lambda i: (trials[i].setting.n_topics, trials[i].setting.eta)
    )
    finalists = []
    for _, group in groupby(order, key=lambda i: trials[i].setting.n_topics):
        rows = list(group)
        finalists.append(next(i for i in rows if scores[i] >= scores[rows].max() - _WORTH_MORE_ETA))

    best = max(finalists, key=lambda i: scores[i])

    def tolerance(i: int) -> float:
        return max(_NEAR, float(np.linalg.norm(trials[i].influence - trials[best].influence)))

    near = [i for i in finalists if scores[i] >= scores[best] - tolerance(i)]
    gain = max(trials[i].word_gain for i in near)
    enough = min(_WORD_SHARE * gain, gain - _WORD_NOISE)
    return next(i for i in near if trials[i].word_gain >= enough)


RULES: dict[str, Rule] = {"balanced": balanced, "fewest": fewest}


def best_penalties(trials: list[Trial]) -> list[Trial]:
    """For each number of topics and η, the penalty with the best held-out likelihood."""
    best: dict[tuple[int, float], Trial] = {}
    for trial in trials:
        key = trial.setting.n_topics, trial.setting.eta
        if key not in best or trial.log_likelihood > best[key].log_likelihood:
            best[key] = trial
    return list(best.values())


def choose(trials: list[Trial], rule: Rule) -> Trial:
    finalists = best_penalties(trials)
    return finalists[rule(finalists, np.array([trial.concordance for trial in finalists]))]


def optimism(trials: list[Trial], rule: Rule, seed: int) -> float:
    """How much of the chosen concordance is luck: a parametric bootstrap of the choice.

    The folds share their training data, which doubles the variance of differences that are noise.
    """
    finalists = best_penalties(trials)
    scores = np.array([trial.concordance for trial in finalists])
    root = np.linalg.qr(np.stack([trial.influence for trial in finalists], 1), mode="r")
    luck = np.sqrt(2) * np.random.default_rng(seed).normal(size=(_N_SIMULATED, len(root))) @ root
    luck -= luck.mean(0)
    return float(np.mean([draw[rule(finalists, scores + draw)] for draw in luck]))
