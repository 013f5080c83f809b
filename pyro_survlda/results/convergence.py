"""Saying when Markov chains have not converged."""

from typing import Any

import numpy as np

from pyro_survlda.errors import Option, warn

# Vehtari et al. (2021). Of the topics' many logits some pass 1.01 by chance, so they get more room.
_MOST_R_HAT, _LEAST_ESS, _MOST_TOPIC_R_HAT = 1.01, 400, 1.05
_FEWEST_DRAWS, _MOST_LOGITS = 4, 200


def check_chains(
    beta: np.ndarray, topic_logits: np.ndarray, statistics: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Notes for the container, from (chains, draws, ...) arrays. Any fault is warned of."""
    logits = topic_logits.reshape(*beta.shape[:2], -1)
    logits = logits[..., :: 1 + logits.shape[-1] // _MOST_LOGITS]
    logits = logits[..., np.ptp(logits, axis=(0, 1)) > 1e-4]  # a column of one word has no freedom
    r_hat, ess, topic_r_hat = _worst("rhat", beta), _worst("ess", beta), _worst("rhat", logits)
    faults: list[Any] = []
    if not (r_hat <= _MOST_R_HAT and ess >= _LEAST_ESS and topic_r_hat <= _MOST_TOPIC_R_HAT):
        faults += [
            f"The chains have not converged. For beta, R-hat is {r_hat:.3f} and the effective "
            f"sample size {ess:.0f} (wanted: {_MOST_R_HAT} or less, and {_LEAST_ESS} or more); for "
            f"the topics, R-hat is {topic_r_hat:.3f}. Ask for more ",
            Option("draws"),
            ", or fit fewer topics if the chains disagree on them. ",
        ]
    for name, what, option in (
        ("diverging", "diverged", "target_accept"),
        ("reached_max_treedepth", "were cut short", "max_tree_depth"),
    ):
        if count := int(np.sum(statistics.get(name, 0))):
            faults += [f"{count} trajectories {what}; raise ", Option(option), ". "]
    if faults:
        warn(*faults[:-1], faults[-1].rstrip())
    return {"converged": int(not faults), "r_hat": r_hat, "ess": ess}


def _worst(measure: str, draws: np.ndarray) -> float:
    """The largest R-hat or the least bulk ESS along the last axis; NaN from too few draws."""
    import arviz  # slow to import

    half = draws.shape[1] // 2
    if half < _FEWEST_DRAWS or not draws.size:
        return np.nan
    if len(draws) == 1:  # ArviZ compares two chains or more
        draws = draws[:, : 2 * half].reshape(2, half, -1)
    with np.errstate(invalid="ignore", divide="ignore"):  # a chain that never moved
        values = [float(getattr(arviz, measure)(own)) for own in np.moveaxis(draws, -1, 0)]
    return float(np.max(values) if measure == "rhat" else np.min(values))
