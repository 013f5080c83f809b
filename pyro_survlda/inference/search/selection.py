"""Choosing among cross-validated settings, and allowing for having chosen."""

from collections.abc import Callable

import numpy as np

from pyro_survlda.inference.search.trials import Trial

_NEAR = 0.005  # the published tolerance on concordance
_USUAL_ETA_GAIN, _WORTH_MORE_ETA = 0.004, 0.001
_CHANCE_ERRORS = 2.0  # standard errors
_CLEARLY_BETTER = 2.0  # nats
_WORD_SHARE, _WORD_NATS = 0.1, 0.005
_N_SIMULATED = 200

# From the trials and a concordance for each, to the position of the chosen one.
Rule = Callable[[list[Trial], np.ndarray], int]


def fewest(trials: list[Trial], scores: np.ndarray) -> int:
    """The published rule: the fewest topics within 0.005 of the best concordance."""
    near = np.flatnonzero(scores >= scores.max() - _NEAR)
    return min(near.tolist(), key=lambda i: (trials[i].setting.n_topics, -scores[i]))


def balanced(trials: list[Trial], scores: np.ndarray) -> int:
    """The fewest topics that predict both outcomes and words nearly as well as any.

    Each number of topics takes the smallest η that costs no concordance, since η costs word fit.
    """

    def noise(i: int, j: int) -> float:
        return float(np.linalg.norm(trials[i].influence - trials[j].influence))

    def smallest_sufficient_eta(rows: list[int]) -> int:
        rows = sorted(rows, key=lambda i: trials[i].setting.eta)
        kept = rows.pop()
        for i in reversed(rows):
            # More η usually helps a little, so a noisy difference is shrunk towards that.
            doubt = (noise(kept, i) / _USUAL_ETA_GAIN) ** 2
            gain = (scores[kept] - scores[i] + doubt * _USUAL_ETA_GAIN) / (1 + doubt)
            kept = i if gain < _WORTH_MORE_ETA else kept
        return kept

    sizes = [trial.setting.n_topics for trial in trials]
    finalists = [
        smallest_sufficient_eta([i for i, own in enumerate(sizes) if own == size])
        for size in sorted(set(sizes))
    ]
    best = max(finalists, key=lambda i: scores[i])
    # Among scores that chance could give, the words alone must decide.
    chance = 0.5 + _CHANCE_ERRORS * float(np.linalg.norm(trials[best].influence))
    near = [
        i for i in finalists if max(scores[i], chance) >= scores[best] - max(_NEAR, noise(i, best))
    ]
    wordiest = max((trials[i] for i in near), key=lambda trial: trial.word_gain)

    def fits_words(trial: Trial) -> bool:
        lost = wordiest.word_gains - trial.word_gains
        allowed = max(_WORD_SHARE * wordiest.word_gain, _WORD_NATS)
        return lost.mean() <= allowed + lost.std() / np.sqrt(len(lost))

    return next(i for i in near if fits_words(trials[i]))


RULES: dict[str, Rule] = {"balanced": balanced, "fewest": fewest}


def best_penalties(trials: list[Trial]) -> list[Trial]:
    """For each number of topics and η, the penalty with the best held-out likelihood.

    A penalty of 1 is already an estimate from the data, so another must be clearly better.
    """

    def merit(trial: Trial) -> float:
        return trial.log_likelihood + _CLEARLY_BETTER * (trial.setting.penalty == 1)

    best: dict[tuple[int, float], Trial] = {}
    for trial in trials:
        key = trial.setting.n_topics, trial.setting.eta
        best[key] = max(best.get(key, trial), trial, key=merit)
    return list(best.values())


def choose(trials: list[Trial], rule: Rule) -> Trial:
    finalists = best_penalties(trials)
    return finalists[rule(finalists, np.array([trial.concordance for trial in finalists]))]


def optimism(trials: list[Trial], rule: Rule, seed: int) -> float:
    """How much of the event's concordance is luck: a parametric bootstrap of the choice.

    The folds share their training data, which doubles the variance of differences that are noise.
    """
    finalists = best_penalties(trials)
    scores = np.array([trial.concordance for trial in finalists])
    basis, root = np.linalg.qr(np.stack([trial.influence for trial in finalists], 1))
    draws = np.sqrt(2) * np.random.default_rng(seed).normal(size=(_N_SIMULATED, len(root)))
    draws -= draws.mean(0)
    of_event = basis.T @ np.stack([trial.influences[0] for trial in finalists], 1)
    chosen = [rule(finalists, scores + luck) for luck in draws @ root]
    return float(np.mean((draws @ of_event)[np.arange(_N_SIMULATED), chosen]))
